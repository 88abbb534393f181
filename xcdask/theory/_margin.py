"""A bound on a fitted model's error, from its margins and the norm of its weights.

Fix the radii Λ_j = 1.1^j for all integers j, and give each δ_j = 2δ / (3 (|j| + 1) (|j| + 2)),
which sum to δ. With probability 1 − δ, for every j and every W with ‖W‖_{2,p} ≤ Λ_j at once,

    error ≤ the mean ramp loss + 2 √π G(Λ_j) + 3 √(log(2/δ_j) / (2n)).

W and W/ρ predict alike, so this holds for a radius and a margin ρ that were chosen from the data.
"""

import math
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from .._estimators.predictor import Predictor
from .._io.chunks import aligned, as_array
from .._model.descent import Descent
from .._runtime.reductions import reduce_chunks
from .._utils.checks import check_positive
from .._utils.label_sets import LabelSets, hits
from .._utils.norms import lp_norm
from .._utils.queries import check_names
from ._arguments import dual_exponent
from ._bounds import moment_factor
from ._sample import Sample

_RADIUS_STEP = 1.1  # finer steps round the norm up less, and leave less of δ for each radius


@dataclass(frozen=True)
class MarginBound:
    """With probability 1 − `delta`, the error on new rows is at most `value`. Print it."""

    empirical_loss: float  # the mean ramp loss: 1 for a wrong row, falling to 0 at the margin
    complexity_term: float
    confidence_term: float
    norm: float  # ‖W‖_{2,p}
    radius: float  # the norm, rounded up to the grid that the bound covers
    p: float
    margin: float
    delta: float

    @property
    def value(self) -> float:
        """The sum of the three terms."""
        return self.empirical_loss + self.complexity_term + self.confidence_term

    @property
    def vacuous(self) -> bool:
        """Whether the bound says nothing, as no error exceeds 1."""
        return self.value >= 1

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        verdict = " (vacuous: no error exceeds 1)" if self.vacuous else ""
        return (
            f"error ≤ {self.value:.4f} with probability 1 − {self.delta:g}{verdict}\n"
            f"  empirical loss {self.empirical_loss:10.4f}  at margin {self.margin:g}\n"
            f"  complexity     {self.complexity_term:10.4f}  at p = {self.p:g}, "
            f"norm {self.norm:.4g} ≤ radius {self.radius:.4g}\n"
            f"  confidence     {self.confidence_term:10.4f}"
        )


def margin_bound(
    estimator: Predictor,
    X: Any,
    y: Any,
    *,
    p: float = 2.0,
    margin: float = 1.0,
    delta: float = 0.05,
) -> MarginBound:
    """Bound a fitted estimator's error on new rows, given the rows that it was trained on.

    The rows must be independent draws from the distribution of the new ones, and `classes_` must
    hold every class that can occur. The bound holds at every `margin` at once, so pick the best.
    It holds for one `p`: to pick the best of m, divide `delta` by m.
    """
    if not isinstance(estimator, Predictor):
        raise TypeError(f"margin_bound needs an xcdask estimator, not {type(estimator).__name__}")
    model, dual_p = estimator._fitted_model().weights, dual_exponent(p)
    if isinstance(model, Descent):
        raise TypeError("margin_bound needs scores that are linear, and a TopDownSVC's are not")
    if estimator._fitted.sets:
        raise TypeError("margin_bound is for one label a row, but this was fitted to label sets")
    check_positive(margin, "margin")
    check_positive(delta, "delta", below=1)
    check_names(estimator._fitted.feature_names, X)
    sample = Sample.of(X)
    n_rows = sample.n_rows

    best, scores = estimator._top_k(sample.rows, 2)
    arrays = [as_array(best), scores, aligned(y, best, "y")]
    loss = reduce_chunks("margins", partial(_ramp_loss, margin), add, arrays, model.concurrency)

    norm = lp_norm(model.class_norms(), p)
    step = math.ceil(math.log(norm / margin, _RADIUS_STEP)) if norm else 0
    delta_share = 2 * delta / (3 * (abs(step) + 1) * (abs(step) + 2))
    sample = sample._replace(squares=sample.squares + n_rows * model.columns.intercept)
    complexity = _RADIUS_STEP**step * sample.unit * moment_factor(len(model.classes), dual_p)
    return MarginBound(
        empirical_loss=loss / n_rows,
        complexity_term=2 * math.sqrt(math.pi) * complexity,
        confidence_term=3 * math.sqrt(math.log(2 / delta_share) / (2 * n_rows)),
        norm=norm,
        radius=_RADIUS_STEP**step * float(margin),
        p=float(p),
        margin=float(margin),
        delta=float(delta),
    )


def _ramp_loss(margin: float, best: np.ndarray, scores: np.ndarray, y: np.ndarray) -> float:
    """The two best classes suffice: a row whose own class is not the first has the full loss."""
    lead = np.subtract(scores[:, 0], scores[:, 1], dtype="f8")
    right = hits(LabelSets.of(y), LabelSets.of(best[:, 0]))
    return float(np.where(right, np.maximum(1 - lead / margin, 0), 1).sum())
