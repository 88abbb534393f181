"""A few counts for each label, taken in one pass over the rows. Every metric follows from them."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._io.chunks import aligned, as_array
from .._io.lazy import lazy_array, unique
from .._runtime.reductions import reduce_chunks
from .._utils.labels import coded_classes, coded_together, comparable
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
        classes = coded_classes(np.asarray(classes)).names
        if not len(classes):
            raise ValueError("There are no classes to cover")
        classes, predicted = comparable(classes, self.labels[self.predicted > 0])
        return float(np.isin(classes, predicted).mean())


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
        pieces = np.split(guesses, range(_CHUNK_ROWS, len(guesses), _CHUNK_ROWS))
        calls, sizes = [(np.asarray, piece) for piece in pieces], map(len, pieces)
        meta = np.empty((0,) * ndim, guesses.dtype)
        guesses = lazy_array(unique("guesses"), calls, sizes, meta, widths=guesses.shape[1:])
    arrays = [aligned(truth, guesses, *names), guesses]
    tally = reduce_chunks("count-labels", _count_chunk, Tally.plus, arrays)
    return Counts(tally.keys, *tally.sums)


def _count_chunk(truth: np.ndarray, guesses: np.ndarray) -> Tally:
    if not len(truth):
        return Tally(np.empty(0), np.empty((4, 0), "i8"))
    (labels, true), (_, guessed) = coded_together(truth, guesses.reshape(len(truth), -1))
    hits = guessed == true[:, None]
    counted = true, guessed[:, 0], true[hits[:, 0]], true[hits.any(axis=1)]
    sums = np.array([np.bincount(each, minlength=len(labels)) for each in counted])
    occurs = sums.any(axis=0)  # and not only as a later guess
    return Tally(labels[occurs], sums[:, occurs])
