"""A few sums for each label and each rank, from one pass over the rows. Every metric follows."""

from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._io.chunks import aligned, as_array
from .._io.lazy import lazy_array, unique
from .._io.targets import aligned_labels, as_labels, is_matrix
from .._runtime.reductions import reduce_chunks
from .._utils.label_sets import LabelSets, form_of, hits, with_same_names
from .._utils.labels import coded, coded_classes, comparable
from .._utils.tally import Tally

_CHUNK_ROWS = 2**17


class Ranks(NamedTuple):
    """Means over the rows, for their first guess, their first two, and so on."""

    any_right: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    ndcg: np.ndarray
    gained: np.ndarray  # the inverse propensities of the right guesses
    most_gained: np.ndarray  # and the most that those could add up to

    def propensity_precision(self) -> np.ndarray:
        return ratio(self.gained, self.most_gained)


class Counts(NamedTuple):
    """For each label, how many rows..."""

    labels: np.ndarray
    true: np.ndarray  # have it
    predicted: np.ndarray  # get it in their set, or as their first guess
    right: np.ndarray  # both
    n_rows: int
    ranks: Ranks  # which are empty if there were only sets

    def accuracy(self) -> float:
        if not len(self.ranks.any_right):
            raise ValueError("Accuracy needs a 1d array, one guess a row. For sets, use micro_f1.")
        return float(self.ranks.any_right[0])

    def micro_f1(self) -> float:
        return float(2 * self.right.sum() / max(self.true.sum() + self.predicted.sum(), 1))

    def macro_f1(self) -> float:
        return float(np.sum(2 * self.right / (self.true + self.predicted)) / max(len(self.true), 1))

    def coverage(self, classes: Any) -> float:
        classes = coded_classes(np.asarray(classes)).names
        if not len(classes):
            raise ValueError("There are no classes to cover")
        if not self.predicted.any():
            return 0.0
        return float(np.isin(*comparable(classes, self.labels[self.predicted > 0])).mean())


class Propensities(NamedTuple):
    """How likely a true label is to have been listed (Jain, Prabhu and Varma, KDD 2016)."""

    labels: np.ndarray  # sorted
    class_rows: np.ndarray  # in training
    n_rows: int
    a: float = 0.55
    b: float = 1.5

    def inverses(self, labels: np.ndarray) -> np.ndarray:
        """1 + (log n − 1) ((b + 1) / (b + the label's rows))^a."""
        rows = _looked_up(labels, self.labels, self.class_rows)
        return 1 + (np.log(self.n_rows) - 1) * ((self.b + 1) / (self.b + rows)) ** self.a


def count(truth: Any, guesses: Any, names: tuple[str, str] = ("y_true", "y_pred")) -> Counts:
    """From the labels of each row, and a guess or a set of them. Errors use the names."""
    guesses = _lazy(as_labels(guesses, names[1]))
    if guesses.ndim != 1 and not is_matrix(guesses):
        raise ValueError(f"{names[1]} should be a 1d array, not shape {guesses.shape}")
    return _reduced([aligned_labels(truth, guesses, *names), guesses], None)


def count_ranked(
    truth: Any,
    ranked: Any,
    names: tuple[str, str] = ("y_true", "top_labels"),
    sets: Any = None,
    propensities: Propensities | None = None,
) -> Counts:
    """From the labels of each row, its guesses in order, and maybe its predicted set."""
    ranked = _lazy(as_array(ranked))
    if ranked.ndim != 2:
        raise ValueError(f"{names[1]} should be a 2d array, not shape {ranked.shape}")
    more = [] if sets is None else [aligned_labels(sets, ranked)]
    return _reduced([aligned_labels(truth, ranked, *names), *more, ranked], propensities)


def label_counts(y: Any, weights: Any = None) -> Tally:
    """How many rows have each label. Those of weight zero do not count."""
    y = _lazy(y)
    arrays = [y] if weights is None else [y, aligned(weights, y, "sample_weight", "y")]
    return reduce_chunks("count-rows", _count_rows, Tally.plus, arrays)


def rows_by_class(y: Any, classes: np.ndarray, weights: Any = None) -> np.ndarray:
    """The same, for each of a model's classes."""
    labels, (counts,) = label_counts(y, weights)
    if not (class_rows := _looked_up(classes, labels, counts)).any():
        raise ValueError("y has none of the model's classes")
    return class_rows


