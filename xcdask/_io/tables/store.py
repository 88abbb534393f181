"""Tables, read once into a data store of raw rows that knows which columns they came from."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, compress
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .. import dataset
from ..folders import Folder
from ..groups import Record, read_group, write_group
from ..lazy import lazy_array, unique
from ..readers.files import TextFile
from ..stores import Store, create_store
from ..temporary import TemporaryFolder
from . import cells
from .files import Batch, Wanted, read_batches
from .layout import SAMPLE_ROWS, Layout, Recipe
from .roles import Roles


class Request(NamedTuple):
    """What to take from a table."""

    features: Recipe | Layout
    roles: Roles
    id_is_optional: bool = False
    quoting: bool = True


class Table(NamedTuple):
    """The raw rows of a table, and what stood beside them. None stands for what it lacks."""

    layout: Layout
    roles: Roles
    X: da.Array
    y: Any
    weights: Any
    ids: Any
    has_integer_ids: bool  # in a file with types

    @classmethod
    def of(cls, store: Store) -> "Table":
        """From a data store that `write_table` filled."""
        facts = store.contents["table"]
        roles = Roles(**facts["roles"])
        return cls(
            Layout.from_json(facts["layout"]),
            roles,
            *dataset.lazy_arrays(store),
            _lazy_column(store, "weights", "f4") if roles.weight else None,
            _lazy_column(store, "ids", "O") if roles.id else None,
            facts["integer_ids"],
        )


class _Stored(NamedTuple):
    parts: list[Record]
    beside: Record | None  # the weights and the ids
    has_ids: bool
    has_integer_ids: bool
    n_unlabelled: int
    first_unlabelled: str


def read_table(files: Sequence[TextFile], request: Request, n_threads: int) -> Table:
    """Read the files now, into a store that goes when no array refers to it."""
    temporary = TemporaryFolder(prefix="xcdask-rows", private=True)
    try:
        address = (temporary.folder / "rows.zarr").url
        with create_store(address, dataset.KIND, dataset.VERSION) as store:
            write_table(files, request, n_threads, store)
    except BaseException:
        temporary.close()
        raise
    return Table.of(Store(temporary.kept_by(store.folder), store.contents))


def write_table(files: Sequence[TextFile], request: Request, n_threads: int, store: Store) -> None:
    """Read the files in this thread, while others count and store a few batches at a time."""
    roles, features = request.roles, request.features
    required = [roles.label, roles.weight, None if request.id_is_optional else roles.id]
    wanted = Wanted([*features.names, *filter(None, required)], [*filter(None, [roles.id])])
    read = (each for file in files for each in read_batches(file, wanted, request.quoting))
    layout, batches = _settled(features, read)
    stored: list[_Stored] = []
    waiting: deque[Future[_Stored]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for batch in batches:
            waiting.append(pool.submit(_store_batch, batch, layout, roles, store.folder))
            if len(waiting) > n_threads:
                stored.append(waiting.popleft().result())
        stored += (each.result() for each in waiting)
    parts = [part for each in stored for part in each.parts]
    if not parts:
        lack = f"no row with a label in column {roles.label!r}" if stored else "no rows"
        raise ValueError(f"{', '.join(file.name for file in files[:3])} has {lack}")
    _warn_of_unlabelled(stored, roles)
    if roles.id and not all(each.has_ids for each in stored):
        warnings.warn(f"The answers have no ids: DATA lacks the column {roles.id!r}", stacklevel=2)
        roles = roles._replace(id=None)
    store.contents.update(dataset.describe(parts, layout.width))
    store.contents["table"] = {
        "layout": layout.as_json(),
        "roles": roles._asdict(),
        "beside": [each.beside for each in stored if each.beside],
        "integer_ids": all(each.has_integer_ids for each in stored),
    }


def _settled(features: Recipe | Layout, batches: Iterator[Batch]) -> tuple[Layout, Iterator[Batch]]:
    """The layout, and all the batches still."""
    if isinstance(features, Layout):
        return features, batches
    first: deque[Batch] = deque()
    sample: list[list[Any]] = [[] for _ in features.names]
    for batch in batches:
        first.append(batch)
        with _placing(batch):
            head = [
                column[:SAMPLE_ROWS] for column in _features(batch, features.names, features.text)
            ]
            features.layout(head)  # so that a bad cell is found while its place is known
        for column, more in zip(sample, head, strict=True):
            column += more
        if len(sample[0]) >= SAMPLE_ROWS or len(first) == 16:
            break
    return features.layout(sample), chain((first.popleft() for _ in range(len(first))), batches)


def _features(batch: Batch, names: Sequence[str], texts: Sequence[Any]) -> list[list[Any]]:
    columns = [cells.written(batch.cells[name], name) for name in names[: len(texts)]]
    return columns + [batch.cells[name] for name in names[len(texts) :]]


@contextmanager
def _placing(batch: Batch, rows: Sequence[int] = ()) -> Iterator[None]:
    """Say where a bad cell is. `rows` are those of the batch that are left, if not all."""
    try:
        yield
    except cells.CellError as error:
        place = batch.place(rows[error.row] if rows else error.row)
        raise ValueError(f"{place}: {error.cause}") from None


def _store_batch(batch: Batch, layout: Layout, roles: Roles, folder: Folder) -> _Stored:
    labels, kept, unlabelled = None, [], []
    if roles.label and roles.label_separator:
        with _placing(batch):
            labels = cells.label_sets(batch.cells[roles.label], roles.label, roles.label_separator)
    elif roles.label:
        with _placing(batch):
            labels = cells.labels(batch.cells[roles.label], roles.label)
        if unlabelled := [row for row, label in enumerate(labels) if label == ""]:
            is_kept = [label != "" for label in labels]
            labels, kept = labels[is_kept], [*compress(range(len(is_kept)), is_kept)]
            batch = batch._replace(
                cells={k: [*compress(v, is_kept)] for k, v in batch.cells.items()}
            )
    parts, start, beside = [], 0, {}
    ids = batch.cells.get(roles.id) if roles.id else None
    with _placing(batch, kept):
        if roles.weight:
            beside["weights"] = cells.weights(batch.cells[roles.weight], roles.weight)
        if roles.id and ids is not None:
            beside["ids"] = np.array(cells.codes(ids, roles.id), object)
        for rows in layout.batches(_features(batch, layout.names, layout.texts)):
            own = slice(start, start := start + rows.shape[0])
            parts += dataset.write_parts(folder, rows, None if labels is None else labels[own])
    return _Stored(
        parts,
        write_group(folder, "beside", beside) if beside and parts else None,
        ids is not None,
        all(type(each) is int and -(2**63) <= each < 2**63 for each in ids or ()),
        len(unlabelled),
        batch.place(unlabelled[0]) if unlabelled else "",
    )


def _warn_of_unlabelled(stored: list[_Stored], roles: Roles) -> None:
    if first := next(filter(None, (each.first_unlabelled for each in stored)), None):
        n_rows = sum(each.n_unlabelled for each in stored)
        warnings.warn(
            f"Rows with nothing in column {roles.label!r} are left out: {n_rows:,} of them, "
            f"from {first}",
            stacklevel=3,
        )


def _lazy_column(store: Store, name: str, dtype: str) -> da.Array:
    records = store.contents["table"]["beside"]
    calls = [(_read_column, store.folder, record, name) for record in records]
    sizes = [record["arrays"][name]["shape"][0] for record in records]
    return lazy_array(unique(f"read-{name}"), calls, sizes, np.empty(0, dtype))


def _read_column(folder: Folder, record: Record, name: str) -> np.ndarray:
    return read_group(folder, record, [name], text_as_objects=True)[name]
