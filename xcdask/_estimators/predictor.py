"""What every fitted estimator can do: predict, from memory or lazily from Dask."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from operator import add
from typing import Any, ClassVar, Self

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._io.chunks import aligned, as_array, row_chunks
from .._io.frames import check_in_order
from .._io.lazy import delayed_chunks, mapped
from .._io.targets import aligned_labels, as_labels
from .._migrations import pickles
from .._model.calibration import DEPTH, Outcomes
from .._model.explanation import Explanation, leads
from .._model.fitted import FittedModel, Scoring
from .._model.linear import Model
from .._model.prior import with_prior
from .._model.thresholds import CONFIDENCE
from .._runtime.reductions import reduce_chunks
from .._runtime.workers import at_most
from .._utils.checks import check_not_negative
from .._utils.interrupts import interruptible
from .._utils.label_sets import LabelSets, hits
from .._utils.queries import check_count, check_names, check_share, check_width
from .chunkwise import are_few, in_tasks, lazy_tables
from .counts import rows_by_class
from .outcomes import sample_outcomes
from .view import View

_DERIVED = ("coef_", "intercept_")
_FEW_CLASSES = 16  # whose scores fit in memory for any chunk, so that its rows need no counting


class Predictor(View, ClassifierMixin, BaseEstimator):
    """A linear classifier that holds a `FittedModel`, and shows it as scikit-learn's attributes."""

    _fitted: FittedModel
    _set_share: ClassVar[float] = 0.0  # a set's classes score over this share of the best score
    n_features_in_: int
    classes_: np.ndarray

    @cached_property
    def coef_(self) -> sp.csr_array:
        """The weights, classes by columns. Built on first use, in memory, whatever the limit."""
        return self._fitted_model().weights.coefficients(self.n_features_in_)

    @cached_property
    def intercept_(self) -> np.ndarray:
        """The intercept of each class: zeros unless `fit_intercept`."""
        return self._fitted_model().weights.intercepts()

    def predict(self, X: Any) -> Any:
        """The best class of each row: a lazy Dask array for Dask input, else a NumPy array.

        After a fit to label sets it gives sets, as tuples or as a sparse matrix, as y did.
        """
        check_in_order(X)
        return self._predict(X)

    def predict_top_k(self, X: Any, k: int = 5, *, probabilities: bool = False) -> tuple[Any, Any]:
        """The `k` best classes of each row, best first, and their scores: two (rows, k) arrays.

        The search is exact, and never holds all of rows × classes. With fewer than `k` classes,
        it returns them all. A calibrated model can give `probabilities` in place of the scores.
        """
        check_count(k, "k")
        check_in_order(X)
        labels, *_, values = self._top_k(X, int(k), probabilities)
        return labels, values

    @available_if(lambda self: self._fitted.calibration is not None)
    def predict_proba(self, X: Any) -> Any:
        """The probability of every class, (rows, classes). Only a calibrated model has this."""
        return self._table("probabilities", self._fitted.calibrated().table, X)

    def decision_function(self, X: Any) -> Any:
        """The score of every class, (rows, classes). Lazy for Dask input.

        With two classes and one label a row it is the second score less the first, (rows,).
        """
        scores = self._table("scores", _all_scores, X)
        is_binary = len(self.classes_) == 2 and not self._fitted.sets
        return _by_chunk(_difference, scores) if is_binary else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of rows whose best class is their label, or one of them."""
        return self._accuracy(self._top_k(self._in_chunks(X), 1)[0], y, sample_weight)

    def calibrate(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """A copy that gives probabilities, learnt from rows that the model was not trained on.

        Copies of a row count once. Rows of one of the `groups` are not taken to be independent.
        """
        return self._copy(self._fitted_model().with_calibration(self._outcomes(X, y, groups)))

    def threshold_for_precision(self, precision: float, confidence: float = CONFIDENCE) -> float:
        """The least probability at which answers keep this precision on new rows.

        It is tested on the rows of the calibration, and holds with this `confidence`. If they
        support none, it warns, says how many would, and returns infinity.
        """
        return self._fitted_model().threshold(precision, confidence).or_warning()

    def explain(self, X: Any) -> list[Explanation]:
        """For each row: its `label`, the `runner_up`, the `margin` between them, and its `parts`.

        The parts are a dict by column, greatest first, and add up to the margin.
        """
        return [*self._explanations(X)]

    def add_prior(self, y: Any, weight: float = 0.02, *, sample_weight: Any = None) -> Self:
        """A copy whose intercepts gain `weight` × the log of each class's count in the labels y.

        Common classes then win the close calls, and a row with nothing known gets the commonest.
        Rows whose `sample_weight` is zero are not counted.
        """
        check_not_negative(weight, "weight")
        model, y = self._fitted_model().weights, as_labels(y)
        class_rows = rows_by_class(y, model.classes, sample_weight)
        return self._edited(with_prior(model, class_rows, float(weight)))

    def prune(self, threshold: float) -> Self:
        """A copy without the weights that are smaller in size than `threshold`.

        Where the classes share a vector, it is a weight's difference from it that counts.
        """
        check_not_negative(threshold, "threshold")
        return self._edited(self._fitted_model().weights.pruned(float(threshold)))

    def normalize(self, gamma: float = 1.0) -> Self:
        """A copy with each class's weights w_c divided by ‖w_c‖ ** `gamma`.

        Classes with few rows have short weights, so this predicts them more often.
        """
        check_share(gamma, "gamma")
        model = self._fitted_model().weights
        norms = model.class_norms()
        scale = model.scale / np.where(norms > 0, norms, 1) ** float(gamma)
        return self._edited(replace(model, scale=scale))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is whole: it holds the weights, wherever they were."""
        return {k: v for k, v in super().__getstate__().items() if k not in (*_DERIVED, "_warm")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickles.svm(self, state)
        super().__setstate__(state)
        if "_fitted" in state:
            self._adopt(self._fitted)

    @classmethod
    def _public_name(cls) -> str:
        """That of the class of ours that it is, or comes from."""
        return next(kind for kind in cls.__mro__ if kind.__module__.startswith("xcdask.")).__name__

    @property
    def _concurrency(self) -> int:
        return self._fitted.weights.concurrency

    def _adopt(self, fitted: FittedModel) -> Self:
        for derived in _DERIVED:
            self.__dict__.pop(derived, None)
        self.__dict__.update(fitted.results, classes_=fitted.weights.classes)
        self._fitted, self.n_features_in_ = fitted, fitted.n_features
        self._keep_names(fitted.feature_names)
        return self

    def _copy(self, fitted: FittedModel) -> Self:
        copy = object.__new__(type(self))  # `copy.copy` would go through a pickle's state
        copy.__dict__.update(vars(self), _warm=None)
        return copy._adopt(fitted)

    def _edited(self, weights: Model) -> Self:
        return self._copy(self._fitted.edited(weights))

    def _fitted_model(self) -> FittedModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._fitted

    def _in_chunks(self, X: Any, count_rows: bool = True) -> da.Array:
        """Checked, and by default at known sizes, so that results are lazy and small."""
        check_names(self._fitted_model().feature_names, X)
        rows = row_chunks(X, count_rows=count_rows)
        check_width(rows, self.n_features_in_, type(self).__name__)
        return rows

    def _accuracy(self, best: Any, y: Any, sample_weight: Any) -> float:
        arrays = [best := as_array(best), aligned_labels(y, best)]
        if sample_weight is not None:
            arrays.append(aligned(sample_weight, best, "sample_weight"))
        right, total = reduce_chunks("score", _weigh_hits, add, arrays, self._concurrency)
        return float(right / total)

    def _outcomes(self, X: Any, y: Any, groups: Any) -> Outcomes:
        labels, scores = self._top_k(rows := self._in_chunks(X), DEPTH)
        return sample_outcomes(rows, labels, scores, y, groups, self._concurrency)

    def _explanations(self, X: Any) -> Iterator[Explanation]:
        names = self._fitted_model().feature_names
        for chunk in delayed_chunks(self._in_chunks(X, count_rows=False)):
            for lead in leads(self._fitted.weights, chunk.compute()):
                columns = lead.columns if names is None else names[lead.columns]
                yield lead.named(columns.tolist(), lead.parts)

    def _predict(self, X: Any) -> Any:
        answers, sets = self._answers(X), self._fitted.sets
        return (
            _as_matrix(answers, len(self.classes_)) if sets and sets.form == "matrix" else answers
        )

    def _answers(self, X: Any) -> Any:
        """Each row's best class, or its set as a tuple."""
        if not (fitted := self._fitted_model()).sets:
            return _by_chunk(_first_column, self._top_k(X, 1)[0])
        return _by_chunk(_first_column, self._apply("sets", fitted.answering(), X, 1, object)[0])

    def _top_k(self, X: Any, k: int, probabilities: bool = False) -> Any:
        """Labels and scores, and then the probabilities if they are asked for."""
        best, k = self._fitted_model().ranking(k, probabilities), min(k, len(self.classes_))
        dtypes = self.classes_.dtype, *["f4"] * (1 + probabilities)
        return self._apply("top-k", best, X, k, *dtypes, works_on=DEPTH * probabilities)

    def _table(self, name: str, function: Scoring, X: Any) -> Any:
        check_in_order(X)
        n_classes = len(self._fitted_model().weights.classes)
        count_rows = n_classes > _FEW_CLASSES  # only a chunk of known size can be cut finer
        return self._apply(name, function, X, n_classes, "f4", count_rows=count_rows)[0]

    def _apply(
        self,
        name: str,
        function: Scoring,
        X: Any,
        width: int,
        *dtypes: Any,
        count_rows: bool = False,
        works_on: int = 0,
    ) -> Any:
        """The (rows, width) arrays that `function(weights, rows)` gives, for all of X.

        On the way there it may hold arrays as wide as `works_on`.
        """
        lazy, weights = dask.is_dask_collection(X), self._fitted.weights
        if are_few(X):
            return function(weights.for_few_rows(), self._fitted.rows(X))
        rows = in_tasks(weights, self._in_chunks(X, count_rows), max(width, works_on), dtypes)
        arrays = lazy_tables(name, function, weights, rows, width, dtypes, lazy)
        if lazy:
            return arrays
        with interruptible():
            return dask.compute(*arrays, **at_most(weights.concurrency))


def _by_chunk(function: Callable[[np.ndarray], np.ndarray], table: Any) -> Any:
    """One value for each row of a table, which is lazy if that is."""
    if isinstance(table, np.ndarray):
        return function(table)
    return mapped("getitem", function, table, np.empty(0, table.dtype))


def _as_matrix(lists: Any, width: int) -> Any:
    if isinstance(lists, da.Array):
        convert = partial(_as_matrix, width=width)
        return mapped("indicator", convert, lists, sp.csr_array((0, 0), dtype="f4"), [width])
    sets = LabelSets.of(lists)
    return sets.matrix(sets.names, width)


def _first_column(labels: np.ndarray) -> np.ndarray:
    return labels[:, 0]


def _difference(scores: np.ndarray) -> np.ndarray:
    return scores[:, 1] - scores[:, 0]


def _weigh_hits(best: np.ndarray, y: Any, weights: np.ndarray | None = None) -> np.ndarray:
    weights = np.ones(len(best)) if weights is None else weights.astype("f8")
    return np.array([weights[hits(LabelSets.of(y), LabelSets.of(best[:, 0]))].sum(), weights.sum()])


def _all_scores(model: Model, X: sp.csr_array) -> tuple[np.ndarray]:
    return (model.scores(X),)
