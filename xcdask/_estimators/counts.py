"""A few counts for each label, taken in one pass over the rows. Every metric follows from them."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._io.chunks import aligned, as_array
from .._runtime.reductions import reduce_chunks
from .._utils.labels import check_comparable, class_labels
from .._utils.tally import Tally

_CHUNK_ROWS = 2**17


class Counts(NamedTuple):
    """For each label, how many rows..."""

    labels: np.ndarray
    true: np.ndarray  # have it
    predicted: np.ndarray  # get it as their first guess
    right: np.ndarray  # have it, and get it as their first guess
    listed: np.ndarray  # have it, and get it among their guesses

    def accuracy(self) -> float:
        return float(self.right.sum() / self.true.sum())

    def top_k_accuracy(self) -> float:
        return float(self.listed.sum() / self.true.sum())

    def macro_f1(self) -> float:
        return float(np.mean(2 * self.right / (self.true + self.predicted)))

    def coverage(self, classes: Any) -> float:
        classes = np.unique(class_labels(np.asarray(classes)))
        if not len(classes):
            raise ValueError("There are no classes to cover")
        check_comparable(classes, self.labels)
        return float(np.isin(classes, self.labels[self.predicted > 0]).mean())


def count(
    truth: Any, guesses: Any, ndim: int = 1, names: tuple[str, str] = ("y_true", "y_pred")
) -> Counts:
    """From a label and a guess, or `ndim` = 2 and several, for each row. Errors use the names."""
    guesses = as_array(guesses)
    if guesses.ndim != ndim:
        raise ValueError(f"{names[1]} should be a {ndim}d array, not shape {guesses.shape}")
    if not guesses.size:
        raise ValueError("There are no predictions to score")
    if not isinstance(guesses, da.Array):
        guesses = da.from_array(guesses, chunks=_CHUNK_ROWS, name=False)
    guesses = guesses[:, None] if ndim == 1 else guesses.rechunk({1: -1}, method="tasks")
    arrays = [aligned(truth, guesses, *names), guesses]
    tally = reduce_chunks("count-labels", _count_chunk, Tally.plus, arrays)
    return Counts(tally.keys, *tally.sums)


def _count_chunk(truth: np.ndarray, guesses: np.ndarray) -> Tally:
    if not len(truth):
        return Tally(np.empty(0), np.empty((4, 0), "i8"))
    truth = class_labels(truth)
    guesses = class_labels(np.ravel(guesses)).reshape(len(truth), -1)
    check_comparable(truth, guesses)
    labels, codes = np.unique(np.concatenate([truth, guesses[:, 0]]), return_inverse=True)
    true, predicted = codes.reshape(2, -1)
    hits = guesses == truth[:, None]
    counted = true, predicted, true[hits[:, 0]], true[hits.any(axis=1)]
    return Tally(labels, np.array([np.bincount(each, minlength=len(labels)) for each in counted]))
