"""Listens to a fit, and shows it wherever it can be seen.

The events only leave notes. The displays read those from a thread of their own, at their own pace.
"""

import os
import sys
import time

from .._planning.plan import Plan
from .._planning.teams import Block
from .._runtime.workers import current_client
from .._solvers.events import Listener, Outcome, Record
from .matches import MatchGrid
from .notebook import Output, in_kernel
from .status import Point, Status, measured, thinned, time_of_day
from .terminal import Bar
from .ticker import Display, Ticker

_DELAY = 2  # seconds: a short fit shows nothing


class Progress(Listener):
    """The status of one fit."""

    def __init__(self, title: str, tol: float, verbose: bool | str) -> None:
        self._title, self._tol, self._began = title, tol, time.perf_counter()
        self._stage, self._running, self._number = "reading the data", True, 0
        self._began_at, self._reading = time_of_day(), 0.0  # seconds, which a history leaves out
        self._outcome: str | None = None
        self._points: list[Point] = []
        self._plan: Plan | None = None
        self._resumed_after, self._grids = 0, dict[int, MatchGrid]()  # of the pass being played
        displays = _displays(verbose)
        self._ticker = Ticker(self.status, displays) if displays else None

    def planned(self, plan: Plan) -> None:
        """The data has been read once."""
        self._plan, self._stage = plan, "shuffling rows"
        self._reading = time.perf_counter() - self._began

    def begun(self, plan: Plan, history: list[Record]) -> None:
        self._plan, self._points = plan, measured(history)
        self._number = self._resumed_after = len(history)
        self._began -= history[-1]["seconds"] if history else 0

    def pass_begun(self, number: int, searches: bool, plan: Plan) -> None:
        self._number, self._stage = number, "searching" if searches else "sweeping"
        self._plan, self._grids = plan, {number: MatchGrid(plan)}

    def block_played(self, number: int, round_number: int, block: Block) -> None:
        if grid := self._grids.get(number):
            grid.mark(round_number, block)
            self._stage = "sweeping" if self._stage == "searching" else self._stage

    def certifying(self) -> None:
        self._stage = "measuring the gap"

    def pass_played(self, record: Record) -> None:
        self._points += measured([record])

    def ended(self, record: Record, outcome: Outcome) -> None:
        earlier = [point for point in self._points if point.number < record["pass"]]
        self._points, self._outcome = earlier + measured([record]), outcome

    def close(self) -> None:
        """Leave the last state on the screen."""
        if not self._running:
            return
        self._stage = self._outcome or _ending(sys.exception())
        self._running = False
        if self._ticker:
            self._ticker.close()

    def status(self) -> Status:
        """The fit as it is now. Any thread may ask."""
        running = self._running  # first: the last status must have all that came before `close`
        plan, grid = self._plan, self._grids.get(self._number)
        return Status(
            self._title,
            self._tol,
            self._stage,
            running,
            time.perf_counter() - self._began,
            self._number,
            [p._replace(seconds=p.seconds + self._reading) for p in thinned(self._points)],
            _layout(plan) if plan else "",
            grid.shares() if grid else [],
            self._resumed_after,
            plan.concurrency if plan and plan.shared_memory else 0,
            self._began_at,
            time_of_day(),
        )


def _ending(error: BaseException | None) -> str:
    """Without the error's message, which may hold labels or paths."""
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, SystemExit):
        return "terminated"
    number = getattr(error, "errno", None)
    return f"failed: {os.strerror(number) if isinstance(number, int) else type(error).__name__}"


def _layout(plan: Plan) -> str:
    blocks = f"{plan.n_classes:,} in {len(plan.blocks):,} block{'s' * (len(plan.blocks) > 1)}"
    return blocks + f" and {len(plan.teams):,} teams" * (len(plan.teams) > 1)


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
