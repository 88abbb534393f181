"""The progress bar of a long fit."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tqdm import tqdm

from .._plan import Block, Plan, Team

_DELAY = 2  # seconds: a short fit shows nothing
_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed}{postfix}"


Record = dict[str, Any]  # an entry of `history_`
Callback = Callable[[Record], Any]


class Watch(NamedTuple):
    """Who follows a fit."""

    title: str
    verbose: bool | str
    callbacks: tuple[Callback, ...]


class Progress:
    """Shows how far the gap has come down towards `tol`, on a logarithmic scale."""

    def __init__(self, watch: Watch, tol: float) -> None:
        self._callbacks, self.stop_asked, verbose = watch.callbacks, False, watch.verbose
        automatic = verbose == "auto"
        shown = (sys.stderr.isatty() or "ipykernel" in sys.modules) if automatic else verbose
        self._tol = tol
        self._bar = tqdm(
            total=1, disable=not shown, delay=_DELAY * automatic, miniters=0, bar_format=_FORMAT
        )

    def begun(self, plan: Plan, history: list[Record]) -> None:
        """The rows are regrouped. The history is that of a checkpoint, if there was one."""

    def pass_begun(self, number: int, scans: bool) -> None:
        """A pass is about to be played."""

    def round_played(self, matches: Sequence[tuple[Team | Block, Team | Block]]) -> None:
        """These have met. An independent block meets only itself."""
        self._bar.update(0)

    def certifying(self) -> None:
        """A certificate is about to be made."""

    def pass_played(self, record: Record) -> None:
        """Show a new entry of the history, and pass it to the callbacks."""
        self._show(record)
        self.stop_asked = True in [callback(dict(record)) is True for callback in self._callbacks]

    def ended(self, record: Record) -> None:
        """Show the last entry, which is now certified."""
        self._show(record)

    def _show(self, record: Record) -> None:
        gap = record["gap" if "gap" in record else "estimated_gap"]
        sign = "=" if "gap" in record else "~"
        self._bar.set_postfix_str(f"pass {record['pass']}, gap {sign} {gap:.3g}", refresh=False)
        done = math.log(max(gap, self._tol)) / math.log(min(self._tol, 0.99))
        self._bar.update(min(max(done, 0), 1 if "gap" in record else 0.99) - self._bar.n)

    def close(self) -> None:
        """Leave the last state on the screen."""
        self._bar.close()
