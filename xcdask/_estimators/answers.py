"""A model's answers as a table, with ids, probabilities and reasons, a few chunks at a time."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import dask
import numpy as np
import pyarrow as pa
from tqdm import tqdm

from .._io.chunks import aligned, as_array
from .._io.folders import Address, Options
from .._io.frames import check_in_order
from .._io.lazy import delayed_chunks
from .._io.tables.answers import AnswerFile
from .._io.tables.given import as_cells
from .._io.tables.table import Table
from .._io.targets import aligned_labels
from .._model.answers import Answerer, Columns, Question, emptied
from .._model.explanation import Explanation
from .._model.thresholds import CONFIDENCE
from .._runtime.workers import current_client, total_threads
from .._utils.checks import check_not_empty
from .chunkwise import are_few, in_tasks, lazy_tables
from .pipeline import explanations, last_step, steps_of
from .text import TextVectorizer


def answer(model: Any, X: Any, *, within: Any = None, **asked: Any) -> Columns:
    """The columns that `write_answers` would write, in memory, and with the same options.

    `pandas.DataFrame` takes the result. An empty label is None, and an empty number NaN.
    """
    answerer = put_to(model, Question(**asked, has_within=within is not None))
    chunks = [*_columns(answerer, model, X, within)]
    return {name: np.concatenate([each[name] for each in chunks]) for name in chunks[0]}


def write_answers(
    model: Any,
    X: Any,
    path: Address,
    *,
    top_k: int | None = None,
    scores: bool = False,
    probabilities: bool | None = None,
    min_probability: float | None = None,
    precision: float | None = None,
    confidence: float = CONFIDENCE,
    reasons: int = 0,
    within: Any = None,
    allowed: Sequence[Any] | None = None,
    excluded: Sequence[Any] | None = None,
    overwrite: bool = False,
    verbose: bool = False,
    storage_options: Options = None,
) -> None:
    """Write one answer for each row of X, in order, to a .csv, .tsv or .parquet file, out of core.

    Parameters
    ----------
    model : fitted SVM, pipeline or search
    X : whatever the model takes
        The ids of a `Table` are the first column.
    path : path or fsspec URL
        The file appears only once it is whole.
    top_k : int, optional
        So many labels a row, best first. By default its best, or its set.
    scores, probabilities : bool
        Add a column after each label. A calibrated model gives probabilities by default.
    min_probability : float, optional
        Leave a label empty, or out of its set, if its probability is less.
    precision, confidence : float
        Likewise, at the model's `threshold_for_precision`. It is an error if there is none.
        With levels, the first label is the deepest code that is safe, which may be an ancestor.
    reasons : int
        Add the `runner_up`, and so many of the words or columns that count most against it.
    within : array, optional
        For each row, an ancestor of its answer, or nothing. `read_table` can read them.
    allowed, excluded : list, optional
        Codes that may be given, or that may not. An ancestor stands for all below it. With any
        of these three there are no probabilities.
    overwrite : bool
        Replace a file that is already there, unless X was read from it.
    verbose : bool
        Show a progress bar.
    storage_options : dict, optional
        Passed to fsspec.
    """
    asked = top_k, scores, probabilities, min_probability, precision, confidence, reasons
    answerer = put_to(model, Question(*asked, allowed, excluded, within is not None))
    file = AnswerFile(path, overwrite, X._files if isinstance(X, Table) else (), storage_options)
    write_tables(file, answer_tables(answerer, model, X, within, verbose), X)


def write_tables(file: AnswerFile, batches: Iterator[pa.Table], X: Any) -> None:
    """After the ids, if X has them."""
    table = X if isinstance(X, Table) else None
    if table and table.ids is not None:
        batches = _after_ids(table, batches)
    elif table and table._request.optional:
        lacking = table._request.optional[0]
        warnings.warn(
            f"The answers have no ids: the table lacks the column {lacking!r}", stacklevel=3
        )
    file.write(batches, table._request.roles.label_separator if table else None)


def put_to(model: Any, question: Question) -> Answerer:
    """Raises if the model cannot answer it."""
    steps = steps_of(model)
    fitted, has_texts = steps[-1]._fitted_model(), isinstance(steps[0], TextVectorizer)
    return question.put_to(fitted if has_texts else replace(fitted, remembered=None))


def answer_tables(
    answerer: Answerer, model: Any, X: Any, within: Any, verbose: bool
) -> Iterator[pa.Table]:
    """The same types in every chunk, even where a column is empty."""
    of_classes = pa.array(answerer.fitted.weights.classes[:1]).type
    label = of_classes if answerer.thresholds is None else pa.string()
    types = {"labels": pa.list_(label), "label": label, "runner_up": of_classes}
    n_rows = len(X) if isinstance(X, Table) else getattr(X, "shape", [None])[0]
    total = n_rows if isinstance(n_rows, int) else None
    with tqdm(total=total, unit=" rows", disable=not verbose, leave=False) as bar:
        for columns in _columns(answerer, model, X, within):
            for name, values in columns.items():
                kind = types.get(name.rstrip("_0123456789"), pa.string())
                columns[name] = pa.array(
                    values, kind if values.dtype == object else None, from_pandas=True
                )
            bar.clear()  # the answers may be going to the same terminal
            yield (table := pa.table(columns))
            bar.update(len(table))


def found_in_order(
    answerer: Answerer, model: Any, X: Any, within: Any = None, y: Any = None
) -> Iterator[tuple[Any, ...]]:
    """For each chunk: what the answerer's `scoring` gives, and any text keys, `within` and y."""
    svc, given = last_step(model, X)
    scoring, cells = answerer.scoring(), within
    if within is not None and not dask.is_dask_collection(within):
        cells = as_cells(within)
    if y is None and are_few(given) and not dask.is_dask_collection(cells):
        found = scoring(
            svc._fitted.weights.for_few_rows(),
            svc._fitted.rows(given),
            *[cells] * (cells is not None),
        )
        yield (
            found,
            answerer.fitted.remembered and steps_of(model)[0]._learnt().keys(X),
            cells,
            None,
        )
        return
    check_in_order(rows := svc._in_chunks(given))
    check_not_empty(rows.shape)
    weights, dtypes = svc._fitted.weights, ("i4", "f4") if answerer.depth else (object,)
    rows = in_tasks(weights, rows, width := answerer.depth or 1, dtypes)
    beside: list[Any] = [None, None, None if y is None else aligned_labels(y, rows)]
    if answerer.fitted.remembered:
        beside[0] = aligned(steps_of(model)[0]._keys(X), rows, "texts")
    if within is not None:
        beside[1] = aligned(cells, rows, "within")
    more = beside[1:2] * (within is not None)
    arrays = lazy_tables("top-k", scoring, weights, rows, width, dtypes, True, more)
    for chunks in in_order(*map(as_array, arrays), *(each for each in beside if each is not None)):
        rest = iter(chunks[len(arrays) :])
        yield chunks[: len(arrays)], *(each if each is None else next(rest) for each in beside)


