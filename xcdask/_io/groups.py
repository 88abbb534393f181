"""Groups of arrays in Zarr, which are read back exactly as they were written or not at all."""

import math
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import google_crc32c
import numpy as np
import scipy.sparse as sp
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from .._kernels.arrays import csr_view
from .._utils.labels import coded
from .folders import DamagedStoreError, Folder
from .retries import retried

Record = dict[str, Any]
"""What `write_group` returns and `read_group` takes: a group's name and checksums, as JSON."""

CSR_ARRAYS = ("data", "indices", "indptr")

_CHUNK_BYTES = 2**26
_TEXT_CHUNK_BYTES = 2**22  # of fixed width: text is only ever widened a chunk at a time
# The checksum codec keeps damaged bytes away from the decompressor.
_CODECS = (BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec())


@retried
def write_group(
    folder: Folder,
    name: str,
    arrays: Mapping[str, np.ndarray],
    attributes: dict[str, Any] | None = None,
) -> Record:
    """Write arrays of numbers or strings under new keys, so that a task may run twice.

    Strings may be objects.
    """
    folder.check_visible()
    group = f"{name}-{uuid.uuid4().hex[:8]}"
    (folder / group).create(attributes)
    written = {key: _write_array(folder / f"{group}/{key}", array) for key, array in arrays.items()}
    return {"group": group, "arrays": written}


def read_group(
    folder: Folder,
    record: Record,
    names: Iterable[str] | None = None,
    *,
    text_as_objects: bool = False,
) -> dict[str, np.ndarray]:
    """A group's arrays, or the named ones."""
    group, arrays = record["group"], record["arrays"]
    try:
        return {
            key: _read_array(folder / f"{group}/{key}", arrays[key], text_as_objects)
            for key in (arrays if names is None else names)
        }
    except DamagedStoreError:
        folder.check_visible()
        raise


def write_csr(folder: Folder, name: str, matrix: sp.csr_array, **others: np.ndarray) -> Record:
    """Write a CSR matrix in anndata's layout, with any other arrays beside its three."""
    shape = [int(size) for size in matrix.shape]
    attributes = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape}
    arrays = {key: getattr(matrix, key) for key in CSR_ARRAYS}
    return write_group(folder, name, arrays | others, attributes) | {"shape": shape}


def read_csr(folder: Folder, record: Record) -> sp.csr_array:
    """The matrix that `write_csr` wrote. `read_group` gives the other arrays."""
    data, indices, indptr = read_group(folder, record, CSR_ARRAYS).values()
    return csr_view(data, indices, indptr, record["shape"][1])


def _write_array(place: Folder, array: np.ndarray) -> dict[str, Any]:
    """Returns its part of a record."""
    dtype = np.dtype(array.dtype.str)  # of NumPy's two types for uint64, Zarr knows one
    if dtype.kind == "O" and {*map(type, array)} <= {str}:
        dtype = np.dtype(f"U{max(map(len, array), default=0) or 1}")
    if dtype.kind not in "biufU":
        raise TypeError(f"Only numbers and strings can be stored, not {dtype}")
    chunks, is_text = [max(size, 1) for size in array.shape], dtype.kind == "U"
    # Zarr makes an object of each string, which takes 64 bytes or more.
    most, item = (
        (_TEXT_CHUNK_BYTES, dtype.itemsize + 64) if is_text else (_CHUNK_BYTES, dtype.itemsize)
    )
    chunks[0] = min(chunks[0], max(most // (item * math.prod(chunks[1:])), 1))
    stored = zarr.create_array(
        place.url,
        shape=array.shape,
        dtype=np.dtypes.StringDType() if is_text else dtype,  # Zarr specifies no fixed width
        chunks=tuple(chunks),
        compressors=_CODECS,
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
        zarr_format=3,
        storage_options=place.options,
    )
    checksum = 0
    for rows in _chunk_slices(stored):
        piece = array[rows].astype(dtype, copy=False)
        stored[rows] = piece.astype(stored.dtype, copy=False)
        checksum = google_crc32c.extend(checksum, piece.tobytes())
    return {"dtype": dtype.str, "shape": list(array.shape), "crc32c": checksum}


@retried
def _read_array(place: Folder, description: dict[str, Any], text_as_objects: bool) -> np.ndarray:
    # Zarr's errors are not chained to ours, as some cannot be pickled on their way from a worker.
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError):
        stored = zarr.open_array(place.url, mode="r", zarr_format=3, storage_options=place.options)
        dtype, checksum = np.dtype(description["dtype"]), 0
        as_objects = text_as_objects and dtype.kind == "U"
        array = np.empty(description["shape"], object if as_objects else dtype)
        for rows in _chunk_slices(stored):
            piece = np.asarray(stored[rows]).astype(dtype, copy=False)
            checksum = google_crc32c.extend(checksum, piece.tobytes())
            array[rows] = coded(piece).compact() if as_objects else piece
        # Zarr reads a missing chunk as zeros.
        if (stored.shape, checksum) == (array.shape, description["crc32c"]):
            return array
    raise DamagedStoreError(f"{place.url} is missing, or has a missing, short or altered chunk")


def _chunk_slices(stored: zarr.Array) -> list[slice]:
    step = stored.chunks[0]
    return [slice(start, start + step) for start in range(0, stored.shape[0], step)]
