"""The estimators that need no hierarchy: each names a loss and a regulariser."""

from dataclasses import field
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._kernels.packs import HINGE, SQUARED_HINGE
from .._solvers.independent.losses import OneVsRest, RivalsOnly
from .._solvers.independent.one_vs_rest import OneVsRestSolver
from .._solvers.independent.solver import Independent
from .._solvers.prepare.survey import SetFacts
from .._solvers.regularisers.lp_norm import LpNorm
from .._solvers.regularisers.schatten import Schatten
from .._solvers.regularisers.sum_to_zero import SumToZero
from .._solvers.tournament.losses import AllRivals, RankedRivals, WorstRivals
from .._solvers.tournament.solver import Tournament
from .._utils.messages import Argument, Message
from .base import BaseSVC, DenseSVC, parameters


class WestonWatkinsSVC(BaseSVC):
    """The Weston-Watkins SVM: a row pays for every rival class that comes within the margin.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 − (w_{y_i} − w_c)·x_i). With several
    labels a row, a row's loss is the mean over its labels, and none of them is a rival.
    """

    _set_share = 2 / 3  # its scores add up to zero, and have no threshold of their own

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(AllRivals(float(self.C)))

    def _set_solver(self, sets: SetFacts) -> Tournament:
        return Tournament(RankedRivals(float(self.C), sets.mean_size))


class _WorstRivalsSVC(BaseSVC):
    _if_futile = (
        "Crammer-Singer's loss does that where classes overlap heavily: try WestonWatkinsSVC, or "
        "more features."
    )


class CrammerSingerSVC(_WorstRivalsSVC):
    """The Crammer-Singer SVM: a row pays for its strongest rival alone.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i max_{c ≠ y_i} max(0, 1 − (w_{y_i} − w_c)·x_i).
    """

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(WorstRivals(float(self.C)))


@parameters
class TopKSVC(_WorstRivalsSVC):
    """The top-k SVM: a row pays the mean hinge loss of its `k` strongest rivals.

    With k = 1 it is Crammer-Singer.

    Parameters
    ----------
    k : int
        How many rivals a row pays for.
    """

    k: int = field(default=5, kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        return {"k": int(check_scalar(self.k, "k", Integral, min_val=1))}

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(WorstRivals(float(self.C), int(self.k)))


@parameters
class _WithExponent(_WorstRivalsSVC):
    p: float = field(default=4.0, kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        if not (isinstance(self.p, Real) and 1 <= self.p < np.inf):
            raise ValueError(
                Message(Argument("p"), f" must be finite, and at least 1, not {self.p!r}")
            )
        return {"p": float(self.p)}


class LpNormSVC(_WithExponent):
    """Crammer-Singer's loss, with the p-norm of the classes' norms as the regulariser.

    That is (K/2) (Σ_c ‖w_c‖^p / K)^(2/p), for any `p` ≥ 1. Above 2 it evens the norms out, so that
    small classes are predicted more often. At 2 it is Crammer-Singer.

    Parameters
    ----------
    p : float
        The norm, from 1 up.
    """

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(WorstRivals(float(self.C)), LpNorm(float(self.p)))


class SchattenSVC(_WithExponent, DenseSVC):
    """Crammer-Singer's loss, with the p-norm of W's singular values as the regulariser.

    That is (K/2) (Σ_j σ_j^p / K)^(2/p), for any `p` ≥ 1. At 2 it is Crammer-Singer. The weights are
    dense, and each pass decomposes a classes × classes matrix: `plan` states the cost.

    Parameters
    ----------
    p : float
        The norm, from 1 up.
    """

    def _solver(self, classes: np.ndarray) -> Tournament:
        return Tournament(WorstRivals(float(self.C)), Schatten(float(self.p)))


class LeeLinWahbaSVC(DenseSVC):
    """The Lee-Lin-Wahba SVM: a row pays for every rival that scores over −1.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 + w_c·x_i), where Σ_c w_c = 0. With
    many classes its accuracy collapses: it is here for comparison.
    """

    def _solver(self, classes: np.ndarray) -> Independent:
        return Independent(RivalsOnly(float(self.C)), SumToZero())


@parameters
class OneVsRestSVC(BaseSVC):
    """A binary SVM for each class, with `loss` "hinge" or "squared_hinge".

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_c max(0, 1 − t_ic w_c·x_i), where t_ic is 1 for the
    row's label, or for each of several, and −1 for the rest.

    Parameters
    ----------
    loss : "hinge" or "squared_hinge"
        Whether each term of the sum is squared.
    """

    loss: str = field(default="hinge", kw_only=False)

    def _own_parameters(self) -> dict[str, Any]:
        if self.loss not in ("hinge", "squared_hinge"):
            raise ValueError(
                Message(Argument("loss"), f" must be 'hinge' or 'squared_hinge', not {self.loss!r}")
            )
        return {"loss": self.loss}

    def _solver(self, classes: np.ndarray, several_labels: bool = False) -> OneVsRestSolver:
        form = HINGE if self.loss == "hinge" else SQUARED_HINGE
        return OneVsRestSolver(OneVsRest(float(self.C), form, several_labels), tol=float(self.tol))

    def _set_solver(self, sets: SetFacts) -> OneVsRestSolver:
        return self._solver(np.empty(0), several_labels=True)
