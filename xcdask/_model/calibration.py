"""Probabilities from a row's best scores, by two small logistic regressions.

One says whether the best class is right, and the other whether any later one is. All classes share
their weights, so a class needs no held-out row of its own. Both see a class's score, its rank, and
its log-odds in softmaxes of the row's `DEPTH` best scores. A probability never exceeds the one
before it. With one label a row, what the `DEPTH` best leave of 1 is spread over all the classes.

Few rows can make a regression bold by chance. So the probabilities are scaled down, if need be,
until the surest fifth of the answers claims little more than a Clopper-Pearson bound supports.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import betaincinv

from .._utils.messages import Either, Message
from .linear import Model
from .thresholds import Evidence

NOT_CALIBRATED = Message(
    "This model gives no probabilities: ",
    Either("use the copy that calibrate(X, y) returns", "train it with --calibrate"),
)
DEPTH = 20
_SHARPNESS = np.array([6.0, 2.0, 18.0])  # of the softmaxes
_MOST_ODDS = 12  # as a logarithm: past that, more says nothing
_N_TERMS = len(_SHARPNESS) + 6
_START = np.eye(_N_TERMS)[0]  # the first softmax, which few rows cannot move the weights far from
_PULL = 0.5
_RISK, _LEEWAY = 0.025, 0.03  # of that bound, and above it
_BATCH_SCORES = 2**15
_LATER_ROWS = 2**13  # each has many later classes
_PARTS = 5
FEWEST_ROWS = 10


class Outcomes(NamedTuple):
    """How a model fared on different rows that it was not trained on, in no set order."""

    scores: np.ndarray  # (rows, up to DEPTH): the best, in order
    right: np.ndarray  # whether each of those classes was a label
    units: np.ndarray  # (rows,): a random key, which the rows of a group share
    labels: Any = None  # those classes
    truth: Any = None  # (rows,): each row's label, if it has just one


class Regression(NamedTuple):
    """Whether an answer is right, from its terms."""

    weights: np.ndarray
    caution: float

    @classmethod
    def fitted(cls, terms: np.ndarray, right: np.ndarray) -> "Regression":
        """From one answer for each row."""
        weights = _regression(terms, right)
        return cls(weights, _caution(_sigmoid(terms @ weights), right))

    def of(self, terms: np.ndarray) -> np.ndarray:
        """The probabilities."""
        return self.caution * _sigmoid(terms @ self.weights)


class Calibration(NamedTuple):
    """The weights of both regressions."""

    unit: float  # of scores: how far a row's best is from its DEPTH-th, on average
    first: list[float]
    later: list[float]
    one_label: bool
    caution: float = 1.0  # the factor for few rows

    @classmethod
    def fitted(cls, outcomes: Outcomes, one_label: bool) -> "Calibration":
        """By the two regressions."""
        scores, right, *_ = outcomes
        unit = float(np.mean(scores[:, 0] - scores[:, -1], dtype="f8")) or 1.0
        best = np.concatenate([_terms(each, unit)[:, 0].copy() for each in batches(scores)])
        some = slice(None, None, -(-len(scores) // _LATER_ROWS))
        others = np.concatenate([_terms(each, unit)[:, 1:] for each in batches(scores[some])])
        later = _regression(others.reshape(-1, _N_TERMS), right[some, 1:].ravel())
        first, caution = Regression.fitted(best, right[:, 0])
        return cls(unit, first.tolist(), later.tolist(), one_label, caution)

    def evidence(self, chances: np.ndarray, outcomes: Outcomes) -> Evidence:
        """A row's answer is its best class; or, for a set, all its classes that are sure enough."""
        given = slice(1 if self.one_label else None)
        return Evidence.of(chances[:, given], outcomes.right[:, given], outcomes.units)

    def cross_fitted(self, outcomes: Outcomes, n_classes: int) -> np.ndarray:
        """The probabilities of its own rows, each from a calibration without it."""
        chances = np.empty(outcomes.scores.shape, "f4")
        for inside in parts(outcomes.units):
            other = self.fitted(Outcomes(*(each[~inside] for each in outcomes[:3])), self.one_label)
            chances[inside] = other.of_ranked(outcomes.scores[inside], n_classes)
        return chances

    def top_k(self, model: Model, X: sp.csr_array, k: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """The k best classes of every row, their scores and their probabilities."""
        n_classes = len(model.classes)
        labels, scores = model.top_k(X, max(k, min(DEPTH, n_classes)))
        chances = self.of_ranked(scores, n_classes)
        return labels[:, :k].copy(), scores[:, :k].copy(), chances[:, :k].copy()

    def table(self, model: Model, X: sp.csr_array) -> tuple[np.ndarray]:
        """The probability of every class for every row."""
        table = model.scores(X)
        for rows in batches(table):
            order = np.argsort(-rows, kind="stable")
            chances = self.of_ranked(np.take_along_axis(rows, order, 1), table.shape[1])
            np.put_along_axis(rows, order, chances, 1)
        return (table,)

    def of_ranked(self, scores: np.ndarray, n_classes: int) -> np.ndarray:
        """The probabilities of scores that are in order."""
        chances = np.zeros(scores.shape, "f4")
        for given, found in zip(batches(scores), batches(chances), strict=True):
            terms = _terms(given[:, :DEPTH] if self.one_label else given, self.unit)
            first, later = _sigmoid(terms[:, :1] @ self.first), _sigmoid(terms[:, 1:] @ self.later)
            first, later = self.caution * first, self.caution * later
            if self.one_label:
                total = later.sum(axis=1, keepdims=True)
                rest = total if n_classes <= DEPTH else np.maximum(total, 1 - first)
                later *= (1 - first) / np.maximum(rest, 1e-300)
            best = np.minimum.accumulate(np.hstack([first, later]), axis=1)
            found[:, : best.shape[1]] = best
            if self.one_label:
                found += np.maximum(1 - best.sum(axis=1, keepdims=True), 0) / n_classes
        return chances


def parts(units: np.ndarray) -> list[np.ndarray]:
    """The rows of each fold of a cross-fit."""
    units = np.unique(units, return_inverse=True)[1]
    folds = (units if units.max() >= _PARTS else np.arange(len(units))) % _PARTS
    return [folds == part for part in range(_PARTS)]


def batches(table: np.ndarray, times_smaller: int = 1) -> list[np.ndarray]:
    """A few rows at a time, since their terms take many times the room."""
    step = max(_BATCH_SCORES // times_smaller // table.shape[1], 1)
    return [table[start : start + step] for start in range(0, len(table) or 1, step)]


def pooled_terms(nodes: np.ndarray, scores: np.ndarray, unit: float) -> tuple[np.ndarray, ...]:
    """For (rows, levels, ranks) ancestors: the one with most of the softmax, and its terms.

    Its score is that of its best class. In place of a rank, it has the count of its classes.
    """
    nodes, scores = nodes[..., :DEPTH], scores[:, :DEPTH].astype("f8") / unit
    shares = np.exp((scores - scores[:, :1])[..., None] * _SHARPNESS)
    alike = nodes[..., None] == nodes[..., None, :]
    ranks = (alike @ shares[:, None, :, :1])[..., 0].argmax(axis=2)
    chosen = np.take_along_axis(nodes, ranks[..., None], 2)
    inside, least = nodes == chosen, np.exp(-_MOST_ODDS)
    odds = np.log(np.maximum(inside @ shares, least**2) / np.maximum(~inside @ shares, least))
    best = np.take_along_axis(scores, ranks, 1)
    return chosen[..., 0], _stacked(odds, best, scores[:, -1:], np.log(inside.sum(axis=2)))


def _terms(scores: np.ndarray, unit: float) -> np.ndarray:
    """(rows, ranks, terms), for scores that are in order."""
    scores = scores.astype("f8") / unit
    logs = (scores - scores[:, :1])[..., None] * _SHARPNESS
    shares = np.exp(logs[:, :DEPTH])
    others = np.repeat(shares.sum(axis=1, keepdims=True), scores.shape[1], axis=1)
    others[:, :DEPTH] -= shares
    odds = logs - np.log(np.maximum(others, np.exp(-_MOST_ODDS)))
    odds, ranks = np.maximum(odds, -2 * _MOST_ODDS), np.log1p(np.arange(scores.shape[1]))
    return _stacked(odds, scores, scores[:, :DEPTH][:, -1:], ranks)


def _stacked(odds: np.ndarray, scores: np.ndarray, last: np.ndarray, more: Any) -> np.ndarray:
    terms = np.ones((*scores.shape, _N_TERMS))
    terms[..., :3], terms[..., 3], terms[..., 4] = odds, scores, np.minimum(scores, 0.5)
    terms[..., 5], terms[..., 6], terms[..., 7] = np.minimum(scores, 1.0), last, more
    return terms


def _caution(chances: np.ndarray, right: np.ndarray) -> float:
    """The surest fifth is right no less often than any larger share, so those bound it too."""
    order, sizes = np.argsort(-chances), -(-len(chances) * np.arange(1, 6) // 5)
    n_right = right[order].cumsum()[sizes - 1]
    supported = betaincinv(np.maximum(n_right, 1e-9), sizes - n_right + 1, _RISK).max()
    return float(min((supported + _LEEWAY) / chances[order[: sizes[0]]].mean(), 1))


def _regression(terms: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Minimise Σ log(1 + exp(∓ terms·w)) + ½ _PULL ‖w − _START‖², by Newton's method."""
    from scipy.optimize import minimize  # slow to import, and not needed to predict

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = terms @ weights, weights - _START
        value = np.logaddexp(0, np.where(right, -odds, odds)).sum() + _PULL * away @ away / 2
        return value, (_sigmoid(odds) - right) @ terms + _PULL * away

    def curvature(weights: np.ndarray) -> np.ndarray:
        chances = _sigmoid(terms @ weights)
        return np.einsum("i,ij,ik", chances * (1 - chances), terms, terms) + _PULL * np.eye(
            _N_TERMS
        )

    return minimize(loss, _START, method="trust-exact", jac=True, hess=curvature).x


def _sigmoid(odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -odds))
