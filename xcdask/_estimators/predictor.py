"""What every fitted estimator can do: predict, from memory or lazily from Dask."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from operator import add, itemgetter
from typing import Any, ClassVar, Self

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.task_spec import TaskRef
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from .._io.chunks import aligned, as_array, as_csr, cut_finer, fixed_width, row_chunks
from .._io.lazy import chunk_refs, lazy_array, mapped, unique
from .._io.targets import aligned_labels
from .._model.linear import Model
from .._model.sets import predicted_sets
from .._runtime.cluster import cancellable
from .._runtime.keeping import keep_for_cluster
from .._runtime.reductions import reduce_chunks
from .._runtime.workers import at_most, current_client, total_threads
from .._utils.checks import check_gamma, check_not_negative, check_width
from .._utils.interrupts import interruptible
from .._utils.label_sets import LabelSets, hits
from .._utils.labels import coded
from .feature_names import check_names
from .sets import TrainedSets

_RESULT_BYTES = 2**23  # rows are cut finer where a chunk's result would be larger than this
_LEAST_SCORES, _MOST_SCORES = 2**22, 2**28  # in a task: to repay it, and to end within a second
_FEW_CLASSES = 16  # whose scores fit in memory for any chunk, so that its rows need no counting
_FEW_ROWS = 256  # these are quicker to score than to hand to Dask


class Predictor(ClassifierMixin, BaseEstimator):
    """A linear classifier whose weights are a `Model`."""

    _model: Model
    _fitted_with: dict[str, Any]  # the parameters to save, whatever has been set since
    _sets: TrainedSets | None = None  # if it was fitted to label sets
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

    def predict_top_k(self, X: Any, k: int = 5) -> tuple[Any, Any]:
        """The `k` best classes of each row, best first, and their scores: two (rows, k) arrays.

        The search is exact, and never holds all of rows × classes. With fewer than `k` classes,
        it returns them all.
        """
        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"k must be a positive integer, not {k!r}")
        labels, scores = self._top_k(X, int(k))
        return labels, scores

    def decision_function(self, X: Any) -> Any:
        """The score of every class, (rows, classes). Lazy for Dask input.

        With two classes and one label a row it is the second score less the first, (rows,).
        """
        n_classes = len(self._fitted_model().classes)
        count_rows = n_classes > _FEW_CLASSES  # only a chunk of known size can be cut finer
        (scores,) = self._apply("scores", _all_scores, X, n_classes, "f4", count_rows=count_rows)
        return _by_chunk(_difference, scores) if n_classes == 2 and not self._sets else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of rows whose best class is their label, or one of them."""
        check_names(self, X)
        best = as_array(self._top_k(row_chunks(X), 1)[0])
        arrays = [best, aligned_labels(y, best)]
        if sample_weight is not None:
            arrays.append(aligned(sample_weight, best, "sample_weight"))
        right, total = reduce_chunks("score", _weigh_hits, add, arrays, self._model.concurrency)
        return float(right / total)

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
        check_gamma(gamma)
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
        for cached in ("coef_", "intercept_"):
            self.__dict__.pop(cached, None)
        self._model, self.classes_, self.n_features_in_ = model, model.classes, n_features

    def _edited(self, model: Model) -> Self:
        """A copy with other weights, of which the certificate's upper bound says nothing."""
        edited = object.__new__(type(self))  # `copy` would go through a pickle's state
        edited.__dict__.update(self.__dict__, primal_objective_=None, duality_gap_=None, _warm=None)
        edited._set_model(model, self.n_features_in_)
        return edited

    def _fitted_model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._model

    def _predict_lists(self, X: Any) -> Any:
        choose = partial(predicted_sets, share=self._set_share)
        return _by_chunk(_first_column, self._apply("sets", choose, X, 1, object)[0])

    def _top_k(self, X: Any, k: int) -> Any:
        classes = self._fitted_model().classes
        k = min(k, len(classes))
        return self._apply("top-k", partial(Model.top_k, k=k), X, k, classes.dtype, "f4")

    def _apply(
        self,
        name: str,
        function: Callable[..., Any],
        X: Any,
        width: int,
        *dtypes: Any,
        count_rows: bool = False,
    ) -> Any:
        """The (rows, width) arrays that `function(model, rows)` gives, for all of X."""
        check_names(self, X)
        lazy = dask.is_dask_collection(X)
        if not lazy and 0 < getattr(X, "shape", (0,))[0] <= _FEW_ROWS:
            few = self._checked(as_csr(X))
            return function(self._model.for_few_rows(), few)
        rows = self._checked(row_chunks(X, count_rows=count_rows))
        row_bytes = width * sum(np.dtype(dtype).itemsize for dtype in dtypes)
        rows = cut_finer(rows, self._rows_a_task(rows.shape[0], row_bytes))
        # One key for the model, so that a cluster gets it once and not with every chunk.
        model = dask.delayed(self._model, name=unique("model"), traverse=False)
        if lazy:
            keep_for_cluster(self._model.owner, self._model, model.key)
        if self._model.keeps_panels and not current_client():  # a worker builds its own
            prepare = dask.delayed(Model.prepare, name=unique("panels"))
            prepared = [prepare(model, number) for number in range(len(self._model.blocks))]
            model = dask.delayed(_first)(model, *prepared)
        task = partial(cancellable, _compactly, function)
        calls = [(task, TaskRef(model.key), chunk) for chunk in chunk_refs(rows)]
        results = lazy_array(unique(name), calls, rows.chunks[0], np.empty(0), [model, rows])
        arrays = [_result(results, i, np.dtype(dtype), width) for i, dtype in enumerate(dtypes)]
        if lazy:
            return arrays
        with interruptible():
            return dask.compute(*arrays, **self._threads())

    def _rows_a_task(self, n_rows: float, row_bytes: int) -> int:
        most = max(_RESULT_BYTES // row_bytes, 1)
        if not self._model.keeps_panels or math.isnan(n_rows):  # each task would build them anew
            return most
        n_classes = len(self._model.classes)
        shared = max(math.ceil(n_rows / total_threads()), _LEAST_SCORES // n_classes)
        return min(most, max(min(shared, _MOST_SCORES // n_classes), _FEW_ROWS))

    def _threads(self) -> dict[str, int]:
        return at_most(self._model.concurrency)

    def _checked(self, X: Any) -> Any:
        check_width(X, self)
        return X


def _first(value: Any, *after: Any) -> Any:
    return value


def _compactly(function: Callable[..., Any], model: Model, rows: sp.csr_array) -> list[np.ndarray]:
    """Results may have to wait for their readers, so text in them is kept as shared objects."""
    return [coded(a).compact() if a.dtype.kind == "U" else a for a in function(model, rows)]


def _result(results: da.Array, number: int, dtype: np.dtype, width: int) -> da.Array:
    meta = np.empty((0, 0), object if dtype.kind == "U" else dtype)
    array = mapped("getitem", itemgetter(number), results, meta, [width])
    return fixed_width(array, dtype) if dtype.kind == "U" else array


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
