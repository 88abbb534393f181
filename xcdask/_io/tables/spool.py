"""A table's cells, checked and kept in private temporary files, since its own are read once."""

import pickle
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pyarrow as pa
from numcodecs import LZ4

from ..._utils.interrupts import interruptible
from ..._utils.labels import printed_list
from ..._utils.messages import Argument, Message
from ..folders import Folder
from ..lazy import lazy_array, unique
from ..readers.files import File
from ..readers.pieces import pump
from ..temporary import rows_folder
from . import cells
from .files import Batch, is_table, read_batches, read_heading
from .heading import MissingColumn, find_columns, spelling
from .roles import MAX_ROW, Request, Roles

LABELS, WEIGHTS, IDS, GROUPS = "labels", "weights", "ids", "groups"  # features go by number
ROWS, WITHIN = "rows", "within"
_MARK = re.compile(r"(?i)[01](\.0)?|true|false|yes|no|x")


class Part(NamedTuple):
    """A batch of rows, with a file for each column."""

    folder: Folder
    name: str
    n_rows: int
    origin: Batch  # without its cells
    first_row: int = 0  # among all that were read, with a label or not
    sets: bool = False  # a row may have any number of labels; if not, one with none is left out
    renamed: dict[str, str] = {}  # labels, as they were written and as they are meant

    def load(self, keys: Sequence[str]) -> np.ndarray:
        """Some columns, as (rows, columns) objects."""
        self.folder.check_visible()
        found = np.column_stack([np.fromiter(self._cells(key), object) for key in keys])
        return found if len(found) == self.n_rows else found[[*map(bool, self._read(LABELS))]]

    def column(self, key: str, dtype: Any = object) -> np.ndarray:
        """One of them."""
        return self.load([key])[:, 0].astype(dtype)

    def _read(self, key: str) -> Any:
        packed = self.folder.fs.cat_file(f"{self.folder.path}/{self.name}-{key}")
        return pickle.loads(LZ4().decode(packed))

    def _cells(self, key: str) -> Any:
        if key == ROWS:
            return range(self.first_row, self.first_row + len(self._read(LABELS)))
        if isinstance(cells := self._read(key), np.ndarray):  # as `vectors` gave them
            numbers = cells[:, 0].tolist() if cells.shape[1] == 2 else cells[:, :-1]
            return (None if row[-1] else each for each, row in zip(numbers, cells, strict=True))
        if key != LABELS:
            return cells
        meant = {row: sorted({self.renamed.get(a, a) for a in row}) for row in {*cells}}
        return map({row: (tuple if self.sets else "".join)(meant[row]) for row in meant}.get, cells)


class Spool(NamedTuple):
    """All the parts."""

    parts: list[Part]
    has_ids: bool
    has_integer_ids: bool  # in a file with types

    def lazy(self, keys: str | Sequence[str], dtype: Any = object) -> da.Array:
        """A column, or a table of several."""
        sizes, is_one = [part.n_rows for part in self.parts], isinstance(keys, str)
        read = partial(Part.column, dtype=dtype) if is_one else Part.load
        calls, widths = [(partial(read, part, keys),) for part in self.parts], [len(keys)]
        meta = np.empty(0 if is_one else (0, 0), dtype)
        return lazy_array(unique("read-cells"), calls, sizes, meta, (), widths * (not is_one))


class _Found(NamedTuple):
    """What a batch adds to the decisions that need all the rows."""

    part: Part
    columns: set[str]
    labels: set[str]
    label_counts: set[int]  # of the rows, as written
    has_lists: bool
    unlabelled: list[Any]  # how many rows, and the place of the first
    widths: dict[tuple[str, int], str]  # the place of a cell with so many numbers in a column
    has_integer_ids: bool


def read_files(files: Sequence[File], request: Request) -> Spool:
    """Read the files in this thread, while others check and store a few batches at a time."""
    roles, found, labels = request.roles, [], set()
    with interruptible(), rows_folder() as folder:
        store = partial(_store, folder, request)
        for each in pump(store, _batches(files, request), request.memory_limit):
            labels |= each.labels
            found.append(each._replace(labels=set()))
        pa.default_memory_pool().release_unused()  # of what Parquet took
        columns = {name for each in found for name in each.columns}
        if not found:
            raise ValueError(
                f"{files[0].name} is empty, or has no rows{', like the others' * (len(files) > 1)}"
            )
        if missing := {*request.names} - columns - {*request.optional}:
            find_columns([*missing], read_heading(files[0], request), files[0].name)
            raise ValueError(f"{files[0].name} has no column {missing.pop()!r}")
        _check_widths(found)
        lists = any(each.has_lists for each in found)
        sets = bool(roles.label_separator or len(roles.labels) > 1 or lists)
        if roles.label:
            _check_labels(labels, found, sets, files[0].name, roles)
    parts, first_row, renamed = [], 0, cells.whole_numbers(labels)
    for each in found:
        n_rows = each.part.n_rows - (0 if sets else each.unlabelled[0])
        parts.append(Part(*each.part[:2], n_rows, each.part.origin, first_row, sets, renamed))
        first_row += each.part.n_rows
    has_integer_ids = all(each.has_integer_ids for each in found)
    return Spool([part for part in parts if part.n_rows], roles.id in columns, has_integer_ids)