def _looked_up(wanted: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    found = np.zeros(len(wanted))
    if len(wanted) and len(labels):
        _, ours, theirs = np.intersect1d(*comparable(labels, wanted), return_indices=True)
        found[theirs] = counts[ours]
    return found


def _count_rows(y: Any, weights: np.ndarray | None = None) -> Tally:
    sets = LabelSets.of(y)
    codes = sets.codes if weights is None else sets.codes[weights[sets.rows] > 0]
    return Tally(sets.names, np.bincount(codes, minlength=len(sets.names))[None])


def _lazy(guesses: Any) -> da.Array:
    if not guesses.size:
        raise ValueError("There are no predictions to score")
    if isinstance(guesses, da.Array):
        return guesses
    pieces = np.split(guesses, range(_CHUNK_ROWS, len(guesses), _CHUNK_ROWS))
    calls, sizes = [(np.asarray, piece) for piece in pieces], map(len, pieces)
    meta = np.empty((0,) * guesses.ndim, guesses.dtype)
    return lazy_array(unique("guesses"), calls, sizes, meta, widths=guesses.shape[1:])


def _reduced(arrays: list[da.Array], propensities: Propensities | None) -> Counts:
    summarise, n_rows = partial(_count_chunk, propensities), arrays[0].shape[0]
    tally, sums = reduce_chunks("count-labels", summarise, _merge, arrays)
    true, predicted, right = tally.sums
    return Counts(tally.keys, true, predicted, right, n_rows, Ranks(*sums / n_rows))


def _merge(one: tuple[Tally, Any], other: tuple[Tally, Any]) -> tuple[Tally, Any]:
    return one[0].plus(other[0]), one[1] + other[1]


def _count_chunk(propensities: Propensities | None, truth: Any, *guesses: Any) -> tuple[Tally, Any]:
    """The first of the guesses gives each row's set, and the last its ranking, if it can."""
    if not (n_rows := truth.shape[0]):
        return Tally(np.empty(0), np.empty((3, 0), "i8")), 0
    table = np.empty((n_rows, 0)) if form_of(guesses[-1]) else guesses[-1].reshape(n_rows, -1)
    names, codes = coded(table)
    true, chosen, ranked = with_same_names(
        LabelSets.of(truth),
        LabelSets.of(guesses[0] if form_of(guesses[0]) else table[:, 0]),
        LabelSets(names, codes.ravel(), table.shape[1] * np.arange(n_rows + 1)),
    )
    counted = true.codes, chosen.codes, chosen.codes[hits(true, chosen)]
    sums = np.array([np.bincount(each, minlength=len(true.names)) for each in counted])
    occurs = sums.any(axis=0)  # and not only as a later guess
    values = propensities.inverses(true.names) if propensities else np.ones(len(true.names))
    return Tally(true.names[occurs], sums[:, occurs]), _rank_sums(true, ranked, values)


def _rank_sums(true: LabelSets, ranked: LabelSets, values: np.ndarray) -> np.ndarray:
    """As in `Ranks`. A row with no label scores zero, and a label counts once in a row."""
    shape = _, k = len(true.sizes), int(ranked.indptr[1])
    found, right = np.flatnonzero(hits(true, ranked)), np.zeros(shape, bool)
    pairs = found // max(k, 1) * len(values) + ranked.codes[found]
    right.flat[found[np.unique(pairs, return_index=True)[1]]] = True
    so_far, places, sizes = right.cumsum(axis=1), np.arange(k), true.sizes[:, None]
    discounts = 1 / np.log2(places + 2)
    dcg, ideal = ((marks * discounts).cumsum(axis=1) for marks in (right, places < sizes))
    worth, rows = values[true.codes], true.rows
    worth, place = worth[np.lexsort((-worth, rows))], np.arange(len(rows)) - true.indptr[rows]
    by_row = so_far > 0, so_far / (places + 1), ratio(so_far, sizes), ratio(dcg, ideal)
    gains = (
        (right * values[ranked.codes].reshape(shape)).sum(axis=0),
        np.bincount(place, worth, k)[:k],
    )
    return np.array([*(each.sum(axis=0) for each in by_row), *np.cumsum(gains, axis=1)])


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """It is 0 where the whole is."""
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole != 0)
