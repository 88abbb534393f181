"""What a fit tells those who follow it: its callbacks, and the displays.

The hooks only take notes. The displays read those from a thread of their own, at their own pace.
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._displays.matches import MatchGrid
from .._displays.notebook import Output, in_kernel
from .._displays.status import Point, Record, Status, thinned
from .._displays.terminal import Bar
from .._displays.ticker import Display, Ticker
from .._graph.workers import current_client
from .._plan import Plan
from .._teams import Block, Team

_DELAY = 2  # seconds: a short fit shows nothing

Callback = Callable[[Record], Any]


class Watch(NamedTuple):
    """Who follows a fit."""

    title: str
    verbose: bool | str
    callbacks: tuple[Callback, ...]


class Progress:
    """The hooks of the outer loop and of the solvers."""

    def __init__(self, watch: Watch, tol: float) -> None:
        self.stop_asked = False
        self._watch, self._tol, self._began = watch, tol, time.perf_counter()
        self._stage, self._running, self._number = "regrouping rows", True, 0
        self._outcome: str | None = None
        self._points: list[Point] = []
        self._plan: Plan | None = None
        self._grid = MatchGrid(())
        displays = _displays(watch.verbose)
        self._ticker = Ticker(self.status, displays) if displays else None

    def begun(self, plan: Plan, history: list[Record]) -> None:
        """The rows are regrouped. The history is that of a checkpoint, if there was one."""
        self._plan, self._grid = plan, MatchGrid(plan.teams)
        self._points, self._number = [Point.of(record) for record in history], len(history)
        self._began -= history[-1]["seconds"] if history else 0

    def pass_begun(self, number: int, scans: bool) -> None:
        """A pass is about to be played."""
        self._number, self._stage = number, "scanning" if scans else "sweeping"
        self._grid.clear()

    def round_played(self, matches: Sequence[tuple[Team | Block, Team | Block]]) -> None:
        """These have met. An independent block meets only itself."""
        if self._plan:  # the rounds that start a fit are no part of a pass
            self._grid.add(matches)

    def certifying(self) -> None:
        """A certificate is about to be made."""
        self._stage = "certifying"

    def pass_played(self, record: Record) -> None:
        """Take note of a new entry of the history, and pass it to the callbacks."""
        self._points.append(Point.of(record))
        answers = [callback(dict(record)) for callback in self._watch.callbacks]
        self.stop_asked = any(answer is True or answer is np.True_ for answer in answers)

    def ended(self, record: Record) -> None:
        """Take note of the last entry, which is now certified."""
        self._points[-1] = Point.of(record)
        self._outcome = "stopped by a callback" if self.stop_asked else "stopped short of tol"
        if self._points[-1].gap <= self._tol:
            self._outcome = "converged"

    def close(self) -> None:
        """Leave the last state on the screen."""
        interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        self._stage = self._outcome or ("interrupted" if interrupted else "failed")
        self._running = False
        if self._ticker:
            self._ticker.close()

    def status(self) -> Status:
        """The fit as it is now. Any thread may ask."""
        running = self._running  # first: the last status must have all that came before `close`
        plan, grid = self._plan, self._grid
        return Status(
            self._watch.title,
            self._tol,
            self._stage,
            running,
            time.perf_counter() - self._began,
            self._number,
            thinned(self._points),
            _layout(plan) if plan else "",
            grid.shares(),
            grid.latest if running else [],
            plan.concurrency if plan and plan.shared_memory else 0,
        )


def _layout(plan: Plan) -> str:
    if len(plan.teams) > 1:
        return f"{plan.n_classes:,} in {len(plan.teams):,} teams"
    return f"{plan.n_classes:,} in {len(plan.blocks):,} block{'s' * (len(plan.blocks) > 1)}"


def _displays(verbose: bool | str) -> dict[Display, float]:
    """Each with its delay. The scheduler comes first, since it tells the rest of the workers."""
    displays: dict[Display, float] = {}
    if hasattr(client := current_client(), "run_on_scheduler"):
        from .._displays.scheduler import Reporter  # threads alone need no web server

        displays[Reporter(client)] = 0
    automatic = verbose == "auto"
    if verbose and in_kernel():
        displays[Output()] = _DELAY * automatic
    elif verbose and (not automatic or (sys.stderr is not None and sys.stderr.isatty())):
        displays[Bar()] = _DELAY * automatic
    return displays
