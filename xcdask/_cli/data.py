"""DATA, which is tables, LIBSVM files or a store, as the library reads it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import typer

import xcdask

from .._estimators.counts import label_counts
from .._estimators.pipeline import fitted_model
from .._internals.of_dask import meta_of
from .._io.csr import select_columns
from .._io.dataset import one_store
from .._io.folders import Folder
from .._io.lazy import mapped
from .._io.stores import read_manifest
from .._io.tables.answers import AnswerFile
from .._io.tables.files import find_tables, is_table
from .._io.targets import as_labels
from .._model.features import Text
from .._utils.queries import NAMES, check_names, frame_columns
from . import options
from .options import Reading


class Data(NamedTuple):
    """What `fit` or `predict` takes."""

    X: Any
    y: Any
    weights: Any = None
    groups: Any = None


@contextmanager
def running(reading: Reading) -> Iterator[None]:
    """Parse into the work folder, unless it is a URL, and run on the scheduler if there is one."""
    with ExitStack() as stack:
        if reading.work_dir and "://" not in reading.work_dir:
            stack.enter_context(dask.config.set({"temporary-directory": reading.work_dir}))
        if reading.scheduler:
            from distributed import Client  # slow to import

            stack.enter_context(Client(reading.scheduler))
        yield


def load(model: str, reading: Reading, embed: str | None) -> Any:
    """With its encoder started, so that a fault there is found before any data is read."""
    loaded = xcdask.load(model, memory_limit=reading.memory_limit, embed=embed)
    if isinstance(features := fitted_model(loaded).features, Text) and features.layout.encoder:
        replace(features.layout.encoder).started()
    return loaded


def read(addresses: list[str], reading: Reading, model: Any = None, labels: bool = True) -> Data:
    """To train on; or as a model takes it."""
    store, fitted, arguments = one_store(addresses), model and fitted_model(model), reading.table()
    is_stored = store and "table" in (read_manifest(Folder(store)) or {}).get("contents", {})
    if not (arguments or is_stored or (fitted and isinstance(fitted.features, Text))):
        try:
            return _read_rows(addresses, store, reading, fitted, labels)
        except (ValueError, IsADirectoryError) as error:
            # Only now, since a LIBSVM file may have any name. `read_table` says what is lacking.
            is_fasttext = "__label__" in str(error)
            if store or not (is_fasttext or all(map(is_table, find_tables(addresses)))):
                raise
    for name in ("ignore_features", "n_features", "multilabel"):
        if getattr(reading, name) not in (None, (), [], "error"):
            raise typer.BadParameter("it is for LIBSVM files", param_hint=options.flag(name))
    arguments = {"label": labels} | arguments
    table = xcdask.read_table(
        addresses, **arguments, model=model, memory_limit=reading.memory_limit
    )
    return Data(table, table.labels, table.weights, table.groups)


def read_validation(address: str, reading: Reading, training: Data) -> tuple[Any, Any]:
    """With the columns, the width and the kind of labels of the training rows."""
    if not isinstance(training.X, xcdask.Table):
        are_text = distinct_labels(training.y).dtype.kind == "U"
        return read(
            [address], replace(reading, n_features=training.X.shape[1], text_labels=are_text)
        )[:2]
    text, numbers = training.X._request[:2]
    columns: Any = {"text": text, "numbers": numbers} | dict.fromkeys(["weight", "id", "group"])
    return read([address], with_labels(replace(reading, **columns), training.X))[:2]


def read_code_list(
    classes: str | None, levels: list[int], hierarchy: str | None, reading: Reading
) -> Any:
    """The `CodeList` that the options describe, if they describe one."""
    parents = None if hierarchy is None else xcdask.read_hierarchy(hierarchy)
    if classes is not None:
        encoding = reading.encoding or "utf-8"
        return xcdask.read_codes(classes, levels=levels, hierarchy=parents, encoding=encoding)
    return xcdask.CodeList(levels=levels, hierarchy=parents) if levels or parents else None


def with_labels(reading: Reading, table: Any) -> Reading:
    """So that the same rows are left out for having none."""
    roles = table._request.roles
    return replace(reading, label=roles.labels, label_separator=roles.label_separator)


def distinct_labels(y: Any) -> np.ndarray:
    """Sorted, and as numbers or as text, which an array of label sets does not tell."""
    return label_counts(as_labels(y)).keys


def answer_file(address: str | None, overwrite: bool, data: list[str]) -> AnswerFile | None:
    """Raises now, and not after the rows have been scored, if they could not be written there."""
    if address is None:
        return None
    files = [] if one_store(data) else find_tables(data)
    return AnswerFile(address, overwrite, [file.name for file in files])


def _read_rows(
    addresses: list[str], store: str | None, reading: Reading, fitted: Any, has_labels: bool
) -> Data:
    ignored, width = options.columns(reading.ignore_features), reading.n_features
    multilabel, as_text = reading.multilabel, reading.text_labels
    if fitted:  # the labels of a test file may all look like numbers, though its classes do not
        width, as_text = fitted.n_features, fitted.weights.classes.dtype.kind == "U"
        multilabel = "all" if fitted.sets and multilabel == "error" else multilabel
    if not store:
        X, y = xcdask.read_svmlight(
            addresses,
            n_features=width,
            ignore_features=ignored,
            multilabel=multilabel,
            labels="text" if has_labels and as_text else has_labels,
            memory_limit=reading.memory_limit,
        )
        return Data(X, y)
    X, y = xcdask.from_zarr(store)
    if has_labels and y is None:
        raise ValueError(f"{store} has no labels")
    if has_labels and as_text and y.dtype.kind != "U" and distinct_labels(y).dtype.kind != "U":
        raise ValueError(
            f"{store} holds its labels as numbers, but text is needed; "
            "convert its files again with --text-labels"
        )
    if fitted:
        check_names((fitted.features or fitted).feature_names, X)
    select = partial(select_columns, width=width or X.shape[1], ignored=np.array(ignored, "i8"))
    rows = mapped("select-columns", select, X, meta_of(X), [width or X.shape[1]])
    vars(rows)[NAMES] = frame_columns(X) if rows.shape == X.shape else []
    return Data(rows, y if has_labels else None)
