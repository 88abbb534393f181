"""The progress bar."""

import math
from typing import Any

from tqdm import tqdm

from .status import Status, duration


class Bar:
    """Shows how far the gap has come down towards `tol`, on a logarithmic scale."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, status: Status) -> None:
        done = 0.0
        if status.curve:
            gap, certified = max(status.curve[-1].gap, status.tol), status.curve[-1].certified
            done = math.log(gap) / math.log(min(status.tol, 0.99))
            done = min(max(done, 0), 1 if certified else 0.99)
        # The time is the fit's, which may have begun before the bar or before a checkpoint.
        text = f"{duration(status.seconds)}, {status.summary}"
        if self._bar is None:
            layout = "{percentage:3.0f}%|{bar:20}| {desc}"
            self._bar = tqdm(desc=text, total=1, initial=done, bar_format=layout)
        self._bar.n = done
        self._bar.set_description_str(text)
        if not status.running:
            self._bar.close()
