"""DATA, which is LIBSVM files or a store, as Dask arrays."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal

import dask
import dask.array as da
import numpy as np

from .._io.chunks import select_columns
from .._io.dataset import from_zarr
from .._io.folders import METADATA, Folder
from .._io.lazy import mapped
from .._io.readers.svmlight import read_svmlight
from .options import Labels


def is_store(address: str) -> bool:
    """Whether an argument names a Zarr store, whole or not."""
    folder = Folder(address)
    return folder.path.endswith(".zarr") or folder.exists(METADATA) or folder.exists(".zgroup")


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


def read_data(
    addresses: list[str],
    ignore_features: tuple[int, ...],
    multilabel: Literal["error", "first"] = "error",
    labels: Labels = True,
    n_features: int | None = None,
) -> tuple[da.Array, Any]:
    """As `read_svmlight`, but the addresses may also be one store."""
    stores = [address for address in addresses if is_store(address)]
    if not stores:
        return read_svmlight(
            [sys.stdin.buffer if address == "-" else address for address in addresses],
            n_features=n_features,
            ignore_features=ignore_features,
            multilabel=multilabel,
            labels=labels,
        )
    if len(addresses) > 1:
        raise ValueError(f"{stores[0]} is a store, which cannot be read together with other data")
    X, y = from_zarr(stores[0])
    if labels and y is None:
        raise ValueError(f"{stores[0]} has no labels")
    if labels == "text" and y.dtype.kind != "U":
        raise ValueError(
            f"{stores[0]} holds its labels as numbers, but text is needed; "
            "convert its files again with --text-labels"
        )
    width, ignored = n_features or X.shape[1], np.array(ignore_features, "i8")
    select = partial(select_columns, width=width, ignored=ignored)
    X = mapped("select-columns", select, X, X._meta, [width])
    return X, y if labels else None
