"""The estimators that the tournament trains. docs/models.md lists their parameters."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_scalar

from .._solvers.tournament import Tournament
from .base import BaseSVC, Location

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


class TopKSVC(BaseSVC):
    """The top-k SVM: a row pays the mean hinge loss of its `k` strongest rivals.

    With k = 1 it is Crammer-Singer.
    """

    def __init__(
        self,
        k: int = 5,
        *,
        C: float = 1.0,
        tol: float = 0.05,
        max_iter: int = 10_000,
        fit_intercept: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: bool | str = "auto",
        n_blocks: int | str = "auto",
        memory_limit: int | str = "auto",
        checkpoint: Location = None,
        work_dir: Location = None,
        storage_options: dict[str, Any] | None = None,
    ) -> None:
        self.k = k
        super().__init__(
            C=C,
            tol=tol,
            max_iter=max_iter,
            fit_intercept=fit_intercept,
            class_weight=class_weight,
            warm_start=warm_start,
            random_state=random_state,
            verbose=verbose,
            n_blocks=n_blocks,
            memory_limit=memory_limit,
            checkpoint=checkpoint,
            work_dir=work_dir,
            storage_options=storage_options,
        )

    def _solver(self) -> Tournament:
        return Tournament(float(self.C), top_k=int(check_scalar(self.k, "k", Integral, min_val=1)))
