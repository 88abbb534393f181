"""The progress bar of a long fit."""

import math
import sys
from typing import Any

from tqdm import tqdm

_DELAY = 2  # seconds: a short fit shows nothing
_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class Progress:
    """Shows how far the gap has come down towards `tol`, on a logarithmic scale."""

    def __init__(self, verbose: bool | str, tol: float) -> None:
        automatic = verbose == "auto"
        shown = (sys.stderr.isatty() or "ipykernel" in sys.modules) if automatic else verbose
        self._tol = tol
        self._bar = tqdm(
            total=1, disable=not shown, delay=_DELAY * automatic, miniters=0, bar_format=_FORMAT
        )

    def round_played(self) -> None:
        """Keep the clock going."""
        self._bar.update(0)

    def pass_played(self, record: dict[str, Any]) -> None:
        """Show an entry of the history."""
        gap = record.get("gap", record["estimated_gap"])
        sign = "=" if "gap" in record else "~"
        self._bar.set_postfix_str(f"pass {record['pass']}, gap {sign} {gap:.3g}", refresh=False)
        done = math.log(max(gap, self._tol)) / math.log(min(self._tol, 0.99))
        self._bar.update(min(max(done, 0), 1 if "gap" in record else 0.99) - self._bar.n)

    def close(self) -> None:
        """Leave the last state on the screen."""
        self._bar.close()
