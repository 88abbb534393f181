"""Probabilities from a row's best scores, by two small logistic regressions.

One says whether the best class is right, and the other whether any later one is. All classes share
their weights, so a class needs no held-out row of its own. Both see a class's score, its rank, and
its log-odds in softmaxes of the row's `DEPTH` best scores. A probability never exceeds the one
before it. With one label a row, what the `DEPTH` best leave of 1 is spread over all the classes.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._utils.messages import Either, Message
from .linear import Model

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
_BATCH_SCORES = 2**15


class Calibration(NamedTuple):
    """The weights of both regressions."""

    unit: float  # of scores: how far a row's best is from its DEPTH-th, on average
    first: list[float]
    later: list[float]
    one_label: bool

    @classmethod
    def fitted(cls, scores: np.ndarray, right: np.ndarray, one_label: bool) -> "Calibration":
        """From the best scores of some rows, in order, and which of those classes were right."""
        unit = float(np.mean(scores[:, 0] - scores[:, -1], dtype="f8")) or 1.0
        terms = _terms(scores, unit)
        first = _regression(terms[:, 0], right[:, 0])
        later = _regression(terms[:, 1:].reshape(-1, _N_TERMS), right[:, 1:].ravel())
        return cls(unit, first.tolist(), later.tolist(), one_label)

    def top_k(self, model: Model, X: sp.csr_array, k: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """The k best classes of every row, their scores and their probabilities."""
        n_classes = len(model.classes)
        labels, scores = model.top_k(X, max(k, min(DEPTH, n_classes)))
        chances = self._of_ranked(scores, n_classes)
        return labels[:, :k].copy(), scores[:, :k].copy(), chances[:, :k].copy()

    def table(self, model: Model, X: sp.csr_array) -> tuple[np.ndarray]:
        """The probability of every class for every row."""
        table = model.scores(X)
        for rows in _batches(table):
            order = np.argsort(-rows, kind="stable")
            chances = self._of_ranked(np.take_along_axis(rows, order, 1), table.shape[1])
            np.put_along_axis(rows, order, chances, 1)
        return (table,)

    def _of_ranked(self, scores: np.ndarray, n_classes: int) -> np.ndarray:
        chances = np.zeros(scores.shape, "f4")
        for given, found in zip(_batches(scores), _batches(chances), strict=True):
            terms = _terms(given[:, :DEPTH] if self.one_label else given, self.unit)
            first, later = _sigmoid(terms[:, :1] @ self.first), _sigmoid(terms[:, 1:] @ self.later)
            if self.one_label:
                total = later.sum(axis=1, keepdims=True)
                rest = total if n_classes <= DEPTH else np.maximum(total, 1 - first)
                later *= (1 - first) / np.maximum(rest, 1e-300)
            best = np.minimum.accumulate(np.hstack([first, later]), axis=1)
            found[:, : best.shape[1]] = best
            if self.one_label:
                found += np.maximum(1 - best.sum(axis=1, keepdims=True), 0) / n_classes
        return chances


def _batches(table: np.ndarray) -> list[np.ndarray]:
    step = max(_BATCH_SCORES // table.shape[1], 1)
    return [table[start : start + step] for start in range(0, len(table), step)]


def _terms(scores: np.ndarray, unit: float) -> np.ndarray:
    """(rows, ranks, terms), for scores that are in order."""
    scores = scores.astype("f8") / unit
    terms = np.ones((*scores.shape, _N_TERMS))
    logs = (scores - scores[:, :1])[..., None] * _SHARPNESS
    shares = np.exp(logs[:, :DEPTH])
    others = np.repeat(shares.sum(axis=1, keepdims=True), scores.shape[1], axis=1)
    others[:, :DEPTH] -= shares
    odds = logs - np.log(np.maximum(others, np.exp(-_MOST_ODDS)))
    terms[..., :3] = np.maximum(odds, -2 * _MOST_ODDS)
    terms[..., 3], terms[..., 4] = scores, np.minimum(scores, 0.5)
    terms[..., 5], terms[..., 6] = np.minimum(scores, 1.0), scores[:, :DEPTH][:, -1:]
    terms[..., 7] = np.log1p(np.arange(scores.shape[1]))
    return terms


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
