"""Texts, and any numbers beside them, as rows of length 1."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from operator import getitem
from typing import Any, Literal, Self

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.task_spec import TaskRef
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from .._display import html
from .._io.frames import as_dask_array
from .._io.lazy import chunk_refs, delayed_chunks, lazy_array, lazy_rows, unique
from .._io.tables.given import as_cells, by_column, columns_of, is_frame
from .._io.tables.layout import N_BUCKETS, SAMPLE_ROWS, Layout, Lengths, Recipe
from .._io.tables.roles import Roles
from .._model.scaling import Scaling, Totals, scaled_rows, stacked
from .._runtime.reductions import each_chunk, reduce_chunks
from .._runtime.workers import local_workers, reading_threads
from .._utils.messages import Argument, Message
from .._utils.tally import lack_of_room
from .view import View, changed_parameters

_CHUNK_ROWS = 2**12  # of a table in memory, in a task
_LONGEST_NGRAM = 16


@dataclass(eq=False, repr=False)
class TextVectorizer(  # type: ignore[call-arg]
    View, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None
):
    """Texts in any script as hashed TF-IDF rows of length 1, out of core and in parallel.

    X is a list or a series of texts, or a DataFrame; pandas' and Dask's are both taken.

    Parameters
    ----------
    text : str or list of str, optional
        A DataFrame's columns of texts. By default, all that are not in `numbers`.
    numbers : str or list of str
        Its columns of numbers, or of vectors such as embeddings.
    word_pairs : "auto" or bool
        Take each pair of neighbouring words too. "auto" does so for a column of short texts: one
        whose first 1,000 have up to 30 words on average.
    char_ngrams : "auto", (int, int) or None
        The shortest and longest runs of characters to take from each word. "auto" takes 3 to 4
        for a column of short texts, and otherwise none.
    n_buckets : int
        How many columns a text's words are hashed into; and its n-grams into as many more.
    memory_limit : int or str
        Limits how many chunks are read at once on local threads.
    """

    text: str | Sequence[str] | None = None
    numbers: str | Sequence[str] = ()
    _: KW_ONLY
    word_pairs: bool | Literal["auto"] = "auto"
    char_ngrams: Lengths | Literal["auto"] = "auto"
    n_buckets: int = N_BUCKETS
    memory_limit: int | str = "auto"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Count the rows that use each term, in one pass on the Dask scheduler in force."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """As `fit` and then `transform`, but a Dask array comes with the sizes of its chunks."""
        cells, heights = self._fit(X)
        return self._rows(cells, heights) if dask.is_dask_collection(X) else self.transform(X)

    def transform(self, X: Any) -> Any:
        """The rows: a lazy Dask array for Dask input, else a SciPy `csr_array`."""
        check_is_fitted(self)
        cells = cells_of(X, self._layout.names)
        if isinstance(cells, da.Array):
            return self._rows(cells, cells.chunks[0])
        if len(cells) <= _CHUNK_ROWS:
            return scaled_rows(self._layout, self._scaling, cells)
        vectorize = partial(scaled_rows, self._layout, self._scaling)
        concurrency = reading_threads(self.memory_limit)
        return stacked(each_chunk("vectorize", vectorize, [cell_chunks(cells)], concurrency))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_scaling")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _fitted_html(self) -> str:
        facts = {"parameters": changed_parameters(self) or "as by default"}
        for name, pairs, lengths in self._layout.texts:
            ngrams = ", and runs of {} to {} characters".format(*lengths) if lengths else ""
            facts["texts" if name is None else f"column {name!r}"] = (
                f"words{', pairs' * pairs}{ngrams}"
            )
        return html.table(type(self).__name__, facts)

    def _check_parameters(self) -> None:
        check_scalar(self.n_buckets, "n_buckets", Integral, min_val=1, max_val=2**30)
        if self.word_pairs != "auto":
            check_scalar(self.word_pairs, "word_pairs", (bool, np.bool_))
        lengths: Any = self.char_ngrams
        match lengths:
            case "auto" | None:
                return
            case [Integral(), Integral()] if 1 <= lengths[0] <= lengths[1] <= _LONGEST_NGRAM:
                return
        cause = f" must be 'auto', None, or two lengths in order, from 1 to {_LONGEST_NGRAM}"
        raise ValueError(Message(Argument("char_ngrams"), f"{cause}: {self.char_ngrams!r}"))

    def _fit(self, X: Any) -> tuple[da.Array, list[int]]:
        """Returns the cells, and the number of rows in each of their chunks."""
        self._check_parameters()
        numbers = _listed(self.numbers)
        if self.text is not None:
            text = _listed(self.text)
        elif is_frame(X):
            text = [name for name in map(str, X.columns) if name not in numbers]
        else:
            text = [X.name if isinstance(getattr(X, "name", None), str) else None]
        if not text + numbers:
            raise ValueError("text and numbers name no column")
        recipe = Recipe(text, numbers, self.word_pairs, self.char_ngrams, self.n_buckets)
        cells = cell_chunks(cells_of(X, recipe.names))
        layout = recipe.layout(_sample(cells))
        totals = self._count(partial(_count_cells, layout), cells)
        self._keep(layout, Scaling.of(layout, totals), Roles())
        return cells, totals.heights

    def _fit_raw(self, layout: Layout, rows: da.Array, roles: Roles) -> Self:
        """Fit to the raw rows of a table that has been read into a store."""
        totals = self._count(partial(Totals.of, layout), rows)
        return self._keep(layout, Scaling.of(layout, totals), roles)

    def _transform_raw(self, rows: da.Array) -> da.Array:
        return self._mapped(_scaled, rows, rows.chunks[0])

    def _keep(self, layout: Layout, scaling: Scaling, roles: Roles) -> Self:
        self._layout, self._scaling, self._roles = layout, scaling, roles
        return self

    def _count(self, count: Any, chunks: da.Array) -> Totals:
        concurrency = reading_threads(self.memory_limit)
        totals = reduce_chunks("count-terms", count, Totals.plus, [chunks], concurrency)
        if not sum(totals.heights):
            raise ValueError("X has no rows")
        if excess := lack_of_room(totals.uses, local_workers(self.memory_limit).memory_limit):
            warnings.warn(excess, stacklevel=4)
        return totals

    def _rows(self, cells: da.Array, heights: Sequence[float]) -> da.Array:
        return self._mapped(scaled_rows, cells, heights)

    def _mapped(self, function: Any, chunks: da.Array, heights: Sequence[float]) -> da.Array:
        # One key for the scaling, so that a cluster gets it once and not with every chunk.
        shared = dask.delayed(self._scaling, name=unique("scaling"), traverse=False)
        task = partial(function, self._layout)
        calls = [(task, TaskRef(shared.key), chunk) for chunk in chunk_refs(chunks)]
        return lazy_rows(unique("vectorize"), calls, heights, self._layout.width, [chunks, shared])


def _listed(names: str | Sequence[str]) -> list[Any]:
    return [names] if isinstance(names, str) else [*map(str, names)]


def cells_of(X: Any, names: Sequence[Any]) -> Any:
    """As a NumPy or Dask array of objects, (rows,) or (rows, columns)."""
    columns = columns_of(X, names)
    return as_dask_array(columns) if dask.is_dask_collection(columns) else as_cells(columns)


def cell_chunks(cells: Any) -> da.Array:
    """As a Dask array, whether they were one or not."""
    if isinstance(cells, da.Array):
        return cells
    pieces = np.split(cells, range(_CHUNK_ROWS, len(cells), _CHUNK_ROWS))
    calls, meta = [(np.asarray, piece) for piece in pieces], np.empty((0,) * cells.ndim, object)
    return lazy_array(unique("cells"), calls, map(len, pieces), meta, widths=cells.shape[1:])


def _sample(cells: da.Array) -> list[list[Any]]:
    first: list[np.ndarray] = []
    for chunk in delayed_chunks(cells):
        first.append(dask.delayed(getitem)(chunk, slice(SAMPLE_ROWS)).compute())
        if sum(map(len, first)) >= SAMPLE_ROWS:
            break
    return by_column(np.concatenate(first))


def _count_cells(layout: Layout, cells: np.ndarray) -> Totals:
    batches = layout.batches(by_column(cells))
    totals = Totals.of(layout, next(batches))
    for rows in batches:
        totals = totals.plus(Totals.of(layout, rows))
    return totals._replace(heights=[len(cells)])


def _scaled(layout: Layout, scaling: Scaling, rows: sp.csr_array) -> sp.csr_array:
    return scaling.apply(layout, rows)
