"""Read the CSR matrix of a store that anndata wrote."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp
import zarr

from .._kernels.arrays import csr_view
from .chunks import CHUNK_VALUES
from .csr import as_csr, row_cuts
from .folders import DamagedStoreError, Folder
from .groups import CSR_ARRAYS
from .lazy import lazy_rows, unique

_INDPTR_WINDOW = 2**22


def _open_group(folder: Folder) -> Any:
    return zarr.open_group(folder.url, mode="r", storage_options=folder.options)


def find_matrix(root: Folder) -> Folder | None:
    """Where the matrix is, if the folder is one or an AnnData that has one."""
    try:
        group = _open_group(root)
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None
    if group.attrs.get("encoding-type") == "anndata" and "X" in group:
        root, group = root / "X", group["X"]
    encoding = group.attrs.get("encoding-type")
    if encoding not in (None, "csr_matrix"):
        raise ValueError(f"{root.url} holds anndata's {encoding!r}; only 'csr_matrix' can be read")
    return root if encoding else None


def lazy_matrix(folder: Folder) -> da.Array:
    """Its rows, in chunks like those of our own stores."""
    group = _open_group(folder)
    n_rows, width = group.attrs["shape"]
    for name in CSR_ARRAYS:
        _check_no_chunk_is_missing(folder / name, group[name])
    cuts = [0]
    for first in range(0, max(n_rows, 1), _INDPTR_WINDOW):
        indptr = group["indptr"][first : first + _INDPTR_WINDOW + 1]
        cuts += [first + cut for cut in row_cuts(indptr, CHUNK_VALUES)[1:]]
    calls = [(_read_rows, folder, start, stop, width) for start, stop in pairwise(cuts)]
    return lazy_rows(unique("read-rows"), calls, np.diff(cuts), width)


def var_names(matrix: Folder) -> list[str]:
    """The names of its columns, if it is the X or a layer of an AnnData that has some."""
    parent = re.sub(r"/(X|layers/[^/]+?)(?=::|$)", "/var", matrix.url, count=1)
    with suppress(FileNotFoundError, KeyError):
        var = _open_group(Folder(parent, matrix.options))
        index: Any = var[var.attrs["_index"]]
        names = (index if hasattr(index, "shape") else index["values"])[:].tolist()
        return names if names != [*map(str, range(len(names)))] else []  # as anndata makes them up
    return []


def _check_no_chunk_is_missing(folder: Folder, array: zarr.Array) -> None:
    """anndata keeps no checksums, and Zarr would read a missing chunk as zeros."""
    folder.fs.invalidate_cache()
    path, present = folder.path, set(folder.fs.find(folder.path))
    length = (array.shards or array.chunks)[0]
    for number, start in enumerate(range(0, array.shape[0], max(length, 1))):
        key = array.metadata.encode_chunk_key((number,))
        # Zarr leaves out a chunk of zeros, which is plausible for a lone index of column 0.
        may_be_zero = path.endswith("indices") and start == array.shape[0] - 1
        if f"{path}/{key}" not in present and not may_be_zero:
            raise DamagedStoreError(f"{folder.url}/{key} is missing")


def _read_rows(folder: Folder, start: int, stop: int, width: int) -> sp.csr_array:
    folder.check_visible(marker="indptr")
    group = _open_group(folder)
    try:
        indptr = group["indptr"][start : stop + 1]
        data, indices = (group[name][indptr[0] : indptr[-1]] for name in ("data", "indices"))
        if (np.diff(indptr) < 0).any() or not len(data) == len(indices) == indptr[-1] - indptr[0]:
            raise ValueError("indptr does not match the other arrays")
    except (ValueError, RuntimeError) as error:
        raise DamagedStoreError(f"{folder.url} is damaged in rows {start} to {stop}") from error
    return as_csr(csr_view(data, indices, indptr - indptr[0], width))
