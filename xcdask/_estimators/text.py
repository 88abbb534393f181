"""Texts, and any numbers beside them, as rows of length 1."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial, reduce
from typing import Any, Literal, Self

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from .._display import html
from .._io.chunks import aligned, as_array
from .._io.frames import as_dask_array
from .._io.lazy import delayed_chunks, lazy_array, mapped, unique
from .._io.tables.encoder import Encoder
from .._io.tables.given import as_cells, by_column, columns_of, is_frame
from .._io.tables.layout import N_BUCKETS, Encode, Layout, Lengths, Recipe, Survey
from .._io.tables.roles import Roles
from .._io.tables.table import Table
from .._io.targets import as_labels
from .._model.explanation import Explanation
from .._model.features import Text
from .._model.linear import Model
from .._model.remembered import text_keys
from .._model.scaling import Scaling, Totals
from .._runtime.reductions import each_chunk, reduce_chunks
from .._runtime.workers import local_workers, reading_threads
from .._utils.messages import Argument, Message
from .._utils.queries import frame_columns
from .chunkwise import FEW_ROWS
from .embedding import kept_vectors
from .transformer import Transformer
from .view import changed_parameters

_CHUNK_ROWS = 2**12  # of a table in memory, in a task


@dataclass(eq=False, repr=False)
class TextVectorizer(Transformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Texts in any script as hashed TF-IDF rows of length 1, out of core and in parallel.

    X is what `read_table` gives, a list or a series of texts, or a frame of pandas, Dask, Polars
    or Arrow.

    Parameters
    ----------
    text : str or list of str, optional
        A frame's columns of texts. By default, all that are not in `numbers`; the labels may not
        be among them.
    numbers : str or list of str
        Its columns of numbers, or of vectors such as embeddings.
    word_pairs : "auto" or bool
        Take each pair of neighbouring words too. "auto" does so for a column of short texts: one
        whose texts have up to 30 words on average.
    char_ngrams : "auto", (int, int) or None
        The shortest and longest runs of characters to take from each word. "auto" takes 3 to 4
        for a column of short texts, and otherwise none.
    n_buckets : int
        How many columns a text's words are hashed into; and its n-grams into as many more.
    embed : str or path, optional
        A pretrained encoder in ONNX form: its name on the Hugging Face Hub, or its folder. Its
        vector of the first column of texts joins the terms. This needs the `embed` extra.
    memory_limit : int or str
        Limits how many chunks are read at once on local threads.
    verbose : "auto" or bool
        Show the progress of the encoder. "auto" does so in a terminal or a notebook.
    """

    text: str | Sequence[str] | None = None
    numbers: str | Sequence[str] = ()
    _: KW_ONLY
    word_pairs: bool | Literal["auto"] = "auto"
    char_ngrams: Lengths | Literal["auto"] = "auto"
    n_buckets: int = N_BUCKETS
    embed: str | os.PathLike[str] | None = None
    memory_limit: int | str = "auto"
    verbose: bool | str = "auto"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Count the rows that use each term, in one pass on the Dask scheduler in force."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """As `fit` and then `transform`, but a Dask array comes with the sizes of its chunks."""
        cells, heights, encode = self._fit(X, y)
        if isinstance(X, Table):
            return self.transform(X)
        if dask.is_dask_collection(X):
            return self._lazy("vectorize", partial(Text.of_cells, encode=encode), cells, heights)
        return self._in_memory(cells, encode)

    def transform(self, X: Any) -> Any:
        """The rows: a lazy Dask array for a `Table` or Dask input, else a SciPy `csr_array`."""
        layout = self._learnt().layout
        if isinstance(X, Table):
            return self._lazy("vectorize", Text.of_raw, self._raw(X, layout))
        cells = _cells_of(X, layout.names)
        if isinstance(cells, da.Array):
            return self._lazy("vectorize", Text.of_cells, cells)
        return self._of_cells(cells)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _fitted_html(self) -> str:
        facts = {"parameters": changed_parameters(self) or "as by default"}
        for name, pairs, lengths in self._features.layout.texts:
            ngrams = ", and runs of {} to {} characters".format(*lengths) if lengths else ""
            facts["texts" if name is None else f"column {name!r}"] = (
                f"words{', pairs' * pairs}{ngrams}"
            )
        return html.table(type(self).__name__, facts)

    def _saved_parameters(self) -> dict[str, Any]:
        parameters = super()._saved_parameters() | {"embed": self.embed and str(self.embed)}
        return {name: value for name, value in parameters.items() if name != "verbose"}

    def _of_cells(self, cells: np.ndarray, is_training: bool = False) -> sp.csr_array:
        """A few texts start the encoder here for good, which would take a fit's memory."""
        layout = self._features.layout
        if len(cells) <= (FEW_ROWS * (not is_training) if layout.encoder else _CHUNK_ROWS):
            return self._features.of_cells(cells)
        return self._in_memory(chunks := _chunks(cells), self._encode(layout, chunks))

    def _in_memory(self, cells: da.Array, encode: Encode | None) -> sp.csr_array:
        vectorize = partial(self._features.of_cells, encode=encode)
        return sp.vstack(
            each_chunk("vectorize", vectorize, [cells], reading_threads(self.memory_limit))
        )

    def _encode(self, layout: Layout, cells: Any) -> Encode | None:
        if not layout.encoder:
            return None
        cells = cells._cells(layout) if isinstance(cells, Table) else cells
        return kept_vectors(layout.encoder, cells, self.memory_limit, self.verbose)

    def _raw(self, table: Table, layout: Layout) -> da.Array:
        return table._raw(layout, partial(self._encode, layout, table))

    def _explanations(self, model: Model, X: Any) -> Iterator[Explanation]:
        for chunk in delayed_chunks(self._cells(X)):
            yield from self._features.explain(model, chunk.compute())

    def _cells(self, X: Any) -> da.Array:
        layout = self._learnt().layout
        return X._cells(layout) if isinstance(X, Table) else _chunks(_cells_of(X, layout.names))

    def _keys(self, X: Any) -> da.Array:
        """By which a model remembers texts."""
        if not (n_texts := len(self._learnt().layout.texts)):
            raise ValueError("The model has no column of texts to remember")
        keys = partial(text_keys, n_texts=n_texts)
        return as_array(mapped("text-keys", keys, self._cells(X), np.empty(0, "i8")))

    def _recipe(self, X: Any) -> Recipe:
        text, numbers = as_names(self.text), as_names(self.numbers)
        if self.text is None and isinstance(X, Table):
            text, numbers = X._request.text, numbers or X._request.numbers
        elif self.text is None and is_frame(X):
            text = [name for name in map(str, frame_columns(X)) if name not in numbers]
        elif self.text is None:
            text = [name if (name := getattr(X, "name", None)) and isinstance(name, str) else None]
        if not (text or numbers):
            raise ValueError("text and numbers name no column")
        return Recipe(text, numbers, self.word_pairs, self.char_ngrams, self.n_buckets).checked()

    def _fit(self, X: Any, y: Any) -> tuple[da.Array, list[int], Encode | None]:
        """Returns the chunks that it counted, the number of rows in each, and their vectors."""
        recipe, threads = self._recipe(X), reading_threads(self.memory_limit)
        add = partial(Totals.plus, memory_limit=local_workers(self.memory_limit).memory_limit)
        if self.embed is not None and not recipe.text:
            raise ValueError(Message(Argument("embed"), " needs a column of texts"))
        encoder, encode = None if self.embed is None else Encoder.find(self.embed), None
        if isinstance(X, Table):
            if encoder:
                X._spooled()  # raises for a store, which has no texts
            layout, roles = X._settled(recipe)._replace(encoder=encoder), X._request.roles
            chunks, count = self._raw(X, layout), partial(Totals.of, layout)
        else:
            chunks, roles = _chunks(_cells_of(X, recipe.names)), Roles()
            if self.text is None and y is not None and len(recipe.names) > 1:
                _check_labels_are_no_text(recipe.text, chunks, y)
            layout = recipe.layout(
                reduce_chunks("survey-cells", recipe.survey, Survey.plus, [chunks], threads)
            )._replace(encoder=encoder)
            count = partial(_count_cells, layout, add, encode := self._encode(layout, chunks))
        totals = reduce_chunks("count-terms", count, add, [chunks], threads)
        if not sum(totals.heights):
            raise ValueError("X has no rows")
        self._adopt(Text(self._saved_parameters(), layout, Scaling.of(layout, totals), roles))
        return chunks, totals.heights, encode


