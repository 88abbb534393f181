"""The one way to ask which classes score over a floor, for some rows.

Training, the certificate and prediction each give `scan` their rows and some *selections*. It is
exact: every row meets every class. Only what a selection keeps comes out, never a table of scores
unless that is what was asked for.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._kernels.arrays import Csr
from .._kernels.panels import Panel
from .._kernels.scan import Affine, Scores, all_scores
from .._kernels.selection import keep_best, shortlists


class Selection(Protocol):
    """What is kept of a scan."""

    def take(self, scores: Scores) -> None:
        """Fold in the scores of some rows against some classes."""


class Scorer(NamedTuple):
    """The classes to scan: class c scores `scale[c] * (its panel's score + shared·x)`."""

    panels: Iterable[Panel]
    scale: np.ndarray | None = None  # float32 (classes,)
    shared: np.ndarray | None = None  # float32 (columns,). It needs a scale


def scan(rows: Csr, scorer: Scorer, selections: Sequence[Selection]) -> None:
    """Show the selections every score of the rows."""
    panels, scale, shared = scorer
    shifts = (
        np.zeros(len(rows.indptr) - 1, "f4")
        if shared is None
        else rows.matrix(len(shared)) @ shared
    )
    if scale is None or (shared is None and (scale == 1).all()):
        scale = np.empty(0, "f4")
    for scores in all_scores(rows, panels, Affine(shifts, scale)):
        for selection in selections:
            selection.take(scores)


class Best:
    """For each row, its `sizes[i]` best classes of those that score over `floors[i]`."""

    def __init__(self, sizes: np.ndarray, floors: np.ndarray | float = -np.inf) -> None:
        self.lists = shortlists(sizes, np.broadcast_to(floors, len(sizes)))

    def take(self, scores: Scores) -> None:
        keep_best(scores, self.lists)


class AllScores:
    """Every score, as rows by classes."""

    def __init__(self, n_rows: int, n_classes: int) -> None:
        self.values = np.empty((n_rows, n_classes), "f4")

    def take(self, scores: Scores) -> None:
        row, first, n_classes, values, _ = scores
        self.values[row : row + len(values), first : first + n_classes] = values[:, :n_classes]
