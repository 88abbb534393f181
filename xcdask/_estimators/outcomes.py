"""Which of a model's guesses were right, beside how sure it was of them, in one pass."""

from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._io.chunks import as_array
from .._io.lazy import row_numbers
from .._io.targets import aligned_labels
from .._runtime.reductions import each_chunk, reduce_chunks
from .._utils.hashing import row_hashes
from .._utils.label_sets import LabelSets, hits

_SAMPLE_ROWS = 2**15  # far more than a calibration's few weights need
_STEPS = 10_000
_THRESHOLDS = np.arange(_STEPS + 1) / _STEPS
_N_BINS = 10


def sample_outcomes(
    labels: da.Array, scores: da.Array, y: Any, concurrency: int
) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, k) scores of a sample of the rows, and whether each of their labels was right."""
    arrays = _with_truth(labels, scores, y)
    take = partial(_sample, share=_SAMPLE_ROWS / scores.shape[0])
    parts = each_chunk("sample", take, [*arrays, row_numbers(scores)], concurrency)
    sampled_scores, right = map(np.concatenate, zip(*parts, strict=True))
    return sampled_scores, right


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
            "threshold": _THRESHOLDS[used],
            "accepted": rows / rows[0],
            "precision": right / rows,
        }

    def threshold(self, precision: float) -> tuple[float, float]:
        """The least that gives this precision, or infinity; and the share that it accepts."""
        curve = self.curve()
        if not len(enough := np.flatnonzero(curve["precision"] >= precision)):
            return np.inf, 0.0
        return float(curve["threshold"][enough[0]]), float(curve["accepted"][enough[0]])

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


def _sample(
    labels: np.ndarray, scores: np.ndarray, y: Any, numbers: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    kept = row_hashes(numbers, 0) < share * 2**32
    return scores[kept], _right(labels, y)[kept]


def _histogram(labels: np.ndarray, chances: np.ndarray, y: Any) -> np.ndarray:
    # In float32, in which NumPy compares a probability with a threshold.
    steps = np.searchsorted(_THRESHOLDS[1:].astype("f4"), chances[:, 0], side="right")
    sums = None, _right(labels[:, :1], y)[:, 0], chances[:, 0]
    return np.array([np.bincount(steps, each, _STEPS + 1) for each in sums], "f8")
