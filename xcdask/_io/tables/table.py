"""A table that has been read, and the data store of raw rows that it can become."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain, compress
from typing import Any, Literal

import dask.array as da
import numpy as np
import scipy.sparse as sp

from ..._kernels.arrays import csr_view
from ..._utils.memory import limit_for
from ..._utils.messages import Argument, Message
from .. import dataset, parcels
from ..folders import Address, Folder, Options
from ..groups import Record, read_group, write_group
from ..lazy import lazy_array, lazy_rows, unique
from ..readers.pieces import pump
from ..stores import Store, create_store
from ..temporary import rows_folder
from .given import by_column
from .heading import find_columns, spelling
from .layout import Encode, Layout, Lengths, Recipe, Survey
from .roles import Request, Roles
from .spool import GROUPS, IDS, LABELS, ROWS, WEIGHTS, WITHIN, Part, Spool

_BESIDE = (WEIGHTS, "f4"), (IDS, "O"), (GROUPS, "O"), (WITHIN, "O")  # in the order of their roles
_TERM_BYTES = 130  # to scale and score a row, which is never cut, beside another


@dataclass(eq=False, repr=False)
class Table:
    """What `read_table` gives. Pass it as X to a `TextVectorizer`, or to a model that has one.

    `table["name"]` is a Dask array of the cells of one of its `text` or `numbers` columns.

    Attributes
    ----------
    labels, weights, ids, groups, within : Dask arrays with a value for each row, or None
        All but weights are strings. With several labels a row, each row has a tuple.
    """

    labels: Any
    weights: Any
    ids: Any
    groups: Any
    within: Any
    _request: Request
    _files: list[str]
    _has_integer_ids: bool
    _has_sets: bool
    _spool: Spool | None = None  # a converted store has no cells, but only raw rows
    _raw_rows: dict[Layout, da.Array] = field(default_factory=dict)

    @classmethod
    def _of_spool(cls, spool: Spool, request: Request, files: list[str]) -> "Table":
        roles = request.roles._replace(id=request.roles.id if spool.has_ids else None)
        return cls(
            spool.lazy(LABELS) if roles.label else None,
            *_beside(roles, spool.lazy),
            request._replace(roles=roles),
            files,
            spool.has_integer_ids,
            spool.parts[0].sets,
            spool,
        )

    @classmethod
    def _of_store(cls, store: Store, address: str) -> "Table":
        facts, (X, y) = store.contents["table"], dataset.lazy_arrays(store)
        roles, layout = Roles(**facts["roles"]), Layout.from_json(facts["layout"])
        return cls(
            y,
            *_beside(roles, partial(_lazy_beside, store)),
            Request(*layout.recipe()[:2], roles),
            [address],
            facts["integer_ids"],
            "label_counts" in store.contents["parts"][0]["arrays"],
            _raw_rows={layout: X},
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows, and of columns of texts and numbers."""
        return len(self), len(self._names)

    def __len__(self) -> int:
        if self._spool:
            return sum(part.n_rows for part in self._spool.parts)
        return next(iter(self._raw_rows.values())).shape[0]

    def __getitem__(self, name: str) -> da.Array:
        if not isinstance(name, str):
            raise TypeError(
                "A Table is taken whole, by a TextVectorizer or a pipeline that has one"
            )
        return self._spooled().lazy(str(find_columns([name], self._names, "The table")[name]))

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(map(repr, self._request.names))}>"

    def to_zarr(
        self,
        store: Address,
        *,
        word_pairs: bool | Literal["auto"] = "auto",
        char_ngrams: Lengths | Literal["auto"] = "auto",
        overwrite: bool = False,
        storage_options: Options = None,
    ) -> None:
        """Count the terms once, into a data store that `read_table` opens at no cost.

        The terms are chosen as by `TextVectorizer`. The store keeps no texts to explain by.
        """
        recipe = Recipe(self._request.text, self._request.numbers, word_pairs, char_ngrams)
        with create_store(
            store,
            dataset.KIND,
            dataset.VERSION,
            overwrite=overwrite,
            storage_options=storage_options,
        ) as new:
            layout = self._settled(recipe.checked())
            parts = self._count(layout, partial(dataset.write_parts, new.folder), self.labels)
            new.contents.update(dataset.describe(parts, layout.width))
            beside = pump(partial(self._write_beside, new.folder), self._spooled().parts, "auto")
            new.contents["table"] = {
                "layout": layout.as_json(),
                "roles": self._request.roles._asdict(),
                "beside": [*filter(None, beside)],
                "integer_ids": self._has_integer_ids,
            }

    @property
    def _names(self) -> list[str]:
        return [*self._request.text, *self._request.numbers]

    def _place(self, row: int) -> str:
        """Where a row is in its file, for a message."""
        for part in self._spool.parts if self._spool else ():
            if row < part.n_rows:
                return part.origin.place(part.column(ROWS)[row] - part.first_row)
            row -= part.n_rows
        return f"{self._files[0]}, row {row + 1:,}"

    def _spooled(self) -> Spool:
        if self._spool is None:
            raise ValueError(f"{self._files[0]} keeps no texts: pass the table that it was made of")
        return self._spool

    def _keys(self, columns: Recipe) -> list[str]:
        """Those of a model's columns: by name or, where the table has other names, in order."""
        keys, first = [], 0
        for kind in ("text", "numbers"):
            ours, theirs = getattr(self._request, kind), getattr(columns, kind)
            if None not in theirs and {*map(spelling, theirs)} <= {*map(spelling, ours)}:
                places = find_columns(theirs, ours, "The table")
                keys += [str(first + places[name]) for name in theirs]
            elif len(ours) == len(theirs):
                keys += [str(first + at) for at in range(len(ours))]
            else:
                counts = f"{len(theirs)} {kind} columns, but the table was read with {len(ours)}"
                raise ValueError(f"The model takes {counts}")
            first += len(ours)
        return keys

    def _cells(self, layout: Layout) -> da.Array:
        return self._spooled().lazy(self._keys(layout.recipe()))

    def _settled(self, recipe: Recipe) -> Layout:
        """The layout for a fit."""
        if self._spool is None:
            (layout,) = self._raw_rows
            had = layout.recipe()
            for name, asked in recipe._asdict().items():
                if asked not in ("auto", getattr(had, name)):
                    raise ValueError(
                        f"{self._files[0]} was converted with {name}={getattr(had, name)!r}: "
                        f"for {asked!r}, convert the table again"
                    )
            return layout
        survey = partial(_survey, recipe, self._keys(recipe))
        surveys = pump(survey, self._spool.parts, self._request.memory_limit)
        return recipe.layout(reduce(Survey.plus, surveys))

    def _raw(self, layout: Layout, encode: Callable[[], Encode | None]) -> da.Array:
        """The raw rows. They are counted now, and kept, since a fit reads them several times."""
        if self._spool is None:
            ((stored, rows),) = self._raw_rows.items()
            if stored.unnamed() != layout.unnamed() or (
                len(layout.names) > 1 and stored.names != layout.names
            ):
                raise ValueError(
                    f"{self._files[0]} was converted with other columns, pairs or n-grams than the "
                    "model was trained on, or by another release. Pass the table itself."
                )
            return rows
        if layout not in self._raw_rows:
            with rows_folder() as folder:
                kept = self._count(layout, partial(_keep, folder), None, encode())
            calls = [(partial(_kept_rows, folder, parcel, layout.width),) for parcel in kept]
            sizes = [parcel.fields[-1][1] - 1 for parcel in kept]
            self._raw_rows = {layout: lazy_rows(unique("read-rows"), calls, sizes, layout.width)}
        return self._raw_rows[layout]

    def _count(
        self, layout: Layout, write: Callable[..., list[Any]], y: Any, encode: Encode | None = None
    ) -> list[Any]:
        """Write each batch of raw rows, with its labels if there is a y."""

        def count(part: Part) -> list[Any]:
            labels, written, start = None if y is None else part.column(LABELS), [], 0
            for rows in layout.batches(by_column(part.load(keys)), encode):
                if (most := np.diff(rows.indptr).max()) * _TERM_BYTES > limit:
                    cause = f"{self._files[0]} has a row of {most:,} different terms, too many for "
                    raise ValueError(Message(cause, Argument("memory_limit"), ": raise it"))
                own = slice(start, start := start + rows.shape[0])
                written += write(rows, None if labels is None else labels[own])
            return written

        keys, limit = self._keys(layout.recipe()), limit_for(self._request.memory_limit)
        return [*chain(*pump(count, self._spooled().parts, limit))]

    def _write_beside(self, folder: Folder, part: Part) -> Record | None:
        kinds = compress(_BESIDE, self._request.roles[2:])
        arrays = {key: part.column(key, dtype) for key, dtype in kinds}
        return write_group(folder, "beside", arrays) if arrays else None


