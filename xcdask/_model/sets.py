"""Predict a set of classes for each row."""

import numpy as np
import scipy.sparse as sp

from .._kernels.scan import Scores
from .._utils.label_sets import LabelSets
from .._utils.sizes import LANES
from .linear import Model


class _Over:
    """A selection of all the classes that score over their row's floor."""

    def __init__(self, floors: np.ndarray) -> None:
        self._floors, self.found = floors, [np.empty((2, 0), "i8")]

    def take(self, scores: Scores) -> None:
        floors = self._floors[scores.first_row :][: len(scores.values), None]
        rows, tiles = np.nonzero(scores.peaks > floors)
        values = scores.values.reshape(len(floors), -1, LANES)[rows, tiles]
        at, lanes = np.nonzero(values > floors[rows])
        pairs = scores.first_row + rows[at], scores.first_class + LANES * tiles[at] + lanes
        self.found.append(np.array(pairs))


def predicted_sets(model: Model, X: sp.csr_array, share: float) -> tuple[np.ndarray]:
    """A column of tuples: the classes that score over this share of their row's best score."""
    floors = share * model.top_k(X, 1)[1][:, 0] if share else np.zeros(X.shape[0], "f4")
    model._scan_classes(X, over := _Over(floors))
    rows, classes = np.concatenate(over.found, axis=1)
    marks = sp.csr_array(
        (np.ones(len(rows), bool), (rows, classes)), (len(floors), len(model.classes))
    )
    return (LabelSets(model.classes, marks.indices, marks.indptr).lists()[:, None],)
