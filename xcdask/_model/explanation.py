"""What each value of a row adds to the lead of its best class over the runner-up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .descent import Descent
from .linear import Model

BASELINE = "(baseline)"


class Explanation(NamedTuple):
    """Why a row got its class, and not the next best."""

    label: Any
    runner_up: Any
    margin: float  # the first's score less the second's
    parts: dict[Any, float]  # which add up to the margin, greatest first


class Lead(NamedTuple):
    """An explanation whose columns have no names yet."""

    label: Any
    runner_up: Any
    margin: float
    columns: np.ndarray  # those of the row that the model knows, as X numbers them
    parts: np.ndarray  # one for each of those
    baseline: float | None  # the part of the intercepts, if there are any

    def named(self, names: list[Any], parts: np.ndarray) -> Explanation:
        """With these parts in place of the columns'. Those of one name are added up."""
        sums: dict[Any, float] = {} if self.baseline is None else {BASELINE: self.baseline}
        for name, part in zip(names, parts.tolist(), strict=True):
            sums[name] = sums.get(name, 0.0) + part
        return Explanation(*self[:3], dict(sorted(sums.items(), key=lambda item: -item[1])))


def leads(model: Model, X: sp.csr_array) -> Iterator[Lead]:
    """One for each row."""
    labels, scores = model.top_k(X, 2)
    lines = np.searchsorted(model.classes, labels)
    if isinstance(model, Descent):
        lines = np.array([_fork(model, *pair) for pair in lines], int).reshape(-1, 2)
    indptr, columns, values = model.columns.encode(X)
    by_value = np.repeat(lines, np.diff(indptr), axis=0)
    weights = _weights_at(model, by_value, np.column_stack([columns, columns]).astype("i8"))
    parts = values * (weights[:, 0] - weights[:, 1])
    for row, (best, runner_up) in enumerate(labels.tolist()):
        own = slice(indptr[row], indptr[row + 1] - model.columns.intercept)
        baseline = float(parts[own.stop]) if model.columns.intercept else None
        margin, originals = scores[row, 0] - scores[row, 1], model.columns.originals[columns[own]]
        yield Lead(best, runner_up, float(margin), originals, parts[own], baseline)


def _weights_at(model: Model, lines: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The weight of each line at its column, with a block at a time in memory."""
    found = model.shared[columns].astype("f8") if len(model.shared) else np.zeros(lines.shape)
    for block, weights in model._weights():
        if (inside := (block.start <= lines) & (lines < block.stop)).any():
            needed, places = np.unique(lines[inside] - block.start, return_inverse=True)
            matrix = weights._replace(lines=weights.lines[needed]).matrix(model.columns.n_columns)
            matrix.sort_indices()
            found[inside] += matrix[places, columns[inside]]
    return found * model.scale[lines]


def _fork(model: Descent, best: int, runner_up: int) -> tuple[int, int]:
    """The siblings at which the paths to two classes part. The runner-up loses nowhere else."""
    _, parents, class_nodes = model.taxonomy
    one, other = class_nodes[best], class_nodes[runner_up]
    while parents[one] != parents[other]:  # parents come first, so the later one is not above
        one, other = (
            (parents[one], other) if parents[one] > parents[other] else (one, parents[other])
        )
    return one, other
