"""`read_table`: the one way from files of texts to what a model takes."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._io import dataset
from .._io.folders import Options
from .._io.readers.files import Readables, each_given
from .._io.readers.labels import as_number, relabelled
from .._io.stores import open_store
from .._io.tables.cells import whole_number
from .._io.tables.files import find_tables, read_heading
from .._io.tables.heading import listed, spelling
from .._io.tables.roles import Request, Roles
from .._io.tables.spool import read_files
from .._io.tables.table import Table
from .._model.features import Text
from .._utils.messages import Argument, Either, Message
from .pipeline import fitted_model
from .text import as_names

Names = str | Sequence[str] | None


def read_table(
    paths: Readables,
    text: Names = None,
    label: Names | bool = None,
    *,
    numbers: Names = None,
    label_separator: str | None = None,
    weight: str | None = None,
    id: str | None = None,
    group: str | None = None,
    within: str | None = None,
    model: Any = None,
    heading: Sequence[str] | None = None,
    encoding: str = "utf-8",
    decimal: str = ".",
    quoting: bool | None = None,
    backslash_escapes: bool = False,
    memory_limit: int | str = "auto",
    storage_options: Options = None,
) -> Table:
    """Read CSV, TSV, JSON Lines, Parquet or fastText files, once and now, out of core.

    The cells are kept under Dask's `temporary-directory`, until nothing refers to them.

    Parameters
    ----------
    paths : path, fsspec URL, glob, folder or open file, or a list of them
        Or one store that `Table.to_zarr` wrote, which remembers its columns.
    text, numbers : str or list of str
        The columns of texts, and those of numbers or vectors.
    label : str, list of str or True, optional
        The column of labels. Several columns, or lists in one, give label sets. True is the
        column that `model` was trained on.
    label_separator : str, optional
        What stands between the labels of a set.
    weight, id, group : str, optional
        The columns of the rows' weights, of ids for the answers, and of groups that no split parts.
    within : str, optional
        The column that has an ancestor of each row's answer, for `write_answers`.
    model : fitted pipeline, optional
        Read for this model: its columns are the defaults, and labels are matched to its classes.
    heading : list of str, optional
        The names of all the columns, for files that have no heading.
    encoding : str
        That of files of text, such as "cp1252" or "utf-16".
    decimal : "." or ","
        The decimal mark of numbers that are written as text.
    quoting : bool, optional
        Whether quotation marks enclose cells. By default they do, and a doubtful one is an error.
    backslash_escapes : bool
        A quotation mark inside a cell follows a backslash, as Spark writes it.
    memory_limit : int or str
        Limits how much is read at once.
    storage_options : dict, optional
        Passed to fsspec.
    """
    if decimal not in (".", ","):
        raise ValueError(Message(Argument("decimal"), f" must be '.' or ',', not {decimal!r}"))
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(Message(Argument("encoding"), f" {encoding!r} is unknown")) from None
    paths, labels = each_given(paths), () if isinstance(label, bool) else as_names(label)
    named = labels[0] if len(labels) == 1 else labels or None
    roles = Roles(named, label_separator, weight, id, group, within)
    dialect = as_names(heading), encoding, decimal, quoting, backslash_escapes
    request = Request(as_names(text), as_names(numbers), roles, (), *dialect, memory_limit)
    fitted: Any = model and fitted_model(model)
    if fitted and not isinstance(fitted.features, Text):
        raise ValueError("The model was trained on LIBSVM rows or arrays, and takes no table")
    if store := dataset.one_store(paths, storage_options):
        table = _opened(store, request, storage_options)
    else:
        request = _with_defaults(request, fitted.features, bool(label)) if fitted else request
        files = find_tables(paths, storage_options)
        _check_columns(request, bool(label), files[0])
        table = Table._of_spool(read_files(files, request), request, [f.name for f in files])
    if label and table.labels is None:
        raise ValueError(f"{store} has no labels")
    if fitted and label:
        table.labels = _as_classes(table, fitted.weights.classes)
    return table


def _opened(address: str, request: Request, options: Options) -> Table:
    store = open_store(address, dataset.KIND, dataset.VERSION, storage_options=options)
    if "table" not in store.contents:
        raise ValueError(f"{address} was not made from a table, so it has no columns of texts")
    table = Table._of_store(store, address)
    asked, had = (each._asdict() | each.roles._asdict() for each in (request, table._request))
    for name in ("text", "numbers", *Roles._fields):
        if asked[name] and as_names(asked[name]) != as_names(had[name]):
            cause = f"{address} keeps the columns that it was converted with: give "
            raise ValueError(Message(cause, Argument(name), " when the table is read"))
    return table


def _with_defaults(request: Request, trained: Text, needs_labels: bool) -> Request:
    given, had, (text, numbers, *_) = request.roles, trained.roles, trained.layout.recipe()
    roles = given._replace(
        label=given.label or (had.label if needs_labels else None),
        label_separator=given.label_separator or had.label_separator,
        id=given.id or had.id,
    )
    text, numbers = request.text or (*filter(None, text),), request.numbers or numbers
    if text and (len(text), len(numbers)) != (counts := (*map(len, trained.layout[:2]),)):
        raise ValueError("The model takes {} column(s) of texts and {} of numbers".format(*counts))
    request = request._replace(text=text, numbers=numbers)
    is_needed = given.id or had.id in request.names
    return request._replace(roles=roles, optional=() if is_needed else as_names(had.id))


def _check_columns(request: Request, needs_labels: bool, file: Any) -> None:
    features = [*request.text, *request.numbers]
    if not features or (needs_labels and not request.roles.label):
        name, what = ("label", "labels") if features else ("text", "texts")
        raise ValueError(
            Message(
                f"{file.name} is a table: name its column of {what}, as in ",
                Either(f"{name}=COLUMN", f"--{name} COLUMN"),
                f". Its columns are {listed(read_heading(file, request))}.",
            )
        )
    if {*map(spelling, features)} & {*map(spelling, request.roles.labels)}:
        raise ValueError("The labels cannot be features too")


def _as_classes(table: Table, classes: np.ndarray) -> Any:
    """A label that is no class may be one as another program would write it, as 7.0 is 7."""
    if classes.dtype.kind != "U":  # it was trained in Python
        dtype: type = float if classes.dtype.kind == "f" else int
        return relabelled(table.labels, partial(as_number, dtype), dtype, table._has_sets)
    names = classes.tolist()
    known = {_plain(name): name for name in names} | {name: name for name in names}
    return relabelled(table.labels, partial(_as_class, known), object, table._has_sets)


def _as_class(known: dict[str, str], label: str) -> str:
    return known.get(label) or known.get(_plain(label), label)


def _plain(label: str) -> str:
    if re.fullmatch(r"-?\d+\.\d{9,}", label) and np.float32(label) == np.float64(label):
        return str(np.float32(label))  # as Python shows a float32
    return whole_number(label) or unicodedata.normalize("NFC", label).strip()
