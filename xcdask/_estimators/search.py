"""Choose C, the classes' normalisation and their prior, on rows held out of training."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import field, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import sklearn.pipeline
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, check_scalar, get_tags
from sklearn.utils.metaestimators import available_if

from .._display import html
from .._io.folders import Address, Options
from .._model.calibration import Outcomes
from .._model.explanation import Explanation
from .._model.thresholds import CONFIDENCE
from .._runtime.workers import reading_threads
from .._utils.checks import check_not_negative, check_positive
from .._utils.interrupts import interruptible
from .._utils.queries import check_names, check_share, column_names
from .base import BaseSVC, in_chunks, parameters
from .counts import label_counts
from .evaluation import scorer
from .holdout import HeldOut, Splits
from .listing import Listing, Upstream, listed
from .pipeline import Pipeline, steps_of
from .view import View

_FEWEST_TO_CALIBRATE = 50  # different rows: a fifth of them is the least that a calibration takes


class _Trial(NamedTuple):
    """How one point of the grid fared on one fold."""

    result: dict[str, Any]
    n_rows: int
    classes: np.ndarray
    outcomes: Any


@parameters
class ValidationSearch(View, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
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
        The share of the different rows, or of the groups, to hold out.
    refit : bool
        Fit the best values to all the rows, as `best_estimator_`.
    random_state : int, RandomState or None
        Chooses the rows that are held out.
    prior : sequence of float, optional
        The weights for `add_prior` to try after each `gamma`. They cost no further fit either.
    calibrate : bool
        Let `best_estimator_` give probabilities, learnt from the held-out rows. Where those are
        few, the best values are fitted again until every row has been held out.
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

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: Any = None,
        codes: Any = None,
    ) -> Self:
        """Search. `results_` then has a dict for each C, gamma and prior.

        Copies of a row stay on one side of the split, and so do the rows of each of the `groups`.
        With `validation`, a pair of rows and labels, those are used, and none of X is held out.
        The titles of the `codes` are in every fit, and in no score.
        """
        grid = self._checked_grid()
        svc, names, shape = svc_of(self.estimator), column_names(X), getattr(X, "shape", ())
        if earlier := earlier_steps(self.estimator):
            X, source = earlier.fit_transform(X, y), X
            codes = Upstream.of(codes, source, steps_of(earlier))
        listing, data = listed(codes, in_chunks(X, y, sample_weight))
        if validation is None:
            folds, others = self._folds(data, groups, listing)
        elif groups is None:
            rows = earlier.transform(validation[0]) if earlier else validation[0]
            check_names(None if earlier else names, rows)
            given = HeldOut(*in_chunks(rows, validation[1], None)[:2], None, data)
            folds, others = iter([given]), iter([])
        else:
            raise ValueError("With rows for validation none are held out, so groups have no use")
        trials = [self._trials(listing, *fold, *grid) for fold in enumerate(folds)]
        if not trials:
            raise ValueError("Every held-out row has a copy in another group, so none is new")
        self.results_ = [_pooled(each) for each in zip(*trials, strict=True)]
        scores = np.nan_to_num([result["score"] for result in self.results_], nan=-np.inf)
        best = self.results_[chosen := int(scores.argmax())]
        values, gammas, priors = [best["C"]], [best["gamma"]], [best["prior"]] if grid[2] else []
        of_best = [each[chosen] for each in trials]
        for fold in enumerate(others, len(trials)):
            of_best += self._trials(listing, *fold, values, gammas, priors)
        if len(self.results_) == 1:  # with nothing to compare it with, it may be of more rows
            self.results_ = [_pooled(of_best)]
        self.best_score_ = _pooled(of_best)["score"]
        self.best_params_ = {name: best[name] for name in ("C", "gamma", "prior") if name in best}
        width = math.prod(shape[1:]) if earlier else data[0].shape[1]
        self.__dict__.update(classes_=trials[0][0].classes, n_features_in_=width)
        self._keep_names(names)
        self.__dict__.pop("best_estimator_", None)
        if self.refit:
            del trials
            final = (
                _copy_of(svc, "refit", "the refit on all the rows")
                .set_params(C=best["C"])
                .fit(*listing.extended(*data))
            )
            del final._role
            final = edited_copy(final, best["gamma"], best.get("prior", 0), *data[1:])
            scheme = listing.scheme(final.classes_)
            fitted = replace(final._fitted, feature_names=None if earlier else names, scheme=scheme)
            if self.calibrate:
                outcomes = (each.outcomes for each in of_best)
                pooled = Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))
                fitted = fitted.with_calibration(pooled)
            self.best_estimator_ = final._adopt(fitted)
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

    def threshold_for_precision(self, precision: float, confidence: float = CONFIDENCE) -> float:
        """As `best_estimator_` does, if `calibrate`."""
        return self._best().threshold_for_precision(precision, confidence)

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "results_")

    def _fitted_html(self) -> str:
        facts = {"tried": f"{len(self.results_):,} setting{'s' * (len(self.results_) > 1)}"}
        facts["best"] = ", ".join(
            f"{name} = {value:g}" for name, value in self.best_params_.items()
        )
        name = self.scoring if isinstance(self.scoring, str) else "score"
        facts[f"held-out {name}"] = f"{self.best_score_:.4g}"
        best = self.best_estimator_._fitted_html() if hasattr(self, "best_estimator_") else ""
        return html.table(type(self).__name__, facts) + best

    def _best(self) -> BaseSVC | Pipeline:
        if not hasattr(self, "best_estimator_"):
            raise NotFittedError("This ValidationSearch has no model: fit it, with refit=True.")
        return self.best_estimator_

    def _folds(self, data: tuple[Any, ...], groups: Any, listing: Listing) -> list[Any]:
        svc = svc_of(self.estimator)
        # With a checkpoint, the same call must hold out the same rows.
        is_fixed = self.random_state is None and svc.checkpoint is not None
        seed = 0 if is_fixed else int(check_random_state(self.random_state).randint(2**31))
        splits = Splits(data, groups, seed, reading_threads(svc.memory_limit))
        if self.calibrate and not listing.titles and label_counts(*data[1:]).sums.max() < 2:
            raise ValueError(
                "Every class has only one row, so no held-out row could be of a known class, and "
                "there is nothing to calibrate on. Add rows, or give rows for validation."
            )
        if self.calibrate and splits.n_rows < _FEWEST_TO_CALIBRATE:
            raise ValueError(
                f"To train and calibrate takes at least {_FEWEST_TO_CALIBRATE} different rows, and "
                f"hundreds for bold probabilities, but there are {splits.n_rows}"
            )
        return splits.folds(self.validation_fraction, self.calibrate)

    def _trials(
        self, listing: Listing, number: int, held: HeldOut, values: list[float], *edits: list[float]
    ) -> list[_Trial]:
        score = self.scoring if callable(self.scoring) else scorer(self.scoring)
        svc, trials = (
            _copy_of(svc_of(self.estimator), f"fold-{number}", f"trial on fold {number + 1}"),
            [],
        )
        began = time.perf_counter()
        with interruptible(), closing(svc._path(values, *listing.extended(*held.training))) as fits:
            for model in fits:
                facts = {"n_iter": model.n_iter_, "seconds": time.perf_counter() - began}
                for edit, edited in _edits(model, *edits, held.training[1:]):
                    result = {"C": model.C} | edit | {"score": float(score(edited, *held[:2]))}
                    # Now, since a fit lasts only until the next one.
                    outcomes = edited._outcomes(*held[:3]) if self.calibrate else None
                    trials.append(_Trial(result | facts, held.X.shape[0], model.classes_, outcomes))
                    del edited  # before the next copy, or the next fit, is made
                began = time.perf_counter()
        return trials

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


def _copy_of(svc: BaseSVC, folder: str, role: str) -> BaseSVC:
    copy = clone(svc).set_params(checkpoint=svc.checkpoint and f"{svc.checkpoint}/{folder}")
    copy._role = role
    return copy


def _edits(model: BaseSVC, *grid: Any) -> Iterator[tuple[dict[str, float], BaseSVC]]:
    gammas, priors, (y, weights) = grid
    for gamma, prior in product(gammas, priors or [0.0]):
        edit = {"gamma": gamma} | ({"prior": prior} if priors else {})
        yield edit, edited_copy(model, gamma, prior, y, weights)


def _pooled(folds: Sequence[_Trial]) -> dict[str, Any]:
    """The mean score of all their rows, and the cost of all their fits."""
    scores, sizes = zip(*((each.result["score"], each.n_rows) for each in folds), strict=True)
    costs = {name: sum(each.result[name] for each in folds) for name in ("n_iter", "seconds")}
    score = float(np.average(scores, weights=sizes)) if len(folds) > 1 else scores[0]
    return folds[0].result | costs | {"score": score}
