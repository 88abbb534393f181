"""The estimators that the tournament trains. docs/models.md lists their parameters."""

from dataclasses import field
from numbers import Integral

from sklearn.utils import check_scalar

from .._solvers.tournament import Tournament
from .base import BaseSVC, parameters

__all__ = ["CrammerSingerSVC", "TopKSVC", "WestonWatkinsSVC"]


class WestonWatkinsSVC(BaseSVC):
    """The Weston-Watkins SVM: a row pays for every rival class that comes within the margin.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i Σ_{c ≠ y_i} max(0, 1 − (w_{y_i} − w_c)·x_i).
    """

    def _solver(self) -> Tournament:
        return Tournament(float(self.C))


class CrammerSingerSVC(BaseSVC):
    """The Crammer-Singer SVM: a row pays for its strongest rival alone.

    It minimises ½ Σ_c ‖w_c‖² + C Σ_i s_i max_{c ≠ y_i} max(0, 1 − (w_{y_i} − w_c)·x_i).
    """

    def _solver(self) -> Tournament:
        return Tournament(float(self.C), top_k=1)


@parameters
class TopKSVC(BaseSVC):
    """The top-k SVM: a row pays the mean hinge loss of its `k` strongest rivals.

    With k = 1 it is Crammer-Singer.
    """

    k: int = field(default=5, kw_only=False)

    def _solver(self) -> Tournament:
        return Tournament(float(self.C), top_k=int(check_scalar(self.k, "k", Integral, min_val=1)))
