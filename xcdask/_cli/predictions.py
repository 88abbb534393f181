"""Predictions as lines of text or as a table in a file, a few chunks at a time."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import typer
from tqdm import tqdm

from .._estimators.pipeline import last_step, steps_of
from .._io.chunks import aligned, as_array
from .._io.folders import Folder
from .._io.lazy import delayed_chunks
from .._io.tables.answers import AnswerFile
from .._io.tables.files import find_tables
from .._io.tables.store import Table
from .._runtime.workers import current_client, total_threads
from .._utils.checks import check_share
from .._utils.label_sets import LabelSets
from .._utils.labels import coded
from .data import one_store
from .messages import one_line


class Answers(NamedTuple):
    """Lazy (rows, k) arrays. Label sets are one column of tuples."""

    labels: da.Array
    beside: dict[str, da.Array]  # each label's "probability" and "score", where they are shown
    is_sure: da.Array | None = None
    set_type: pa.DataType | None = None  # that of the labels in a set, if these are sets

    def chunks(self, *others: da.Array) -> Iterator[tuple[np.ndarray, Any, list[np.ndarray]]]:
        """The labels, where they are left empty, and the chunks of `beside` and of the others."""
        arrays = [*map(as_array, self.beside.values()), *others]
        marks = [] if self.is_sure is None else [self.is_sure]
        for labels, *rest in _in_order(as_array(self.labels), *arrays, *marks):
            empty = ~rest.pop() if marks else np.zeros(labels.shape, bool)
            yield labels, empty, rest


class Wanted(NamedTuple):
    """What the options of `predict` ask for."""

    k: int | None
    scores: bool
    probabilities: bool
    min_probability: float | None

    def checked(self, model: Any, in_file: bool) -> "Wanted":
        """Raises before any rows are read. A file gets probabilities wherever there are any."""
        svc = steps_of(model)[-1]
        if self.min_probability is not None:
            check_share(self.min_probability, "min_probability")
        if needs_chances := self.probabilities or self.min_probability is not None:
            svc._calibrated()
        if svc._sets and self.k is None:
            if needs_chances or self.scores:
                raise ValueError(
                    "This model answers with sets of labels. Scores and probabilities are those "
                    "of ranked labels: give --top-k too."
                )
            return self
        shown = self.probabilities or (in_file and hasattr(svc, "predict_proba"))
        return self._replace(k=self.k or 1, probabilities=shown)

    def answers(self, model: Any, X: da.Array) -> Answers:
        """For these rows."""
        svc, X = last_step(model, X)
        if self.k is None:
            set_type = pa.array(svc.classes_[:1]).type
            return Answers(svc._predict_lists(X)[:, None], {}, set_type=set_type)
        least = self.min_probability
        labels, scores, *chances = svc._top_k(X, self.k, self.probabilities or least is not None)
        beside = {"probability": chances[0]} if self.probabilities else {}
        beside |= {"score": scores} if self.scores else {}
        return Answers(labels, beside, None if least is None else chances[0] >= least)


def answer_file(address: str | None, overwrite: bool, data: list[str]) -> AnswerFile | None:
    """Raises now, and not after the rows have been scored, if they could not be written there."""
    if address is None:
        return None
    if not one_store(data) and Folder(address).path in (file.name for file in find_tables(data)):
        raise ValueError(f"{address} is part of DATA, which the answers never replace")
    return AnswerFile(address, overwrite)


def print_predictions(answers: Answers, progress: bool) -> None:
    """On standard output, with a bar on standard error if `progress`."""
    with _bar(answers, progress) as bar:
        for n_rows, text in as_text(answers):
            bar.clear()  # the lines may be going to the same terminal
            typer.echo(text.encode(), nl=False)  # UTF-8 as in the files, whatever the locale
            bar.update(n_rows)


def write_predictions(
    file: AnswerFile, answers: Answers, table: Table | None, progress: bool
) -> None:
    """The table's ids; and then `labels`, or for each rank such columns as `label_1`."""
    ids, id_name = [], table and table.roles.id
    if table and id_name:
        if re.fullmatch(r"labels|(label|probability|score)_\d+", id_name):
            raise ValueError(f"The answers have a column {id_name!r} of their own: rename the ids")
        id_type = pa.int64() if table.has_integer_ids else pa.string()
        ids.append(aligned(table.ids, answers.labels, "ids"))

    def batches() -> Iterator[pa.Table]:
        for labels, empty, rest in answers.chunks(*ids):
            columns = {id_name: pa.array(rest.pop(), pa.string()).cast(id_type)} if ids else {}
            if answers.set_type:
                columns["labels"] = pa.array(labels[:, 0], pa.list_(answers.set_type))
            for rank in range(0 if answers.set_type else labels.shape[1]):
                label_type = pa.string() if labels.dtype == object else None
                columns[f"label_{rank + 1}"] = pa.array(labels[:, rank], label_type, empty[:, rank])
                for name, chunk in zip(answers.beside, rest, strict=True):
                    columns[f"{name}_{rank + 1}"] = pa.array(chunk[:, rank])
            yield pa.table(columns)
            bar.update(len(labels))

    with _bar(answers, progress) as bar:
        file.write(batches(), table and table.roles.label_separator)


def as_text(answers: Answers) -> Iterator[tuple[int, str]]:
    """Yield the number of rows in each chunk and their lines, in order. Tabs part the fields."""
    for labels, empty, beside in answers.chunks():
        if answers.set_type:
            sets = LabelSets.of(labels[:, 0])
            rows = sets._replace(names=_printed(sets.names)).lists().tolist()
        else:
            names, codes = coded(labels)
            fields = np.where(empty, "", _printed(names)[codes])
            for values in beside:
                fields = fields + np.char.mod("\t%.6g", values).astype(object)
            rows = fields.tolist()
        yield len(labels), "".join("\t".join(row) + "\n" for row in rows)


def _bar(answers: Answers, progress: bool) -> tqdm:
    return tqdm(total=answers.labels.shape[0], unit=" rows", disable=not progress, leave=False)


def _in_order(*arrays: Any) -> Iterator[tuple[np.ndarray, ...]]:
    """The matching chunks of some arrays."""
    if current_client():  # or each batch would send the model again
        arrays = dask.persist(*arrays, optimize_graph=False)
    chunks, step = list(zip(*map(delayed_chunks, arrays), strict=True)), total_threads()
    for start in range(0, len(chunks), step):
        yield from dask.compute(*chunks[start : start + step])


def _printed(labels: np.ndarray) -> np.ndarray:
    # A backslash is doubled, so that an escape can be told from the same letters in a label.
    escaped = [one_line(str(label).replace("\\", "\\\\")) for label in labels.tolist()]
    return np.array(escaped, object)
