"""The data store: rows and their labels in Zarr, as a list of small CSR parts."""

import uuid
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
import zarr

from .chunks import (
    aligned,
    as_csr,
    csr_view,
    lazy_rows,
    lazy_values,
    row_chunks,
    row_cuts,
    row_slice,
)
from .stores import (
    CSR_ARRAYS,
    Address,
    DamagedStoreError,
    Folder,
    Options,
    Record,
    Store,
    create_store,
    open_store,
    read_manifest,
)

KIND = "data"
VERSION = 1
PART_VALUES = 500_000
_INDPTR_WINDOW = 2**22


def to_zarr(
    X: Any, y: Any, store: Address, *, overwrite: bool = False, storage_options: Options = None
) -> None:
    """Write rows and their labels to a Zarr store, in parallel on the Dask scheduler in force.

    Parameters
    ----------
    X : Dask array, SciPy or pydata sparse matrix, or array-like of shape (n_rows, n_features)
        Stored as float32.
    y : Dask array, series or array-like of shape (n_rows,), or None
        Numbers or strings.
    store : path or fsspec URL
        Every worker must be able to reach it.
    overwrite : bool
        Replace a store that is already there. It stays whole until the new one is.
    storage_options : dict, optional
        Passed to fsspec.
    """
    with create_store(
        store, KIND, VERSION, overwrite=overwrite, storage_options=storage_options
    ) as new:
        X = row_chunks(X, PART_VALUES)
        if X.shape[0] == 0:
            raise ValueError("X has no rows")
        # Optimising X and y apart would compute what they share twice.
        chunks = X.to_delayed(optimize_graph=False).ravel()
        labels = [None] * len(chunks)
        if y is not None:
            labels = aligned(y, X, "y").to_delayed(optimize_graph=False)
        write = dask.delayed(write_parts)
        written = dask.compute(
            *(write(new.folder, *pair) for pair in zip(chunks, labels, strict=True))
        )
        new.contents.update(describe([part for parts in written for part in parts], X.shape[1]))


def from_zarr(store: Address, *, storage_options: Options = None) -> tuple[da.Array, Any]:
    """Open a store that `to_zarr` wrote, or a CSR matrix that anndata wrote.

    Returns
    -------
    X : Dask array of shape (n_rows, n_features)
        Lazy, with known chunk sizes; its chunks are float32 `scipy.sparse.csr_array`.
    y : Dask array of shape (n_rows,), or None
        Chunked like X. None if there are no labels, as for anndata's matrices.
    """
    root = Folder(store, storage_options)
    if read_manifest(root) is None and (matrix := _find_anndata_matrix(root)):
        return _open_anndata_matrix(matrix), None
    return lazy_arrays(open_store(store, KIND, VERSION, storage_options=storage_options))


def write_parts(folder: Folder, rows: sp.csr_array, labels: np.ndarray | None) -> list[Record]:
    """Write canonical rows as the fewest parts, of like size, and return their records."""
    if rows.shape[0] == 0:
        return []
    if labels is not None:
        labels = _plain_labels(labels)
    n_parts = max(-(-rows.nnz // PART_VALUES), 1)
    # The slack of one row keeps a last part from being left with a few rows only.
    even_share = rows.nnz // n_parts + int(np.diff(rows.indptr).max())
    limit = PART_VALUES if n_parts == 1 else min(even_share, PART_VALUES)
    records = []
    for start, stop in pairwise(row_cuts(rows.indptr, limit)):
        others = {} if labels is None else {"labels": labels[start:stop]}
        records.append(folder.write_csr("part", row_slice(rows, start, stop), **others))
    return records


def describe(parts: Sequence[Record], width: int) -> dict[str, Any]:
    """Return the contents of the manifest of a data store made of these parts."""
    label_type = None
    if "labels" in parts[0]["arrays"]:
        types = {np.dtype(part["arrays"]["labels"]["dtype"]) for part in parts}
        if len({dtype.kind == "U" for dtype in types}) > 1:
            raise ValueError("y must hold numbers or strings, not a mixture")
        label_type = np.result_type(*types).str
    shape = [sum(part["shape"][0] for part in parts), int(width)]
    return {"shape": shape, "label_dtype": label_type, "parts": list(parts)}


def lazy_arrays(store: Store) -> tuple[da.Array, Any]:
    """Return the rows and the labels of a data store, one chunk a part."""
    folder, contents = store
    parts, width, label_type = contents["parts"], contents["shape"][1], contents["label_dtype"]
    sizes = [part["shape"][0] for part in parts]
    token = folder.url.rpartition("-")[2]  # a generation never changes
    calls = [(_read_rows, folder, part, width) for part in parts]
    X = lazy_rows(f"read-rows-{token}", calls, sizes, width)
    if label_type is None:
        return X, None
    label_calls = [(_read_labels, folder, part, label_type) for part in parts]
    return X, lazy_values(f"read-labels-{token}", label_calls, sizes, np.dtype(label_type))


def _plain_labels(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind in "OT":
        values = labels.tolist()
        if len({isinstance(value, str) for value in values}) > 1:
            raise ValueError("y must hold numbers or strings, not a mixture or missing values")
        labels = np.array(values)
    if labels.dtype.kind not in "biufU" or labels.ndim != 1:
        raise ValueError(f"y must hold numbers or strings, not values such as {labels[0]!r}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("y contains NaN or infinity")
    return labels


def _read_rows(folder: Folder, part: Record, width: int) -> sp.csr_array:
    rows = folder.read_csr(part)
    return csr_view(rows.data, rows.indices, rows.indptr, width)


def _read_labels(folder: Folder, part: Record, label_type: str) -> np.ndarray:
    return folder.read(part, ["labels"])["labels"].astype(label_type, copy=False)


def _open_group(folder: Folder) -> Any:
    return zarr.open_group(folder.url, mode="r", storage_options=folder.options)


def _find_anndata_matrix(root: Folder) -> Folder | None:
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


def _open_anndata_matrix(folder: Folder) -> da.Array:
    group = _open_group(folder)
    n_rows, width = group.attrs["shape"]
    for name in CSR_ARRAYS:
        _check_no_chunk_is_missing(folder / name, group[name])
    cuts = [0]
    for first in range(0, max(n_rows, 1), _INDPTR_WINDOW):
        indptr = group["indptr"][first : first + _INDPTR_WINDOW + 1]
        cuts += [first + cut for cut in row_cuts(indptr, PART_VALUES)[1:]]
    calls = [(_read_anndata_rows, folder, start, stop, width) for start, stop in pairwise(cuts)]
    return lazy_rows(f"read-rows-{uuid.uuid4().hex}", calls, np.diff(cuts), width)


def _check_no_chunk_is_missing(folder: Folder, array: zarr.Array) -> None:
    """anndata keeps no checksums, and Zarr would read a missing chunk as zeros."""
    filesystem, path = folder.locate()
    present = set(filesystem.find(path))
    length = (array.shards or array.chunks)[0]
    for number, start in enumerate(range(0, array.shape[0], max(length, 1))):
        key = array.metadata.encode_chunk_key((number,))
        # Zarr leaves out a chunk of zeros, which is plausible for a lone index of column 0.
        may_be_zero = path.endswith("indices") and start == array.shape[0] - 1
        if f"{path}/{key}" not in present and not may_be_zero:
            raise DamagedStoreError(f"{folder.url}/{key} is missing")


def _read_anndata_rows(folder: Folder, start: int, stop: int, width: int) -> sp.csr_array:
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
