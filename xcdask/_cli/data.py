"""DATA, which is LIBSVM files or a store, as Dask arrays."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._estimators.counts import label_counts
from .._io.csr import select_columns
from .._io.dataset import from_zarr
from .._io.folders import METADATA, Folder
from .._io.lazy import mapped
from .._io.readers.svmlight import read_svmlight
from .._io.tables.files import find_tables, is_table, read_heading
from .._io.tables.heading import listed
from .._io.targets import as_labels
from .options import Labels, Several


def is_store(address: str) -> bool:
    """Whether an argument names a Zarr store, whole or not."""
    folder = Folder(address)
    return folder.path.endswith(".zarr") or folder.exists(METADATA) or folder.exists(".zgroup")


def one_store(addresses: list[str]) -> str | None:
    """The address of DATA, if that is a store."""
    stores = [address for address in addresses if is_store(address)]
    if stores and len(addresses) > 1:
        raise ValueError(f"{stores[0]} is a store, which cannot be read together with other data")
    return stores[0] if stores else None


def missing_flag(flag: str, addresses: list[str]) -> ValueError:
    """The error for a table whose column of texts, or of labels, has not been named."""
    file, what = find_tables(addresses)[0], "texts" if flag == "--text" else "labels"
    return ValueError(
        f"{file.name} is a table: name its column of {what}, as in {flag} COLUMN. "
        f"Its columns are {listed(read_heading(file))}."
    )


def temporary_files_in(work_dir: str | None) -> dask.config.set:
    """A context in which files are parsed into this folder, unless it is a URL."""
    is_local = work_dir is not None and "://" not in work_dir
    return dask.config.set({"temporary-directory": work_dir} if is_local else {})


def connect(scheduler: str | None) -> AbstractContextManager[Any]:
    """A context in which Dask runs on this scheduler; or on local threads, for None."""
    if scheduler is None:
        return nullcontext()
    from distributed import Client  # slow to import

    return Client(scheduler)


def distinct_labels(y: da.Array) -> np.ndarray:
    """Sorted, and as numbers or as text, which an array of label sets does not tell."""
    return label_counts(as_labels(y)).keys


def read_data(
    addresses: list[str],
    ignore_features: tuple[int, ...],
    multilabel: Several = "error",
    labels: Labels = True,
    n_features: int | None = None,
) -> tuple[da.Array, Any]:
    """As `read_svmlight`, but the addresses may also be one store."""
    if not (store := one_store(addresses)):
        try:
            return read_svmlight(
                [sys.stdin.buffer if address == "-" else address for address in addresses],
                n_features=n_features,
                ignore_features=ignore_features,
                multilabel=multilabel,
                labels=labels,
            )
        except (ValueError, IsADirectoryError):
            # Only now, since a LIBSVM file may have any name.
            if all(map(is_table, find_tables(addresses))):
                raise missing_flag("--text", addresses) from None
            raise
    X, y = from_zarr(store)
    if labels and y is None:
        raise ValueError(f"{store} has no labels")
    if labels == "text" and y.dtype.kind != "U" and distinct_labels(y).dtype.kind != "U":
        raise ValueError(
            f"{store} holds its labels as numbers, but text is needed; "
            "convert its files again with --text-labels"
        )
    width, ignored = n_features or X.shape[1], np.array(ignore_features, "i8")
    select = partial(select_columns, width=width, ignored=ignored)
    X = mapped("select-columns", select, X, X._meta, [width])
    return X, y if labels else None
