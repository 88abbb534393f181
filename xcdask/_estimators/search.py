"""Choose C, the classes' normalisation and their prior, on rows held out of training."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import field, replace
from itertools import product
from typing import Any, Self

import numpy as np
import sklearn.pipeline
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, check_scalar, get_tags
from sklearn.utils.metaestimators import available_if

from .._io.folders import Address, Options
from .._model.explanation import Explanation
from .._runtime.workers import reading_threads
from .._utils.checks import check_not_negative, check_positive, check_share
from .._utils.interrupts import interruptible
from .._utils.queries import column_names
from .base import BaseSVC, in_chunks, parameters
from .evaluation import scorer
from .holdout import hold_out
from .pipeline import Pipeline
from .view import ReadOnly


@parameters
class ValidationSearch(ReadOnly, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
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
    prior : sequence of float, optional
        The weights for `add_prior` to try after each `gamma`. They cost no further fit either.
    calibrate : bool
        Let `best_estimator_` give probabilities, learnt from the held-out rows.
    """

    estimator: BaseSVC | sklearn.pipeline.Pipeline = field(kw_only=False)
    C: Sequence[float] = field(default=(0.1, 1.0, 10.0), kw_only=False)
    gamma: Sequence[float] = (0.0,)
    scoring: str | Callable[[Any, Any, Any], float] = "accuracy"
    validation_fraction: float = 0.2
    refit: bool = True
    random_state: Any = None
    prior: Sequence[float] | None = None
    calibrate: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search. `results_` then has a dict for each C, gamma and prior."""
        values, gammas, priors = self._checked_grid()
        score = self.scoring if callable(self.scoring) else scorer(self.scoring)
        model, names = clone(svc_of(self.estimator)), column_names(X)
        shape = getattr(X, "shape", ())
        if earlier := earlier_steps(self.estimator):
            X = earlier.fit_transform(X, y)
        X, y, sample_weight = in_chunks(X, y, sample_weight)
        # Not a seed that a fit could draw, or the slabs would follow the same hashes.
        seed = 2**40 * int(check_random_state(self.random_state).randint(1, 2**20))
        if self.random_state is None and model.checkpoint is not None:
            seed = 2**40  # the same call must hold out the same rows
        concurrency = reading_threads(model.memory_limit)
        held = hold_out(X, y, sample_weight, self.validation_fraction, seed, concurrency)
        results: list[dict[str, Any]] = []
        began, calibration = time.perf_counter(), None
        with interruptible(), closing(model._path(values, *held.training)) as fits:
            for model in fits:
                facts = {"n_iter": model.n_iter_, "seconds": time.perf_counter() - began}
                for edit, edited in _edits(model, gammas, priors, *held.training[1:]):
                    found = float(score(edited, held.X, held.y))
                    results.append({"C": model.C} | edit | {"score": found} | facts)
                    # Now, since a fit lasts only until the next one.
                    if self.calibrate and _best_of(results) is results[-1]:
                        calibration = edited.calibrate(held.X, held.y)._fitted.calibration
                    del edited  # before the next copy, or the next fit, is made
                began = time.perf_counter()
        best = _best_of(results)
        self.results_, self.best_score_ = results, best["score"]
        self.best_params_ = {name: best[name] for name in ("C", "gamma", "prior") if name in best}
        self.__dict__.update(classes_=model.classes_, n_features_in_=model.n_features_in_)
        if earlier:  # which takes other columns than the SVM does
            self.n_features_in_ = math.prod(shape[1:])
        self._keep_names(names)
        self.__dict__.pop("best_estimator_", None)
        if self.refit:
            place = model.checkpoint and f"{model.checkpoint}/refit"
            final = clone(svc_of(self.estimator)).set_params(C=best["C"], checkpoint=place)
            final.fit(X, y, sample_weight)
            final = edited_copy(final, best["gamma"], best.get("prior", 0), y, sample_weight)
            own = None if earlier else names
            final._adopt(replace(final._fitted, calibration=calibration, feature_names=own))
            self.best_estimator_ = final
            if earlier:
                name = self.estimator.steps[-1][0]
                self.best_estimator_ = Pipeline([*earlier.steps, (name, final)])
        return self

    def predict(self, X: Any) -> Any:
        """As `best_estimator_` does."""
        return self._best().predict(X)

    def predict_top_k(self, X: Any, k: int = 5, *, probabilities: bool = False) -> tuple[Any, Any]:
        """As `best_estimator_` does."""
        return self._best().predict_top_k(X, k, probabilities=probabilities)

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: Any) -> Any:
        """As `best_estimator_` does, if `calibrate`."""
        return self._best().predict_proba(X)

    def explain(self, X: Any) -> list[Explanation]:
        """As `best_estimator_` does."""
        return self._best().explain(X)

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

    def _best(self) -> BaseSVC | Pipeline:
        if not hasattr(self, "best_estimator_"):
            raise NotFittedError("This ValidationSearch has no model: fit it, with refit=True.")
        return self.best_estimator_

    def _checked_grid(self) -> tuple[list[float], list[float], list[float]]:
        """Ascending, since duals that were feasible stay so, and ties then go to the simplest."""
        check_positive(self.validation_fraction, "validation_fraction", below=1)
        values, gammas = _ascending(self.C, "C"), _ascending(self.gamma, "gamma")
        for C in values:
            clone(svc_of(self.estimator)).set_params(C=C)._check_parameters()
        for gamma in gammas:
            check_share(gamma, "gamma")
        priors = [] if self.prior is None else _ascending(self.prior, "prior")
        for prior in priors:
            check_not_negative(prior, "prior")
        check_scalar(self.calibrate, "calibrate", (bool, np.bool_))
        return values, gammas, priors


def svc_of(estimator: Any) -> BaseSVC:
    """The estimator itself, or its last step."""
    is_pipeline = isinstance(estimator, sklearn.pipeline.Pipeline)
    if not isinstance(svc := estimator[-1] if is_pipeline else estimator, BaseSVC):
        raise TypeError(
            "estimator must be one of xcdask's SVMs, or a pipeline that ends in one, "
            f"not {estimator!r}"
        )
    return svc


def earlier_steps(estimator: Any) -> Pipeline:
    """An unfitted copy of all but the last step. It is empty for an SVM."""
    return Pipeline(getattr(clone(estimator), "steps", [])[:-1])


def _ascending(values: Any, name: str) -> list[float]:
    array = np.ravel(values)
    if not len(array) or array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be one or more numbers, not {values!r}")
    return np.unique(array.astype("f8")).tolist()


def edited_copy(model: BaseSVC, gamma: float, prior: float, y: Any, weights: Any) -> BaseSVC:
    """Normalised, and then with the prior of the rows that have some weight."""
    model = model.normalize(gamma) if gamma else model
    return model.add_prior(y, prior, sample_weight=weights) if prior else model


def _edits(
    model: BaseSVC, gammas: list[float], priors: list[float], y: Any, weights: Any
) -> Iterator[tuple[dict[str, float], BaseSVC]]:
    for gamma, prior in product(gammas, priors or [0.0]):
        edit = {"gamma": gamma} | ({"prior": prior} if priors else {})
        yield edit, edited_copy(model, gamma, prior, y, weights)


def _best_of(results: list[dict[str, Any]]) -> dict[str, Any]:
    return max(results, key=lambda result: np.nan_to_num(result["score"], nan=-np.inf))
