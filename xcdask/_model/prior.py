"""A constant added to each class's score, kept as its intercept so that scoring costs no more."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._kernels.arrays import Csr, Weights
from .descent import Descent
from .linear import Model


class Shifted(NamedTuple):
    """A block whose intercepts change whenever it is read, and so needs no new storage."""

    source: Any
    shifts: np.ndarray  # float32 (classes,)
    n_columns: int  # the last is the intercept's

    @property
    def nbytes(self) -> int:
        """The size of what must be read."""
        return self.source.nbytes

    def load(self) -> Weights:
        """The weights, with their new intercepts."""
        n_classes = len(self.shifts)
        places = np.full(n_classes, self.n_columns - 1, "i4"), np.arange(n_classes + 1, dtype="i4")
        shifts = sp.csr_array((self.shifts, *places), (n_classes, self.n_columns))
        return Weights.of(Csr.of(Weights(*self.source.load()).matrix(self.n_columns) + shifts))


def with_prior(model: Model, class_rows: np.ndarray, weight: float) -> Model:
    """Add `weight` × log(rows) to each class's score, less the mean of that over the classes.

    The mean changes no ranking, but would move the floors that choose a row's set of labels.
    """
    if isinstance(model, Descent):  # a node has the rows of all the classes below it
        own = np.bincount(model.taxonomy.class_nodes, class_rows, len(model.scale))
        before = np.append(0, own.cumsum())
        class_rows = before[model.taxonomy.ends()] - before[:-1]
    logs = np.log(np.maximum(class_rows, 0.5))
    shifts = (weight * (logs - logs.mean()) / np.where(model.scale > 0, model.scale, 1)).astype(
        "f4"
    )
    columns, shared = model.columns._replace(intercept=True), model.shared
    if len(shared) and not model.columns.intercept:
        shared = np.append(shared, np.float32(0))
    blocks: Any = tuple(
        Shifted(block, shifts[classes], columns.n_columns)
        for block, (classes, _) in zip(model.blocks, model._weights(), strict=True)
    )
    shifted = replace(model, blocks=blocks, columns=columns, shared=shared)
    return shifted.in_memory() if model.keeps_panels else shifted
