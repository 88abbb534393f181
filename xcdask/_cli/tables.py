"""DATA that is a table of texts, or a store that was converted from one."""

from functools import partial
from typing import Any

import numpy as np
import typer

from .._estimators.pipeline import steps_of
from .._estimators.text import TextVectorizer
from .._io import dataset
from .._io.chunks import as_array
from .._io.folders import Folder
from .._io.lazy import mapped
from .._io.readers.labels import INTEGER, WORD, as_numbers, kind_of
from .._io.stores import create_store, open_store, read_manifest
from .._io.tables.files import find_tables
from .._io.tables.layout import Layout, Recipe
from .._io.tables.roles import Roles
from .._io.tables.store import Request, Table, read_table, write_table
from .._runtime.workers import reading_threads
from .._utils.label_sets import LabelSets
from .data import missing_flag, one_store
from .options import Columns


def convert(
    addresses: list[str], columns: Columns, labels: bool, store: str, overwrite: bool
) -> None:
    """Write a table's counts as a data store, which remembers its columns."""
    request = _request(addresses, columns, labels)
    with create_store(store, dataset.KIND, dataset.VERSION, overwrite=overwrite) as new:
        write_table(find_tables(addresses), request, reading_threads(), new)


def for_training(addresses: list[str], columns: Columns, memory_limit: str) -> Table | None:
    """The table, or None if DATA is not one."""
    if table := _stored(addresses, columns, labels=True):
        return table
    if columns == Columns():
        return None
    request = _request(addresses, columns, labels=True)
    return read_table(find_tables(addresses), request, reading_threads(memory_limit))


def for_model(
    model: Any, addresses: list[str], columns: Columns, *, labels: bool = False, ids: bool = False
) -> Table | None:
    """The table, with X as the model's SVM takes it. None if the model takes no text."""
    text, svc = steps_of(model)[0], steps_of(model)[-1]
    table = _stored(addresses, columns, labels)
    if not isinstance(text, TextVectorizer):
        if table or columns != Columns():
            raise ValueError("The model was trained on LIBSVM rows or arrays, and takes no table")
        return None
    if table:
        _check_alike(table.layout, text._layout, addresses[0])
    elif one_store(addresses):
        raise ValueError(f"The model takes texts, but {addresses[0]} was not made from a table")
    else:
        roles = _roles(text._roles, columns, labels, ids)
        layout = _renamed(text._layout, columns)
        if None in layout.names or (labels and not roles.label):
            raise missing_flag("--text" if None in layout.names else "--label", addresses)
        request = Request(layout, roles, not columns.id, not columns.no_quoting)
        table = read_table(find_tables(addresses), request, reading_threads(text.memory_limit))
    if labels and svc.classes_.dtype.kind != "U":  # it was trained in Python
        number_type = float if svc.classes_.dtype.kind == "f" else int
        convert = partial(_as_numbers, number_type=number_type)
        meta = np.empty(0, object if table.roles.label_separator else number_type)
        table = table._replace(y=mapped("as-numbers", convert, as_array(table.y), meta))
    return table._replace(X=text._transform_raw(table.X))


def _request(addresses: list[str], columns: Columns, labels: bool) -> Request:
    if not (columns.text or columns.numbers):
        raise missing_flag("--text", addresses)
    if labels and not columns.label:
        raise missing_flag("--label", addresses)
    if columns.label in (*columns.text, *columns.numbers):
        raise typer.BadParameter("the labels cannot be features too", param_hint="'--label'")
    recipe = Recipe(columns.text, columns.numbers, columns.word_pairs, columns.char_ngrams)
    TextVectorizer(**recipe._asdict())._check_parameters()
    roles = Roles(columns.label, columns.label_separator, columns.weight, columns.id)
    return Request(recipe, roles, quoting=not columns.no_quoting)


def _stored(addresses: list[str], columns: Columns, labels: bool) -> Table | None:
    if not (address := one_store(addresses)):
        return None
    if "table" not in (read_manifest(Folder(address)) or {}).get("contents", {}):
        if columns != Columns():
            raise ValueError(f"{address} was not made from a table, so it has no columns to name")
        return None
    table = Table.of(open_store(address, dataset.KIND, dataset.VERSION))
    had = table.roles._asdict() | table.layout.recipe()._asdict()
    for name, value in columns._asdict().items():
        if value not in (Columns._field_defaults[name], had.get(name)):
            flag = f"--{name.replace('_', '-')}"
            raise ValueError(f"{address} keeps the columns that convert read: give {flag} to that")
    if labels and table.y is None:
        raise ValueError(f"{address} has no labels")
    return table


def _roles(trained: Roles, columns: Columns, labels: bool, ids: bool) -> Roles:
    return Roles(
        label=(columns.label or trained.label) if labels else None,
        label_separator=columns.label_separator or trained.label_separator,
        id=columns.id or (trained.id if ids else None),
    )


def _renamed(layout: Layout, columns: Columns) -> Layout:
    names: list[Any] = []
    recipe = layout.recipe()
    for flag, given, trained in (
        ("--text", columns.text, recipe.text),
        ("--numbers", columns.numbers, recipe.numbers),
    ):
        if given and len(given) != len(trained):
            cause = f"it is given {len(given)} times, but the model was trained on {len(trained)}"
            raise typer.BadParameter(f"{cause} such columns", param_hint=f"'{flag}'")
        names += trained if {*given} <= {*trained} else given  # the same ones, in any order
    return layout.renamed(names)


def _check_alike(stored: Layout, trained: Layout, address: str) -> None:
    if len(stored.names) == len(trained.names) == 1:  # which cannot be mixed up, whatever its name
        stored = stored.renamed(trained.names)
    if stored != trained:
        raise ValueError(
            f"{address} was converted with other columns, pairs or n-grams than the model was "
            "trained on. Pass the table itself."
        )


def _as_numbers(labels: np.ndarray, number_type: type) -> np.ndarray:
    for name in LabelSets.of(labels).names.astype(str).tolist():
        if kind_of(name) == WORD or (number_type is int and kind_of(name) != INTEGER):
            raise ValueError(f"The model's classes are numbers, and the label {name!r} is none")
    return as_numbers(labels, number_type)
