"""Listens to a fit, and shows it wherever it can be seen.

The events only leave notes. The displays read those from a thread of their own, at their own pace.
"""

import sys
import time
from collections.abc import Sequence

from .._planning.plan import Plan
from .._planning.teams import Team
from .._runtime.workers import current_client
from .._solvers.events import Listener, Outcome, Record
from .matches import MatchGrid
from .notebook import Output, in_kernel
from .status import Point, Status, thinned
from .terminal import Bar
from .ticker import Display, Ticker

_DELAY = 2  # seconds: a short fit shows nothing


class Progress(Listener):
    """The status of one fit."""

    def __init__(self, title: str, tol: float, verbose: bool | str) -> None:
        self._title, self._tol, self._began = title, tol, time.perf_counter()
        self._stage, self._running, self._number = "shuffling rows", True, 0
        self._outcome: str | None = None
        self._points: list[Point] = []
        self._plan: Plan | None = None
        self._grid = MatchGrid(())
        displays = _displays(verbose)
        self._ticker = Ticker(self.status, displays) if displays else None

    def begun(self, plan: Plan, history: list[Record]) -> None:
        self._plan, self._grid = plan, MatchGrid(plan.teams)
        self._points, self._number = [Point.of(record) for record in history], len(history)
        self._began -= history[-1]["seconds"] if history else 0

    def pass_begun(self, number: int, scans: bool) -> None:
        self._number, self._stage = number, "scanning" if scans else "sweeping"
        self._grid.clear()

    def round_played(self, matches: Sequence[tuple[Team, Team]]) -> None:
        if self._plan:  # the rounds that start a fit are no part of a pass
            self._grid.add(matches)

    def certifying(self) -> None:
        self._stage = "certifying"

    def pass_played(self, record: Record) -> None:
        self._points.append(Point.of(record))

    def ended(self, record: Record, outcome: Outcome) -> None:
        self._points[-1], self._outcome = Point.of(record), outcome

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
            self._title,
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
        from .scheduler import Reporter  # threads alone need no web server

        displays[Reporter(client)] = 0
    automatic = verbose == "auto"
    if verbose and in_kernel():
        displays[Output()] = _DELAY * automatic
    elif verbose and (not automatic or (sys.stderr is not None and sys.stderr.isatty())):
        displays[Bar()] = _DELAY * automatic
    return displays
