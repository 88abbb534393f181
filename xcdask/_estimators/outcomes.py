"""Which of a model's guesses were right, beside how sure it was of them, in one pass."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._io.chunks import aligned, as_array, recut
from .._io.lazy import row_numbers
from .._io.targets import aligned_labels
from .._model.calibration import Outcomes
from .._model.thresholds import STEPS, THRESHOLDS, steps_of
from .._runtime.reductions import reduce_chunks
from .._utils.hashing import first_of_each, row_hashes
from .._utils.label_sets import LabelSets, form_of, hits
from .holdout import keys_and_units

_SAMPLE_ROWS = 2**15  # ample for a calibration, and tell a precision to within 0.003
_N_BINS = 10


def sample_outcomes(
    rows: da.Array, labels: da.Array, scores: da.Array, y: Any, groups: Any, concurrency: int
) -> Outcomes:
    """Those of a random sample of the different rows, given their best labels and scores."""
    arrays = _with_truth(labels, scores, y)
    groups = None if groups is None else aligned(groups, rows, "groups")
    keys = (recut(each, scores, "keys", "X") for each in keys_and_units(rows, groups, 0))
    sample = reduce_chunks(
        "sample", _sample, _merge, [*keys, row_numbers(scores), *arrays], concurrency
    )
    return Outcomes(*sample[2:])


class Reliability(NamedTuple):
    """Rows by the probability of their first guess, in steps of 0.0001."""

    rows: np.ndarray
    right: np.ndarray
    expected: np.ndarray  # the sum of the probabilities

    @classmethod
    def of(cls, labels: da.Array, chances: da.Array, y: Any, concurrency: int) -> "Reliability":
        """From what `predict_top_k` gave."""
        arrays = _with_truth(labels, chances, y)
        return cls(*reduce_chunks("reliability", _histogram, np.add, arrays, concurrency))

    def curve(self) -> dict[str, np.ndarray]:
        """At each step that has rows: the share that reach it, and how many of those are right."""
        used = self.rows > 0
        rows, right = (each[used][::-1].cumsum()[::-1] for each in (self.rows, self.right))
        return {
            "threshold": THRESHOLDS[used],
            "accepted": rows / rows[0],
            "precision": right / rows,
        }

    def accepted(self, threshold: float) -> float:
        """The share of the rows that reach it."""
        return float(self.rows[threshold <= THRESHOLDS].sum() / self.rows.sum())

    def calibration_error(self) -> float:
        """The mean distance of probability from accuracy, in bins of equal count."""
        middles, n_rows = self.rows.cumsum() - self.rows / 2, self.rows.sum()
        bins = (_N_BINS * middles / n_rows).astype(int)
        return float(np.abs(np.bincount(bins, self.expected - self.right)).sum() / n_rows)


def _with_truth(labels: da.Array, values: da.Array, y: Any) -> list[da.Array]:
    if not values.shape[0]:
        raise ValueError("X has no rows")
    return [as_array(labels), values, aligned_labels(y, values)]


def _right(labels: np.ndarray, y: Any) -> np.ndarray:
    if not len(labels):
        return np.empty(labels.shape, bool)
    names, codes, _ = LabelSets.of(labels.ravel())
    guesses = LabelSets(names, codes, labels.shape[1] * np.arange(len(labels) + 1))
    return hits(LabelSets.of(y), guesses).reshape(labels.shape)


def _sample(keys: Any, units: Any, numbers: Any, labels: Any, scores: Any, y: Any) -> list[Any]:
    truth = np.empty((len(keys), 0)) if form_of(y) else y.astype(object)
    return _merge([keys, row_hashes(numbers, 0), scores, _right(labels, y), units, labels, truth])


def _merge(*samples: list[np.ndarray]) -> list[np.ndarray]:
    """Copies may have different labels, so one is drawn at random."""
    samples = tuple(each for each in samples if len(each[0])) or samples[:1]  # as to types
    keys, draws, *_ = columns = [*map(np.concatenate, zip(*samples, strict=True))]
    order = np.lexsort((draws, keys))
    return [each[order[first_of_each(keys[order])][:_SAMPLE_ROWS]] for each in columns]


def _histogram(labels: np.ndarray, chances: np.ndarray, y: Any) -> np.ndarray:
    sums = None, _right(labels[:, :1], y)[:, 0], chances[:, 0]
    return np.array([np.bincount(steps_of(chances[:, 0]), each, STEPS + 1) for each in sums], "f8")
