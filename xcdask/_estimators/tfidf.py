"""TF-IDF weights and row scaling, a chunk of rows at a time."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.task_spec import TaskRef
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._display import html
from .._io.chunks import row_chunks
from .._io.csr import as_csr
from .._io.lazy import chunk_refs, lazy_rows, unique
from .._model.idf import IdfTable, weigh
from .._runtime.reductions import reduce_chunks
from .._runtime.workers import local_workers, reading_threads
from .._utils.checks import check_not_empty
from .._utils.queries import check_width
from .._utils.tally import Tally, lack_of_room
from .feature_names import check_names, column_names, keep_names
from .view import View, changed_parameters

_MOST_MADE_UP = 2**24  # names of columns: more would take gigabytes


@dataclass(kw_only=True, eq=False, repr=False)
class TfidfTransformer(  # type: ignore[call-arg]
    View, OneToOneFeatureMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None
):
    """scikit-learn's `TfidfTransformer`, out of core, in float32.

    Its memory follows the columns that are used, not the width of X.

    Parameters
    ----------
    norm : "l2", "l1" or None
        Scale each row to length 1 in this norm.
    use_idf : bool
        Multiply each column by 1 + ln(rows / rows that use it). If false, `fit` reads no rows.
    smooth_idf : bool
        Add 1 to both of those counts. If false, an unseen column has no IDF, and is dropped.
    sublinear_tf : bool
        First replace each count by 1 + ln(count).
    drop_unseen : bool
        With `use_idf`, drop the columns that `fit` never saw, before rows are scaled.
    memory_limit : int or str
        Limits how many chunks `fit` reads at once on local threads.
    """

    norm: str | None = "l2"
    use_idf: bool = True
    smooth_idf: bool = True
    sublinear_tf: bool = False
    drop_unseen: bool = False
    memory_limit: int | str = "auto"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Count the rows that use each column, in one pass on the Dask scheduler in force."""
        if self.norm not in ("l1", "l2", None):
            raise ValueError(f"norm must be 'l1', 'l2' or None, not {self.norm!r}")
        for name in ("use_idf", "smooth_idf", "sublinear_tf", "drop_unseen"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        rows = row_chunks(X, count_rows=False)
        check_not_empty(rows.shape)
        ones = IdfTable(np.empty(0, "i8"), np.empty(0), 1.0)
        self._table = self._learn_table(rows) if self.use_idf else ones
        self.n_features_in_ = rows.shape[1]
        keep_names(self, column_names(X))
        return self

    def transform(self, X: Any) -> Any:
        """The weighted rows: a lazy Dask array for Dask input, else a SciPy `csr_array`."""
        table, lazy = self._fitted_table(), dask.is_dask_collection(X)
        check_names(self, X)
        rows = row_chunks(X, count_rows=False) if lazy else as_csr(X)
        check_width(rows, self)
        if not lazy:
            return weigh(rows, table, self.sublinear_tf, self.norm)
        # One key for the table, so that a cluster gets it once and not with every chunk.
        shared = dask.delayed(table, name=unique("idf"), traverse=False)
        settings = TaskRef(shared.key), self.sublinear_tf, self.norm
        calls = [(weigh, chunk, *settings) for chunk in chunk_refs(rows)]
        return lazy_rows(unique("tfidf"), calls, rows.chunks[0], rows.shape[1], [rows, shared])

    @property
    def idf_(self) -> np.ndarray:
        """The IDF of every column, used or not. Built at each use, as wide as X."""
        return self._fitted_table().look_up(np.arange(self.n_features_in_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns, which are x0, x1 and so on if they have none."""
        check_is_fitted(self)
        unnamed = input_features is None and not hasattr(self, "feature_names_in_")
        if unnamed and self.n_features_in_ > _MOST_MADE_UP:  # scikit-learn asks, just to show them
            raise ValueError(f"{self.n_features_in_:,} columns are too many to make up names for")
        return super().get_feature_names_out(input_features)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_table")

    def _fitted_html(self) -> str:
        facts = {
            "parameters": changed_parameters(self) or "as by default",
            "columns": f"{self.n_features_in_:,}",
        }
        return html.table(type(self).__name__, facts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fitted_table(self) -> IdfTable:
        check_is_fitted(self)
        return self._table

    def _learn_table(self, rows: da.Array) -> IdfTable:
        concurrency = reading_threads(self.memory_limit)
        n_rows, used = reduce_chunks("count-columns", _count, _merge, [rows], concurrency)
        if n_rows == 0:
            raise ValueError("X has no rows")
        if excess := lack_of_room(used, local_workers(self.memory_limit).memory_limit):
            warnings.warn(excess, stacklevel=3)
        idf = 1 + np.log((n_rows + self.smooth_idf) / (used.sums[0] + self.smooth_idf))
        keeps_unseen = self.smooth_idf and not self.drop_unseen
        return IdfTable(used.keys, idf, float(1 + np.log(n_rows + 1)) if keeps_unseen else 0.0)


def _count(rows: sp.csr_array) -> tuple[int, Tally]:
    return rows.shape[0], Tally.of_columns(rows.indices)


def _merge(one: tuple[int, Tally], other: tuple[int, Tally]) -> tuple[int, Tally]:
    return one[0] + other[0], one[1].plus(other[1])
