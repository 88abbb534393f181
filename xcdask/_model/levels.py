"""The deepest code that is safe: a calibration for each level, and a test of all their answers.

A row's candidate at a level is the ancestor with the largest share of a softmax of its best scores.
The level's regression says how likely that is to be right, from the terms that `calibration` uses.

For an *aim*, the levels get their thresholds in turn, from the full codes up. Each threshold is the
lowest at which the probabilities of the rows that have no code yet, and reach it, average the aim.
No label has a part in that choice. So the aims can be tested as `thresholds` tests single
thresholds, from high to low, each on all the answers that it gives.
"""

from typing import NamedTuple

import numpy as np

from .calibration import Calibration, Outcomes, Regression, batches, parts, pooled_terms
from .features import Arrays
from .scheme import Scheme
from .thresholds import Threshold, Yields, last_safe

AIMS = 1 - np.geomspace(1e-4, 1, 400)
NO_LEVEL = -1


class Candidates(NamedTuple):
    """(rows, levels + 1): each row's likeliest code at each level, and last its best class."""

    nodes: np.ndarray
    chances: np.ndarray

    def deepest(self, thresholds: np.ndarray) -> np.ndarray:
        """For each row, the last level at which it reaches the threshold, or NO_LEVEL."""
        levels = np.arange(len(thresholds))
        return np.where(self.chances >= thresholds, levels, NO_LEVEL).max(axis=1)


class Levels(NamedTuple):
    """What a calibration adds for a model whose classes have ancestors."""

    regressions: np.ndarray  # (levels, terms + 1): the weights, and the caution
    thresholds: np.ndarray  # (aims, levels + 1)
    counts: np.ndarray  # (4, aims): the `Yields` of the held-out rows

    @classmethod
    def fitted(
        cls, scheme: Scheme, calibration: Calibration, outcomes: Outcomes, of_best: np.ndarray
    ) -> "Levels":
        """`of_best` is the cross-fitted probability of each row's best class."""
        classes = np.searchsorted(scheme.classes, outcomes.labels.astype(scheme.classes.dtype))
        nodes, terms = _pooled(scheme, calibration, classes, outcomes.scores)
        right = scheme.is_under(scheme.nearest(outcomes.truth)[:, None], nodes)
        regressions, chances = [], np.empty(right.shape, "f4")
        folds = parts(outcomes.units)
        for own, is_right, found in zip(terms.swapaxes(0, 1), right.T, chances.T, strict=True):
            regressions.append(np.append(*Regression.fitted(own, is_right)))
            for inside in folds:
                found[inside] = Regression.fitted(own[~inside], is_right[~inside]).of(own[inside])
        chances = np.column_stack([chances, of_best])
        right = np.column_stack([right, outcomes.right[:, 0]])
        return cls(np.array(regressions), *_aims(chances, right, outcomes.units))

    @classmethod
    def decoded(cls, arrays: Arrays) -> "Levels | None":
        """The inverse of `encoded`."""
        fields = [arrays[key] for name in cls._fields if (key := f"level_{name}") in arrays]
        return cls(*fields) if fields else None

    def encoded(self) -> Arrays:
        """Its share of a model's format."""
        return {f"level_{name}": array for name, array in self._asdict().items()}

    def tested(self, n_rows: int, precision: float, confidence: float) -> Threshold:
        """Its `probability` has one for each level. No level aims lower than the precision."""
        used = np.flatnonzero((self.counts[0] > 0) & (precision <= AIMS))
        last, refusal = last_safe(Yields(*self.counts[:, used]), n_rows, precision, confidence)
        if refusal:
            return Threshold(np.full(self.thresholds.shape[1], np.inf), 0, refusal)
        return Threshold(self.thresholds[used[last]], int(self.counts[0, used[last]]))

    def candidates(
        self, scheme: Scheme, calibration: Calibration, classes: np.ndarray, scores: np.ndarray
    ) -> Candidates:
        """From each row's best classes, in order, and their scores."""
        nodes, terms = _pooled(scheme, calibration, classes, scores)
        regressions = (Regression(line[:-1], line[-1]) for line in self.regressions)
        chances = [each.of(terms[:, level]) for level, each in enumerate(regressions)]
        chances.append(calibration.of_ranked(scores, len(scheme.classes))[:, 0])
        nodes = np.column_stack([nodes, scheme.taxonomy.class_nodes[classes[:, 0]]])
        return Candidates(nodes, np.array(chances, "f4").T)


def _pooled(
    scheme: Scheme, calibration: Calibration, classes: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each row's candidate at each level, and its terms."""
    found = [
        pooled_terms(scheme.ancestors[:, own].swapaxes(0, 1), values, calibration.unit)
        for own, values in zip(batches(classes, 8), batches(scores, 8), strict=True)
    ]
    return (*map(np.concatenate, zip(*found, strict=True)),)


def _aims(chances: np.ndarray, right: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, ...]:
    """The thresholds of each, and the counts of the answers that those give."""
    orders, units = np.argsort(-chances.T), np.unique(units, return_inverse=True)[1]
    thresholds, counts = np.full((len(AIMS), len(orders)), np.inf, "f4"), np.zeros((4, len(AIMS)))
    for aim, own, sums in zip(AIMS, thresholds, counts.T, strict=True):
        is_open = np.ones(len(units), bool)
        for level in reversed(range(len(orders))):
            values = chances[rows := orders[level][is_open[orders[level]]], level]
            if n_sure := np.count_nonzero(np.cumsum(values - aim, dtype="f8") >= 0):
                own[level] = values[n_sure - 1]
                is_open[rows := rows[values >= own[level]]] = False
                sums += len(rows), right[rows, level].sum(), 0, chances[rows, level].sum(dtype="f8")
        sums[2] = np.square(np.bincount(units[~is_open])).sum()
    return thresholds, counts
