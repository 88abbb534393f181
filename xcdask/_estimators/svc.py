"""The estimators. docs/models.md lists their parameters."""

from dataclasses import field
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._kernels.groups import HINGE, SQUARED_HINGE
from .._solvers.lee_lin_wahba import LeeLinWahba
from .._solvers.lp_norm import LpNorm
from .._solvers.one_vs_rest import OneVsRest
from .._solvers.schatten import Schatten
from .._solvers.tournament import Tournament
from .base import BaseSVC, DenseSVC, parameters


class WestonWatkinsSVC(BaseSVC):
    """The Weston-Watkins SVM: a row pays for every rival class that comes within the margin.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 − (w_{y_i} − w_c)·x_i).
    """

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(float(self.C))


class CrammerSingerSVC(BaseSVC):
    """The Crammer-Singer SVM: a row pays for its strongest rival alone.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i max_{c ≠ y_i} max(0, 1 − (w_{y_i} − w_c)·x_i).
    """

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(float(self.C), top_k=1)


@parameters
class TopKSVC(BaseSVC):
    """The top-k SVM: a row pays the mean hinge loss of its `k` strongest rivals.

    With k = 1 it is Crammer-Singer.
    """

    k: int = field(default=5, kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        return {"k": int(check_scalar(self.k, "k", Integral, min_val=1))}

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(float(self.C), top_k=int(self.k))


@parameters
class _WithExponent(BaseSVC):
    p: float = field(default=4.0, kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        if not (isinstance(self.p, Real) and 1 <= self.p < np.inf):
            raise ValueError(f"p must be finite, and at least 1, not {self.p!r}")
        return {"p": float(self.p)}


class LpNormSVC(_WithExponent):
    """Crammer-Singer's loss, with the p-norm of the classes' norms as the regulariser.

    That is (K/2) (Σ_c ‖w_c‖^p / K)^(2/p), for any `p` ≥ 1. Above 2 it evens the norms out, so that
    small classes are predicted more often. At 2 it is Crammer-Singer.
    """

    def _solver(self, classes: np.ndarray) -> LpNorm:
        return LpNorm(float(self.C), p=float(self.p))


class SchattenSVC(_WithExponent, DenseSVC):
    """Crammer-Singer's loss, with the p-norm of W's singular values as the regulariser.

    That is (K/2) (Σ_j σ_j^p / K)^(2/p), for any `p` ≥ 1. At 2 it is Crammer-Singer. The weights are
    dense, and each pass decomposes a classes × classes matrix: `plan` states the cost.
    """

    def _solver(self, classes: np.ndarray) -> Schatten:
        return Schatten(float(self.C), p=float(self.p))


class LeeLinWahbaSVC(DenseSVC):
    """The Lee-Lin-Wahba SVM: a row pays for every rival that scores over −1.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 + w_c·x_i), where Σ_c w_c = 0. With
    many classes its accuracy collapses: it is here for comparison.
    """

    def _solver(self, classes: np.ndarray) -> LeeLinWahba:
        return LeeLinWahba(float(self.C))


@parameters
class OneVsRestSVC(BaseSVC):
    """A binary SVM for each class, with `loss` "hinge" or "squared_hinge".

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_c max(0, 1 − t_ic w_c·x_i), where t_ic is 1 for the
    row's own class and −1 for the rest.
    """

    loss: str = field(default="hinge", kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        if self.loss not in ("hinge", "squared_hinge"):
            raise ValueError(f"loss must be 'hinge' or 'squared_hinge', not {self.loss!r}")
        return {"loss": self.loss}

    def _solver(self, classes: np.ndarray) -> OneVsRest:
        return OneVsRest(float(self.C), HINGE if self.loss == "hinge" else SQUARED_HINGE)
