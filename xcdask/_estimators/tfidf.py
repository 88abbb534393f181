"""TF-IDF weights and row scaling, a chunk of rows at a time."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import check_scalar

from .._display import html
from .._io.chunks import row_chunks
from .._model.features import Tfidf
from .._model.idf import IdfTable
from .._runtime.reductions import reduce_chunks
from .._runtime.workers import local_workers, reading_threads
from .._utils.checks import check_not_empty
from .._utils.queries import check_names, check_width, column_names
from .._utils.tally import Tally, check_room
from .transformer import Transformer
from .view import changed_parameters

_MOST_MADE_UP = 2**24  # names of columns: more would take gigabytes


@dataclass(kw_only=True, eq=False, repr=False)
class TfidfTransformer(  # type: ignore[call-arg]
    OneToOneFeatureMixin, Transformer, auto_wrap_output_keys=None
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
        table = self._learn_table(rows) if self.use_idf else ones
        return self._adopt(Tfidf(self._saved_parameters(), table, rows.shape[1], column_names(X)))

    def transform(self, X: Any) -> Any:
        """The weighted rows: a lazy Dask array for Dask input, else a SciPy `csr_array`."""
        features = self._learnt()
        if not dask.is_dask_collection(X):
            return features.rows(X)
        check_names(features.feature_names, X)
        check_width(rows := row_chunks(X, count_rows=False), features.width, "TfidfTransformer")
        return self._lazy("tfidf", Tfidf.rows, rows)

    @property
    def idf_(self) -> np.ndarray:
        """The IDF of every column, used or not. Built at each use, as wide as X."""
        return self._learnt().idf.look_up(np.arange(self.n_features_in_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns, which are x0, x1 and so on if they have none."""
        self._learnt()
        unnamed = input_features is None and not hasattr(self, "feature_names_in_")
        if unnamed and self.n_features_in_ > _MOST_MADE_UP:  # scikit-learn asks, just to show them
            raise ValueError(f"{self.n_features_in_:,} columns are too many to make up names for")
        return super().get_feature_names_out(input_features)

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

    def _adopt(self, features: Tfidf) -> Self:
        self.n_features_in_ = features.width
        self._keep_names(features.feature_names)
        return super()._adopt(features)

    def _learn_table(self, rows: da.Array) -> IdfTable:
        concurrency = reading_threads(self.memory_limit)
        merge = partial(_merge, local_workers(self.memory_limit).memory_limit)
        n_rows, used = reduce_chunks("count-columns", _count, merge, [rows], concurrency)
        if n_rows == 0:
            raise ValueError("X has no rows")
        idf = 1 + np.log((n_rows + self.smooth_idf) / (used.sums[0] + self.smooth_idf))
        keeps_unseen = self.smooth_idf and not self.drop_unseen
        return IdfTable(used.keys, idf, float(1 + np.log(n_rows + 1)) if keeps_unseen else 0.0)


def _count(rows: sp.csr_array) -> tuple[int, Tally]:
    return rows.shape[0], Tally.of_columns(rows.indices)


def _merge(memory_limit: int, one: tuple[int, Tally], other: tuple[int, Tally]) -> Any:
    check_room(used := one[1].plus(other[1]), memory_limit)
    return one[0] + other[0], used
