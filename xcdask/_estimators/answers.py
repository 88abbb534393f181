"""A model's answers as a table, with ids, probabilities and reasons, a few chunks at a time."""

import re
import warnings
from collections.abc import Iterator
from itertools import compress, islice
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
from tqdm import tqdm

from .._io.chunks import as_array
from .._io.folders import Address, Options
from .._io.frames import check_in_order
from .._io.lazy import delayed_chunks
from .._io.tables.answers import AnswerFile
from .._io.tables.table import Table
from .._model.calibration import DEPTH
from .._model.explanation import Explanation
from .._model.thresholds import CONFIDENCE
from .._runtime.workers import current_client, total_threads
from .._utils.checks import check_count, check_not_empty
from .._utils.messages import Argument, Message
from .._utils.queries import check_share
from .pipeline import explanations, steps_of, svc_and_rows

_OWN_COLUMNS = re.compile(r"labels|runner_up|reasons|(label|probability|score)_\d+")


class Question(NamedTuple):
    """What to give for each row."""

    top_k: int | None = None
    scores: bool = False
    probabilities: bool | None = None
    min_probability: float | None = None
    reasons: int = 0
    precision: float | None = None
    confidence: float = CONFIDENCE

    def checked(self, model: Any) -> "Question":
        """With its defaults settled. Raises if the model cannot answer it."""
        fitted = steps_of(model)[-1]._fitted_model()
        check_count(self.reasons, "reasons", least=0)
        if self.min_probability is not None:
            check_share(self.min_probability, "min_probability")
        if self.precision is not None:
            least, _, refusal = fitted.threshold(self.precision, self.confidence)
            if refusal:
                raise ValueError(refusal)
            self = self._replace(
                min_probability=max(least, self.min_probability or 0), precision=None
            )
        if self.probabilities or self.min_probability is not None:
            fitted.calibrated()
        if fitted.sets and self.top_k is None:
            if self.probabilities or self.scores or self.reasons:
                cause = "This model answers with sets of labels. Scores, probabilities and reasons"
                advice = " are those of ranked labels: give ", Argument("top_k"), " too."
                raise ValueError(Message(cause, *advice))
            return self
        check_count(k := 1 if self.top_k is None else self.top_k, "top_k")
        shown = bool(fitted.calibration) if self.probabilities is None else self.probabilities
        return self._replace(top_k=k, probabilities=shown)

    def answers(self, model: Any, X: Any, verbose: bool) -> Iterator[pa.Table]:
        """`labels`, or for each rank such columns as `label_1`; and then any reasons."""
        svc, rows = svc_and_rows(model, X)
        check_in_order(rows)
        check_not_empty(rows.shape)
        needs_chances = bool(self.probabilities) or self.min_probability is not None
        k = self.top_k or DEPTH * needs_chances
        arrays = svc._top_k(rows, k, needs_chances) if k else [svc._answers(rows)]
        why = explanations(model, X) if self.reasons else None
        label_type = pa.array(svc.classes_[:1]).type
        with tqdm(total=rows.shape[0], unit=" rows", disable=not verbose, leave=False) as bar:
            for chunks in in_order(*map(as_array, arrays)):
                columns = dict(self._columns(label_type, *chunks))
                if why:
                    columns |= self._reasons(label_type, [*islice(why, len(chunks[0]))])
                bar.clear()  # the answers may be going to the same terminal
                yield pa.table(columns)
                bar.update(len(chunks[0]))

    def _columns(self, label_type: Any, labels: np.ndarray, *values: np.ndarray) -> Iterator[Any]:
        unsure = np.zeros(labels.shape, bool)
        if self.min_probability is not None:
            unsure = values[1] < self.min_probability
        if not self.top_k:
            sets = map(sorted, map(compress, labels.tolist(), ~unsure)) if values else labels
            yield "labels", pa.array(sets, pa.list_(label_type))
        for rank in range(labels.shape[1] if self.top_k else 0):
            yield f"label_{rank + 1}", pa.array(labels[:, rank], label_type, unsure[:, rank])
            if self.probabilities:
                yield f"probability_{rank + 1}", pa.array(values[1][:, rank])
            if self.scores:
                yield f"score_{rank + 1}", pa.array(values[0][:, rank])

    def _reasons(self, label_type: Any, found: list[Explanation]) -> dict[str, pa.Array]:
        best = (islice(each.parts.items(), self.reasons) for each in found)
        texts = [", ".join(f"{name} ({part:+.2f})" for name, part in each) for each in best]
        runners_up = pa.array([each.runner_up for each in found], label_type)
        return {"runner_up": runners_up, "reasons": pa.array(texts, pa.string())}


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
    reasons : int
        Add the `runner_up`, and so many of the words or columns that count most against it.
    overwrite : bool
        Replace a file that is already there, unless X was read from it.
    verbose : bool
        Show a progress bar.
    storage_options : dict, optional
        Passed to fsspec.
    """
    asked = top_k, scores, probabilities, min_probability, reasons, precision, confidence
    question = Question(*asked).checked(model)
    table = X if isinstance(X, Table) else None
    file = AnswerFile(path, overwrite, table._files if table else (), storage_options)
    batches = question.answers(model, X, verbose)
    if table and table.ids is not None:
        batches = _after_ids(table, batches)
    elif table and table._request.optional:
        lacking = table._request.optional[0]
        warnings.warn(
            f"The answers have no ids: the table lacks the column {lacking!r}", stacklevel=2
        )
    file.write(batches, table._request.roles.label_separator if table else None)


def in_order(*arrays: Any) -> Iterator[tuple[np.ndarray, ...]]:
    """The matching chunks of some arrays."""
    if current_client():  # or each batch would send the model again
        arrays = dask.persist(*arrays, optimize_graph=False)
    chunks, step = list(zip(*map(delayed_chunks, arrays), strict=True)), total_threads()
    for start in range(0, len(chunks), step):
        yield from dask.compute(*chunks[start : start + step])


def _after_ids(table: Table, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    name, kind = str(table._request.roles.id), pa.int64() if table._has_integer_ids else pa.string()
    if _OWN_COLUMNS.fullmatch(name):
        raise ValueError(f"The answers have a column {name!r} of their own: rename the ids")
    ids = (each for (chunk,) in in_order(table.ids) for each in chunk)
    for batch in batches:
        yield batch.add_column(0, name, pa.array(islice(ids, len(batch)), pa.string()).cast(kind))