def as_names(names: Any) -> Sequence[Any]:
    """No name, one or several."""
    return (names,) if isinstance(names, str) else (*map(str, () if names is None else names),)


def _cells_of(X: Any, names: Sequence[Any]) -> Any:
    """As a NumPy or Dask array of objects, (rows,) or (rows, columns)."""
    columns = columns_of(X, names)
    return as_dask_array(columns) if dask.is_dask_collection(columns) else as_cells(columns)


def _chunks(cells: Any) -> da.Array:
    if isinstance(cells, da.Array):
        return cells
    pieces = np.split(cells, range(_CHUNK_ROWS, len(cells), _CHUNK_ROWS))
    calls, meta = [(np.asarray, piece) for piece in pieces], np.empty((0,) * cells.ndim, object)
    return lazy_array(unique("cells"), calls, map(len, pieces), meta, widths=cells.shape[1:])


def _count_cells(layout: Layout, add: Any, encode: Encode | None, cells: np.ndarray) -> Totals:
    totals = reduce(add, map(partial(Totals.of, layout), layout.batches(by_column(cells), encode)))
    return totals._replace(heights=[len(cells)])


def _check_labels_are_no_text(names: Sequence[str], cells: da.Array, y: Any) -> None:
    """They may have been renamed or recoded, so a column counts if it parts the rows as they do."""
    leaks = np.array([name == getattr(y, "name", None) for name in names], bool)
    if not leaks.any() and (labels := as_labels(y)).ndim == 1:
        arrays = [cells := as_array(cells), aligned(labels, cells, "y")]
        differs, is_telling = reduce_chunks("find-labels", _compare, np.logical_or, arrays)
        leaks = (is_telling & ~differs)[: len(names)]
    if leaks.any():
        raise ValueError(
            f"The column {names[int(leaks.argmax())]!r} of X gives the labels away, and would be "
            "read as a text. Drop it, or name the texts, as in TextVectorizer(text=...)."
        )


def _compare(cells: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each column: whether it parts the rows otherwise than y, and whether it could have."""
    labels, found = [*map(str, y)], []
    for texts in ([*map(str, column)] for column in by_column(cells)):
        counts = {len({*texts}), len({*labels}), len({*zip(texts, labels, strict=True)})}
        found.append((len(counts) > 1, max(counts) < len(y) or texts == labels != []))
    return np.array(found).T