def _beside(roles: Roles, lazy: Callable[[str, str], da.Array]) -> tuple[Any, Any, Any, Any]:
    weights, ids, groups, within = (n and lazy(*k) for n, k in zip(roles[2:], _BESIDE, strict=True))
    return weights, ids, groups, within


def _keep(folder: Folder, rows: sp.csr_array, _: None) -> list[parcels.Stored]:
    """As a work file, which is several times as quick as Zarr to write and to read."""
    return [parcels.store(folder, "rows", [rows.data, rows.indices, rows.indptr])]


def _kept_rows(folder: Folder, parcel: parcels.Stored, width: int) -> sp.csr_array:
    folder.check_visible()
    data, indices, indptr = parcel.load()
    return csr_view(data, indices, indptr, width)


def _survey(recipe: Recipe, keys: Sequence[str], part: Part) -> Survey:
    return recipe.survey(part.load(keys))


def _lazy_beside(store: Store, name: str, dtype: str) -> da.Array:
    records = store.contents["table"]["beside"]
    calls = [(_read_beside, store.folder, record, name) for record in records]
    sizes = [record["arrays"][name]["shape"][0] for record in records]
    return lazy_array(unique(f"read-{name}"), calls, sizes, np.empty(0, dtype))


def _read_beside(folder: Folder, record: Record, name: str) -> np.ndarray:
    return read_group(folder, record, [name], text_as_objects=True)[name]
