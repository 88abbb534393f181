"""What is known of a running fit at one moment: plain data, of a size that does not grow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._solvers.events import Record

MOST_POINTS = 150
_USELESS_GAP = 1e9  # from here up, a gap only says that nothing is known yet
_FEWEST_POINTS = 4  # to tell a trend from


class Point(NamedTuple):
    """The gap after a pass."""

    seconds: float
    gap: float
    certified: bool
    number: int

    @classmethod
    def of(cls, record: Record) -> "Point":
        """With the certified gap where there is one, and the best estimate elsewhere."""
        gap = next(record[key] for key in ("gap", "sampled_gap", "estimated_gap") if key in record)
        return cls(float(record["seconds"]), float(gap), "gap" in record, int(record["pass"]))

    @property
    def drawable(self) -> bool:
        """Whether it has a place on a logarithmic scale."""
        return 0 < self.gap < _USELESS_GAP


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
    stage: str  # such as "scanning" or "converged"
    running: bool
    seconds: float
    pass_number: int
    curve: Sequence[Point]
    layout: str  # how the classes are cut up
    grid: Sequence[Sequence[float]]  # the share of each cell's matches played in this pass
    latest: Sequence[tuple[int, int]]  # the cells of the last round
    local_threads: int = 0  # how many of this process's run the tasks
    load: Load | None = None
    link: str | None = None  # to the scheduler's page

    @property
    def gap(self) -> str:
        """`= 0.04` if it is certified, `~ 0.04` if not, and empty before the first pass."""
        if not self.curve:
            return ""
        return f"{'=' if self.curve[-1].certified else '~'} {self.curve[-1].gap:.3g}"

    @property
    def seconds_left(self) -> float | None:
        """A guess at the time to `tol`, or None if the gap shows no trend yet."""
        left = seconds_to(self.tol, self.curve) if self.running else None
        return left and max(left - (self.seconds - self.curve[-1].seconds), 0)

    @property
    def summary(self) -> str:
        """One line of text."""
        parts = [f"pass {self.pass_number}"] * (self.pass_number > 0)
        parts += [f"gap {self.gap}"] * bool(self.gap) + [self.stage]
        if left := self.seconds_left:
            parts.append(f"about {duration(left)} left")
        return ", ".join(parts)


def seconds_to(tol: float, curve: Sequence[Point]) -> float | None:
    """Extend the latter half of the curve down to `tol`."""
    recent = [point for point in curve if point.drawable and 2 * point.number >= curve[-1].number]
    if len(recent) < _FEWEST_POINTS:
        return None
    seconds, gaps, _, numbers = np.array(recent).T
    slope, level = np.polyfit(np.log(numbers), np.log(gaps), 1)
    if slope > -0.05:
        return None
    # Gaps fall faster than a power of the pass number at first, and no faster than exponentially.
    fall = max(level + slope * math.log(numbers[-1]) - math.log(tol), 0) / -slope
    passes = numbers[-1] * math.sqrt(fall * math.expm1(min(fall, 20)))
    return float((passes + 1) * (seconds[-1] - seconds[0]) / (numbers[-1] - numbers[0]))


def thinned(points: Sequence[Point]) -> list[Point]:
    """At most `MOST_POINTS` of them, evenly spaced, with the first and the last."""
    step = max(math.ceil(len(points) / (MOST_POINTS - 1)), 1)
    return [*points[:-1:step], *points[-1:]]


def duration(seconds: float) -> str:
    """A time, with no more digits than are worth reading."""
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 172_800 else f"{seconds / 86_400:,.0f} days"
