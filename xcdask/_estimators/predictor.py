"""What every fitted estimator can do: predict, from memory or lazily from Dask."""

from collections.abc import Callable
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
from .._io.csr import as_csr
from .._io.lazy import delayed_chunks, mapped
from .._io.targets import aligned_labels, as_labels
from .._model.calibration import DEPTH, NOT_CALIBRATED, Calibration
from .._model.explanation import Explanation, leads
from .._model.linear import Model
from .._model.prior import with_prior
from .._model.sets import predicted_sets
from .._runtime.reductions import reduce_chunks
from .._runtime.workers import at_most
from .._utils.checks import check_not_negative, check_share
from .._utils.interrupts import interruptible
from .._utils.label_sets import LabelSets, hits
from .._utils.queries import check_k, check_width
from .chunkwise import FEW_ROWS, in_tasks, lazy_tables
from .counts import rows_by_class
from .feature_names import check_names
from .outcomes import sample_outcomes
from .sets import TrainedSets

_FEW_CLASSES = 16  # whose scores fit in memory for any chunk, so that its rows need no counting


class Predictor(ClassifierMixin, BaseEstimator):
    """A linear classifier whose weights are a `Model`."""

    _model: Model
    _fitted_with: dict[str, Any]  # the parameters to save, whatever has been set since
    _sets: TrainedSets | None = None  # if it was fitted to label sets
    _calibration: Calibration | None = None
    _set_share: ClassVar[float] = 0.0  # a set's classes score over this share of the best score
    n_features_in_: int

    @cached_property
    def coef_(self) -> sp.csr_array:
        """The weights, classes by columns. Built on first use, in memory, whatever the limit."""
        return self._fitted_model().coefficients(self.n_features_in_)

    @cached_property
    def intercept_(self) -> np.ndarray:
        """The intercept of each class: zeros unless `fit_intercept`."""
        return self._fitted_model().intercepts()

    def predict(self, X: Any) -> Any:
        """The best class of each row: a lazy Dask array for Dask input, else a NumPy array.

        After a fit to label sets it gives sets, as tuples or as a sparse matrix, as y did.
        """
        if not self._sets:
            return _by_chunk(_first_column, self.predict_top_k(X, k=1)[0])
        lists = self._predict_lists(X)
        return lists if self._sets.form == "lists" else _as_matrix(lists, len(self.classes_))

    def predict_top_k(self, X: Any, k: int = 5, *, probabilities: bool = False) -> tuple[Any, Any]:
        """The `k` best classes of each row, best first, and their scores: two (rows, k) arrays.

        The search is exact, and never holds all of rows × classes. With fewer than `k` classes,
        it returns them all. A calibrated model can give `probabilities` in place of the scores.
        """
        check_k(k)
        labels, *_, values = self._top_k(X, int(k), probabilities)
        return labels, values

    @available_if(lambda self: self._calibration is not None)
    def predict_proba(self, X: Any) -> Any:
        """The probability of every class, (rows, classes). Only a calibrated model has this."""
        return self._table("probabilities", self._calibrated().table, X)

    def decision_function(self, X: Any) -> Any:
        """The score of every class, (rows, classes). Lazy for Dask input.

        With two classes and one label a row it is the second score less the first, (rows,).
        """
        scores = self._table("scores", _all_scores, X)
        is_binary = len(self.classes_) == 2 and not self._sets
        return _by_chunk(_difference, scores) if is_binary else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of rows whose best class is their label, or one of them."""
        check_names(self, X)
        best = as_array(self._top_k(row_chunks(X), 1)[0])
        arrays = [best, aligned_labels(y, best)]
        if sample_weight is not None:
            arrays.append(aligned(sample_weight, best, "sample_weight"))
        right, total = reduce_chunks("score", _weigh_hits, add, arrays, self._model.concurrency)
        return float(right / total)

    def calibrate(self, X: Any, y: Any) -> Self:
        """A copy that gives probabilities, learnt from rows that the model was not trained on."""
        check_names(self, X)
        labels, scores = self._top_k(row_chunks(X), DEPTH)
        outcomes = sample_outcomes(labels, scores, y, self._model.concurrency)
        return self._copy(_calibration=Calibration.fitted(*outcomes, one_label=not self._sets))

    def explain(self, X: Any) -> list[Explanation]:
        """For each row: its `label`, the `runner_up`, the `margin` between them, and its `parts`.

        The parts are a dict by column, greatest first, and add up to the margin.
        """
        check_names(self, X)
        model, names = self._fitted_model(), getattr(self, "feature_names_in_", None)
        return [
            lead.named(
                (lead.columns if names is None else names[lead.columns]).tolist(), lead.parts
            )
            for chunk in delayed_chunks(self._checked(row_chunks(X, count_rows=False)))
            for lead in leads(model, chunk.compute())
        ]

    def add_prior(self, y: Any, weight: float = 0.02) -> Self:
        """A copy whose intercepts gain `weight` × the log of each class's count in the labels y.

        Common classes then win the close calls, and a row with nothing known gets the commonest.
        """
        check_not_negative(weight, "weight")
        model = self._fitted_model()
        class_rows = rows_by_class(as_labels(y), model.classes)
        return self._edited(with_prior(model, class_rows, float(weight)))

    def prune(self, threshold: float) -> Self:
        """A copy without the weights that are smaller in size than `threshold`.

        Where the classes share a vector, it is a weight's difference from it that counts.
        """
        check_not_negative(threshold, "threshold")
        return self._edited(self._fitted_model().pruned(float(threshold)))

    def normalize(self, gamma: float = 1.0) -> Self:
        """A copy with each class's weights w_c divided by ‖w_c‖ ** `gamma`.

        Classes with few rows have short weights, so this predicts them more often.
        """
        check_share(gamma, "gamma")
        model = self._fitted_model()
        norms = model.class_norms()
        scale = model.scale / np.where(norms > 0, norms, 1) ** float(gamma)
        return self._edited(replace(model, scale=scale))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is whole: it holds the weights, wherever they were."""
        state = {k: v for k, v in super().__getstate__().items() if k not in ("coef_", "_warm")}
        return state | ({"_model": self._model.in_memory()} if "_model" in state else {})

    def _set_model(self, model: Model, n_features: int) -> None:
        for derived in ("coef_", "intercept_", "_calibration"):
            self.__dict__.pop(derived, None)
        self._model, self.classes_, self.n_features_in_ = model, model.classes, n_features

    def _copy(self, **changes: Any) -> Self:
        copy = object.__new__(type(self))  # `copy.copy` would go through a pickle's state
        copy.__dict__.update(self.__dict__, _warm=None, **changes)
        return copy

    def _edited(self, model: Model) -> Self:
        """A copy with other weights, for which neither the gap nor a calibration holds."""
        edited = self._copy(primal_objective_=None, duality_gap_=None)
        edited._set_model(model, self.n_features_in_)
        return edited

    def _calibrated(self) -> Calibration:
        self._fitted_model()
        if self._calibration is None:
            raise ValueError(NOT_CALIBRATED)
        return self._calibration

    def _fitted_model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._model

    def _predict_lists(self, X: Any) -> Any:
        choose = partial(predicted_sets, share=self._set_share)
        return _by_chunk(_first_column, self._apply("sets", choose, X, 1, object)[0])

    def _top_k(self, X: Any, k: int, probabilities: bool = False) -> Any:
        """Labels and scores, and then the probabilities if they are asked for."""
        classes = self._fitted_model().classes
        k = min(k, len(classes))
        if not probabilities:
            return self._apply("top-k", partial(Model.top_k, k=k), X, k, classes.dtype, "f4")
        best = partial(self._calibrated().top_k, k=k)
        return self._apply("top-k", best, X, k, classes.dtype, "f4", "f4", works_on=DEPTH)

    def _table(self, name: str, function: Callable[..., Any], X: Any) -> Any:
        n_classes = len(self._fitted_model().classes)
        count_rows = n_classes > _FEW_CLASSES  # only a chunk of known size can be cut finer
        return self._apply(name, function, X, n_classes, "f4", count_rows=count_rows)[0]

    def _apply(
        self,
        name: str,
        function: Callable[..., Any],
        X: Any,
        width: int,
        *dtypes: Any,
        count_rows: bool = False,
        works_on: int = 0,
    ) -> Any:
        """The (rows, width) arrays that `function(model, rows)` gives, for all of X.

        On the way there it may hold arrays as wide as `works_on`.
        """
        check_names(self, X)
        lazy = dask.is_dask_collection(X)
        if not lazy and 0 < getattr(X, "shape", (0,))[0] <= FEW_ROWS:
            return function(self._model.for_few_rows(), self._checked(as_csr(X)))
        rows = self._checked(row_chunks(X, count_rows=count_rows))
        rows = in_tasks(self._model, rows, max(width, works_on), dtypes)
        arrays = lazy_tables(name, function, self._model, rows, width, dtypes, lazy)
        if lazy:
            return arrays
        with interruptible():
            return dask.compute(*arrays, **self._threads())

    def _threads(self) -> dict[str, int]:
        return at_most(self._model.concurrency)

    def _checked(self, X: Any) -> Any:
        check_width(X, self)
        return X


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