def _columns(answerer: Answerer, model: Any, X: Any, within: Any) -> Iterator[Columns]:
    why = explanations(model, X) if answerer.asked.reasons else None
    for found, keys, cells, _ in found_in_order(answerer, model, X, within):
        columns = answerer.columns(found, keys, cells)
        if why:
            reasons = _reasons(answerer, [*islice(why, len(found[0]))])
            is_known = columns.get("remembered", False)  # the model's reasons are for another class
            columns |= {name: emptied(each, is_known) for name, each in reasons.items()}
        yield columns


def _reasons(answerer: Answerer, found: list[Explanation]) -> Columns:
    columns = {"runner_up": np.array([each.runner_up for each in found], object)}
    if (scheme := answerer.fitted.scheme) and len(scheme.titles):
        columns["runner_up_title"] = scheme.titles_of(columns["runner_up"])
    best = (islice(each.parts.items(), answerer.asked.reasons) for each in found)
    texts = [", ".join(f"{name} ({part:+.2f})" for name, part in each) for each in best]
    return columns | {"reasons": np.array(texts, object)}


def in_order(*arrays: Any) -> Iterator[tuple[np.ndarray, ...]]:
    """The matching chunks of some arrays."""
    if current_client():  # or each batch would send the model again
        arrays = dask.persist(*arrays, optimize_graph=False)
    chunks, step = list(zip(*map(delayed_chunks, arrays), strict=True)), total_threads()
    for start in range(0, len(chunks), step):
        yield from dask.compute(*chunks[start : start + step])


def _after_ids(table: Table, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    name, kind = str(table._request.roles.id), pa.int64() if table._has_integer_ids else pa.string()
    ids = (each for (chunk,) in in_order(table.ids) for each in chunk)
    for batch in batches:
        if name in batch.column_names:
            raise ValueError(f"The answers have a column {name!r} of their own: rename the ids")
        yield batch.add_column(0, name, pa.array(islice(ids, len(batch)), pa.string()).cast(kind))
