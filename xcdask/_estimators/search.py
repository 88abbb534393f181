"""Choose C, and how far to normalise the classes, on rows that are held out of training."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import field
from typing import Any, Self

import numpy as np
import sklearn.pipeline
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, get_tags

from .._io.folders import Address, Options
from .._runtime.workers import reading_threads
from .._utils.checks import check_gamma, check_positive
from .._utils.interrupts import interruptible
from .base import BaseSVC, in_chunks, parameters
from .evaluation import scorer
from .feature_names import column_names, keep_names
from .holdout import hold_out
from .pipeline import Pipeline


@parameters
class ValidationSearch(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit an SVM at each `C`, score each of its `gamma` on held-out rows, and refit the best.

    The rows are shuffled once for all of the values, and each fit starts from the one before.

    Parameters
    ----------
    estimator : one of xcdask's SVMs, or a pipeline that ends in one
        Its other parameters hold for every fit. Earlier steps are fitted once, to all the rows.
    C : sequence of float
        The values to try.
    gamma : sequence of float
        The powers to `normalize` each fit by. They cost no further fit.
    scoring : str or callable
        A figure of `metrics.evaluate`, or a function of a model, rows and labels.
    validation_fraction : float
        The share of the rows to hold out. Every class keeps a row to train on.
    refit : bool
        Fit the best values to all the rows, as `best_estimator_`.
    random_state : int, RandomState or None
        Chooses the rows that are held out.
    """

    estimator: BaseSVC | sklearn.pipeline.Pipeline = field(kw_only=False)
    C: Sequence[float] = field(default=(0.1, 1.0, 10.0), kw_only=False)
    gamma: Sequence[float] = (0.0,)
    scoring: str | Callable[[Any, Any, Any], float] = "accuracy"
    validation_fraction: float = 0.2
    refit: bool = True
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search. `results_` then has a dict for each C and gamma."""
        values, gammas = self._checked_grid()
        score = self.scoring if callable(self.scoring) else scorer(self.scoring)
        model, names = clone(self._svc()), column_names(X)
        steps, shape = getattr(clone(self.estimator), "steps", []), getattr(X, "shape", ())
        if earlier := Pipeline(steps[:-1]):
            X = earlier.fit_transform(X, y)
        X, y, sample_weight = in_chunks(X, y, sample_weight)
        # Not a seed that a fit could draw, or the slabs would follow the same hashes.
        seed = 2**40 * int(check_random_state(self.random_state).randint(1, 2**20))
        if self.random_state is None and model.checkpoint is not None:
            seed = 2**40  # the same call must hold out the same rows
        concurrency = reading_threads(model.memory_limit)
        held = hold_out(X, y, sample_weight, self.validation_fraction, seed, concurrency)
        results, began = [], time.perf_counter()
        with interruptible(), closing(model._path(values, *held.training)) as fits:
            for model in fits:
                facts = {"n_iter": model.n_iter_, "seconds": time.perf_counter() - began}
                for gamma in gammas:
                    found = float(score(_normalized(model, gamma), held.X, held.y))
                    results.append({"C": model.C, "gamma": gamma, "score": found} | facts)
                began = time.perf_counter()
        best = max(results, key=lambda result: np.nan_to_num(result["score"], nan=-np.inf))
        self.results_, self.best_score_ = results, best["score"]
        self.best_params_ = {"C": best["C"], "gamma": best["gamma"]}
        self.classes_, self.n_features_in_ = model.classes_, model.n_features_in_
        if earlier:  # which takes other columns than the SVM does
            self.n_features_in_ = math.prod(shape[1:])
        keep_names(self, names)
        self.__dict__.pop("best_estimator_", None)
        if self.refit:
            place = model.checkpoint and f"{model.checkpoint}/refit"
            final = clone(self._svc()).set_params(C=best["C"], checkpoint=place)
            final = _normalized(final.fit(X, y, sample_weight), best["gamma"])
            keep_names(final, None if earlier else names)
            self.best_estimator_ = (
                Pipeline([*earlier.steps, (steps[-1][0], final)]) if earlier else final
            )
        return self

    def predict(self, X: Any) -> Any:
        """As `best_estimator_` does."""
        return self._best().predict(X)

    def predict_top_k(self, X: Any, k: int = 5) -> tuple[Any, Any]:
        """As `best_estimator_` does."""
        return self._best().predict_top_k(X, k)

    def decision_function(self, X: Any) -> Any:
        """As `best_estimator_` does."""
        return self._best().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `best_estimator_`."""
        return self._best().score(X, y, sample_weight=sample_weight)

    def save(
        self, store: Address, *, overwrite: bool = False, storage_options: Options = None
    ) -> None:
        """Write `best_estimator_`, for `xcdask.load`."""
        self._best().save(store, overwrite=overwrite, storage_options=storage_options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _svc(self) -> BaseSVC:
        is_pipeline = isinstance(self.estimator, sklearn.pipeline.Pipeline)
        if not isinstance(svc := self.estimator[-1] if is_pipeline else self.estimator, BaseSVC):
            raise TypeError(
                "estimator must be one of xcdask's SVMs, or a pipeline that ends in one, "
                f"not {self.estimator!r}"
            )
        return svc

    def _best(self) -> BaseSVC | Pipeline:
        if not hasattr(self, "best_estimator_"):
            raise NotFittedError("This ValidationSearch has no model: fit it, with refit=True.")
        return self.best_estimator_

    def _checked_grid(self) -> tuple[list[float], list[float]]:
        """Ascending, since duals that were feasible stay so, and ties then go to the simplest."""
        check_positive(self.validation_fraction, "validation_fraction", below=1)
        values, gammas = _ascending(self.C, "C"), _ascending(self.gamma, "gamma")
        for C in values:
            clone(self._svc()).set_params(C=C)._check_parameters()
        for gamma in gammas:
            check_gamma(gamma)
        return values, gammas


def _ascending(values: Any, name: str) -> list[float]:
    array = np.ravel(values)
    if not len(array) or array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be one or more numbers, not {values!r}")
    return np.unique(array.astype("f8")).tolist()


def _normalized(model: BaseSVC, gamma: float) -> BaseSVC:
    return model.normalize(gamma) if gamma else model
