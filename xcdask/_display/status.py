"""What is known of a running fit at one moment: plain data, of a size that does not grow."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._solvers.events import Record

MOST_POINTS = 150
_USELESS_GAP = 1e9  # from here up, a gap only says that nothing is known yet

Grid = Sequence[Sequence[Sequence[float]]]  # see `MatchGrid.shares`


class Point(NamedTuple):
    """The gap after a pass: certified, or estimated without bias."""

    seconds: float
    gap: float
    certified: bool
    number: int

    @property
    def drawable(self) -> bool:
        """Whether it has a place on a logarithmic scale."""
        return 0 < self.gap < _USELESS_GAP


def measured(history: Sequence[Record]) -> list[Point]:
    """The passes after which the gap was measured. `estimated_gap` is a guess, so is left out."""
    return [
        Point(float(record["seconds"]), float(gap), "gap" in record, int(record["pass"]))
        for record in history
        if (gap := record.get("gap", record.get("sampled_gap"))) is not None
    ]


class Load(NamedTuple):
    """What the processes that run the tasks are doing, for this fit or for anything else."""

    busy_cores: float
    threads: int
    most_bytes: int  # resident in any one process
    n_workers: int | None  # None without a cluster


@dataclass
class Status:
    """A fit, as every display gets it."""

    title: str
    tol: float
    stage: str  # such as "sweeping" or "converged"
    running: bool
    seconds: float
    pass_number: int
    curve: Sequence[Point]
    layout: str  # how the classes are cut up
    grid: Grid
    resumed_after: int = 0  # passes, if they came from a checkpoint
    local_threads: int = 0  # how many of this process's run the tasks
    began: str = ""  # the time of day, on the client's clock
    as_of: str = ""
    load: Load | None = None
    link: str | None = None  # to the scheduler's page

    @property
    def gap(self) -> str:
        """`= 0.04` if it is certified, `~ 0.04` if not, and empty before it has been measured."""
        if not self.curve:
            return ""
        return f"{'=' if self.curve[-1].certified else '~'} {self.curve[-1].gap:.3g}"

    @property
    def is_waiting(self) -> bool:
        """Whether it has a cluster, and no worker."""
        return self.running and self.load is not None and self.load.n_workers == 0

    @property
    def doing(self) -> str:
        """The stage, unless nothing can be done."""
        return "waiting for workers" if self.is_waiting else self.stage

    @property
    def mood(self) -> str:
        """One of "running", "good", "short" or "bad"."""
        if self.running:
            return "running"
        return (
            "good" if self.stage == "converged" else "short" if "stopped" in self.stage else "bad"
        )

    @property
    def summary(self) -> str:
        """One line of text."""
        parts = [f"pass {self.pass_number}"] * (self.pass_number > 0)
        parts += [f"resumed after {self.resumed_after}"] * (self.resumed_after > 0)
        parts += [f"gap {self.gap}"] * bool(self.gap) + [self.doing]
        return ", ".join(parts)


def thinned(points: Sequence[Point]) -> list[Point]:
    """At most `MOST_POINTS` of them, evenly spaced, with the first and the last."""
    step = max(math.ceil(len(points) / (MOST_POINTS - 1)), 1)
    return [*points[:-1:step], *points[-1:]]


def time_of_day() -> str:
    """With the date and the zone, since a display may be read far away, or days later."""
    return time.strftime("%d %b %H:%M:%S %Z")


def duration(seconds: float) -> str:
    """A time, with no more digits than are worth reading."""
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 172_800 else f"{seconds / 86_400:,.0f} days"