def _batches(files: Sequence[File], request: Request) -> Iterator[Batch]:
    for file in files:
        try:
            yield from read_batches(file, request)
        except MissingColumn:
            if not (file.below.endswith(".txt") and any(map(is_table, files))):
                raise
            warnings.warn(f"{file.name} lacks the table's columns, so is not read", stacklevel=2)


def _store(folder: Folder, request: Request, batch: Batch) -> _Found:
    try:
        return _stored(folder, request, batch)
    except cells.CellError as error:
        raise ValueError(Message(f"{batch.place(error.row)}: ", error.cause)) from None


def _stored(folder: Folder, request: Request, batch: Batch) -> _Found:
    def column(name: str, is_numbers: bool = False) -> list[Any]:
        given = batch.cells.get(name) or [None] * batch.n_rows
        return cells.with_points(given, name) if is_numbers and request.decimal == "," else given

    roles, widths = request.roles, {}
    arrays: list[Any] = [cells.written(column(name), name) for name in request.text]
    for row, texts in enumerate(zip(*arrays, strict=True)):
        if (
            sum(map(len, texts)) > MAX_ROW // 4
            and len("".join(texts).encode(errors="replace")) > MAX_ROW
        ):
            raise cells.CellError(row, f"its texts are over the limit of {MAX_ROW:,} bytes")
    for name in request.numbers:
        width = cells.vector_width(given := column(name, True), name)
        values = cells.vectors(given, name, width or 1)
        arrays.append(values)
        widths[name, width] = batch.place(int(values[:, -1].argmin()))
    table = {str(at): array for at, array in enumerate(arrays)}
    by_column = [cells.labels(column(name), name, roles.label_separator) for name in roles.labels]
    labels = [sum(row, ()) for row in zip(*by_column, strict=True)]
    unlabelled = [row for row, each in enumerate(labels) if not each]
    if roles.label:
        table[LABELS] = labels
    if roles.weight:
        given = column(roles.weight, True)
        for row in unlabelled:  # which may be a note, or not yet filled in
            given[row] = given[row] or 0
        table[WEIGHTS] = cells.weights(given, roles.weight).tolist()
    if ids := roles.id and column(roles.id):
        table[IDS] = cells.codes(ids, roles.id)
    for key, role in ((GROUPS, roles.group), (WITHIN, roles.within)):
        if role:
            table[key] = cells.codes(column(role), role)
    part = Part(folder, unique("cells"), batch.n_rows, batch._replace(cells={}))
    for key, array in table.items():
        folder.write(f"{part.name}-{key}", [LZ4().encode(pickle.dumps(array))])
    return _Found(
        part,
        {*batch.cells},
        {*chain.from_iterable(labels)},
        {*map(len, compress(labels, labels))},
        any(isinstance(cell, list) for name in roles.labels for cell in column(name)),
        [len(unlabelled), batch.place(unlabelled[0]) if unlabelled else ""],
        widths,
        all(type(each) is int and -(2**63) <= each < 2**63 for each in ids or ()),
    )


def _check_widths(found: list[_Found]) -> None:
    firsts: dict[str, int] = {}
    for (name, width), place in chain.from_iterable(each.widths.items() for each in found):
        if width and firsts.setdefault(name, width) != width:
            raise ValueError(
                f"{place}: column {name!r} holds {width:,} numbers where other rows have "
                f"{firsts[name]:,}"
            )


def _check_labels(
    labels: set[str], found: list[_Found], sets: bool, file: str, roles: Roles
) -> None:
    column = f"{file}: column {roles.label!r}"
    if not labels:
        raise ValueError(f"{column} has no label in any row")
    if example := printed_list(labels):
        cause = (
            f"{column} holds {example!r}, from a printed list: write the bare labels, with a mark "
        )
        flag = Argument("label_separator", roles.label_separator or ";")
        raise ValueError(Message(cause, "between them, and name it, as in ", flag))
    counts = {count for each in found for count in each.label_counts}
    is_matrix = len(roles.labels) > 1 or (len(counts) == 1 and max(counts) > 1)
    if is_matrix and all(map(_MARK.fullmatch, labels)):
        raise ValueError(
            f"{column} has a 0 or a 1 for each class, as a one-hot matrix does. List the names "
            "of each row's labels instead."
        )
    if not sets and (n_rows := sum(each.unlabelled[0] for each in found)):
        first = next(each.unlabelled[1] for each in found if each.unlabelled[0])
        left_out = f"Rows with no label are left out: {n_rows:,} of them, from {first}"
        warnings.warn(left_out, stacklevel=4)
    firsts: dict[str, str] = {}
    twins = [
        (firsts[spelling(a)], a) for a in sorted(labels) if firsts.setdefault(spelling(a), a) != a
    ]
    if twins:
        pairs = "; ".join(f"{one!r} and {other!r}" for one, other in twins[:3])
        warnings.warn(
            f"{column} has labels that differ only in case or spacing, and are different classes: "
            f"{pairs}{f' and {len(twins) - 3:,} more' * (len(twins) > 3)}",
            stacklevel=4,
        )
