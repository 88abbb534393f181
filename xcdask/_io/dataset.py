"""The data store: rows and their labels in Zarr, as a list of small CSR parts."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from .._kernels.arrays import csr_view
from .._utils.label_sets import UNEVEN, LabelSets, form_of
from .._utils.labels import Coded, coded
from .._utils.queries import NAMES, column_names
from . import anndata
from .chunks import CHUNK_VALUES, fixed_width, row_chunks
from .csr import row_cuts, row_slice
from .folders import METADATA, Address, Folder, Options
from .groups import Record, read_csr, read_group, write_csr, write_group
from .lazy import delayed_chunks, lazy_array, lazy_rows
from .stores import Store, create_store, open_store, read_manifest
from .targets import aligned_labels, is_matrix

KIND = "data"
VERSION = 3


def to_zarr(
    X: Any, y: Any, store: Address, *, overwrite: bool = False, storage_options: Options = None
) -> None:
    """Write rows and their labels to a Zarr store, in parallel on the Dask scheduler in force.

    Parameters
    ----------
    X : Dask array, SciPy or pydata sparse matrix, or array-like of shape (n_rows, n_features)
        Stored as float32.
    y : Dask array, series or array-like of shape (n_rows,), or None
        Numbers or strings. For several labels a row, lists of those, or an indicator matrix.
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
        if (names := column_names(X)) is not None:
            new.contents["names"] = write_group(new.folder, "names", {"feature_names": names})
        X = row_chunks(X, CHUNK_VALUES)
        if X.shape[0] == 0:
            raise ValueError("X has no rows")
        chunks = delayed_chunks(X)
        labels = [None] * len(chunks) if y is None else delayed_chunks(y := aligned_labels(y, X))
        write = dask.delayed(write_parts)
        written = dask.compute(
            *(write(new.folder, *pair) for pair in zip(chunks, labels, strict=True))
        )
        new.contents.update(describe([part for parts in written for part in parts], X.shape[1]))
        if is_matrix(y):
            new.contents["label_columns"] = y.shape[1]


def from_zarr(store: Address, *, storage_options: Options = None) -> tuple[da.Array, Any]:
    """Open a store that `to_zarr` wrote, or a CSR matrix that anndata wrote.

    Returns
    -------
    X : Dask array of shape (n_rows, n_features)
        Lazy, with known chunk sizes; its chunks are float32 `scipy.sparse.csr_array`. If its
        columns had names, a model that is fitted to it refuses other names, or another order.
    y : Dask array of shape (n_rows,), or None
        Chunked like X. None if there are no labels, as for anndata's matrices. Label sets come
        back as they went in: a tuple for each row, or a sparse indicator matrix.
    """
    root = Folder(store, storage_options)
    if read_manifest(root) is None and (matrix := anndata.find_matrix(root)):
        X, y, names = anndata.lazy_matrix(matrix), None, anndata.var_names(matrix)
    else:
        folder, contents = opened = open_store(
            store, KIND, VERSION, storage_options=storage_options
        )
        (X, y), record = lazy_arrays(opened), contents.get("names")
        names = read_group(folder, record)["feature_names"].tolist() if record else []
    vars(X)[NAMES] = names
    return X, y


def one_store(paths: list[Any], options: Options = None) -> str | None:
    """The address of some input, if that is a Zarr store, whole or not."""
    for path in paths:
        if isinstance(path, str | os.PathLike) and _is_store(Folder(path, options)):
            if len(paths) > 1:
                raise ValueError(
                    f"{path} is a store, which cannot be read together with other data"
                )
            return os.fspath(path)
    return None


def _is_store(folder: Folder) -> bool:
    return folder.path.endswith(".zarr") or folder.exists(METADATA) or folder.exists(".zgroup")


def write_parts(folder: Folder, rows: sp.csr_array, labels: Any) -> list[Record]:
    """Write canonical rows as the fewest parts, of like size, and return their records."""
    if rows.shape[0] == 0:
        return []
    n_parts = max(-(-rows.nnz // CHUNK_VALUES), 1)
    # The slack of one row keeps a last part from being left with a few rows only.
    even_share = rows.nnz // n_parts + int(np.diff(rows.indptr).max())
    limit = CHUNK_VALUES if n_parts == 1 else min(even_share, CHUNK_VALUES)
    records = []
    for start, stop in pairwise(row_cuts(rows.indptr, limit)):
        others = {} if labels is None else _label_arrays(labels[start:stop])
        records.append(write_csr(folder, "part", row_slice(rows, start, stop), **others))
    return records


def describe(parts: Sequence[Record], width: int) -> dict[str, Any]:
    """Return the contents of the manifest of a data store made of these parts."""
    label_type = None
    if "labels" in parts[0]["arrays"]:
        if len({"label_counts" in part["arrays"] for part in parts}) > 1:
            raise ValueError(UNEVEN)
        arrays = [part["arrays"]["labels"] for part in parts]
        types = {np.dtype(each["dtype"]) for each in arrays if each["shape"][0]} or {np.dtype("i8")}
        if len({dtype.kind == "U" for dtype in types}) > 1:
            raise ValueError("y must hold numbers or strings, not a mixture")
        if {np.dtype("i8"), np.dtype("u8")} <= types:  # which NumPy would join as floats
            raise ValueError("y holds int64 in some chunks and uint64 in others: give it one dtype")
        label_type = np.result_type(*types).str
    shape = [sum(part["shape"][0] for part in parts), int(width)]
    return {"shape": shape, "label_dtype": label_type, "parts": list(parts)}


def lazy_arrays(store: Store) -> tuple[da.Array, Any]:
    """Return the rows and the labels of a data store, one chunk a part."""
    folder, contents = store
    parts, width, label_type = contents["parts"], contents["shape"][1], contents["label_dtype"]
    sizes = [part["shape"][0] for part in parts]
    token = folder.path.rpartition("-")[2]  # a generation never changes
    calls = [(_read_rows, folder, part, width) for part in parts]
    X = lazy_rows(f"read-rows-{token}", calls, sizes, width)
    if label_type is None:
        return X, None
    if "label_counts" in parts[0]["arrays"]:
        return X, _lazy_sets(f"read-labels-{token}", store, sizes)
    is_text = np.dtype(label_type).kind == "U"
    meta = np.empty(0, object if is_text else label_type)
    label_calls = [(_read_labels, folder, part, meta.dtype) for part in parts]
    y = lazy_array(f"read-labels-{token}", label_calls, sizes, meta)
    return X, fixed_width(y, np.dtype(label_type)) if is_text else y


def _label_arrays(labels: Any) -> dict[str, np.ndarray]:
    if not form_of(labels):
        return {"labels": coded(labels).compact()}
    sets = LabelSets.of(labels)
    sizes = sets.sizes.astype("i8")
    return {"labels": Coded(sets.names, sets.codes).compact(), "label_counts": sizes}


def _lazy_sets(name: str, store: Store, sizes: list[int]) -> da.Array:
    width = store.contents.get("label_columns")
    calls = [(_read_sets, store.folder, part, width) for part in store.contents["parts"]]
    if width is None:
        return lazy_array(name, calls, sizes, np.empty(0, object))
    return lazy_rows(name, calls, sizes, width)


def _read_sets(folder: Folder, part: Record, width: int | None) -> Any:
    arrays = read_group(folder, part, ["labels", "label_counts"], text_as_objects=True)
    sets = LabelSets.of_flat(*arrays.values())
    return sets.lists() if width is None else sets.matrix(sets.names, width)


def _read_rows(folder: Folder, part: Record, width: int) -> sp.csr_array:
    rows = read_csr(folder, part)
    return csr_view(rows.data, rows.indices, rows.indptr, width)


def _read_labels(folder: Folder, part: Record, dtype: np.dtype) -> np.ndarray:
    labels = read_group(folder, part, ["labels"], text_as_objects=True)["labels"]
    return labels.astype(dtype, copy=False)
