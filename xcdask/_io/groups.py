"""Groups of arrays in Zarr, which are read back exactly as they were written or not at all."""

import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import google_crc32c
import numpy as np
import scipy.sparse as sp
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from .chunks import csr_view
from .folders import DamagedStoreError, Folder
from .retries import retried

Record = dict[str, Any]
"""What `write_group` returns and `read_group` takes: a group's name and checksums, as JSON."""

CSR_ARRAYS = ("data", "indices", "indptr")

_CHUNK_BYTES = 2**26
# The checksum codec keeps damaged bytes away from the decompressor.
_CODECS = (BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec())


@retried
def write_group(
    folder: Folder,
    name: str,
    arrays: Mapping[str, np.ndarray],
    attributes: dict[str, Any] | None = None,
) -> Record:
    """Write arrays of numbers or strings under new keys, so that a task may run twice."""
    folder.check_visible()
    group = f"{name}-{uuid.uuid4().hex[:8]}"
    (folder / group).create(attributes)
    for key, array in arrays.items():
        _write_array(folder / f"{group}/{key}", array)
    return {"group": group, "arrays": {key: _describe(array) for key, array in arrays.items()}}


def read_group(
    folder: Folder, record: Record, names: Iterable[str] | None = None
) -> dict[str, np.ndarray]:
    """A group's arrays, or the named ones."""
    try:
        return {
            key: _read_array(folder / f"{record['group']}/{key}", record["arrays"][key])
            for key in (record["arrays"] if names is None else names)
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


def _describe(array: np.ndarray) -> dict[str, Any]:
    checksum = google_crc32c.value(array.tobytes())
    return {"dtype": array.dtype.str, "shape": list(array.shape), "crc32c": checksum}


def _write_array(place: Folder, array: np.ndarray) -> None:
    if array.dtype.kind not in "biufU":
        raise TypeError(f"Only numbers and strings can be stored, not {array.dtype}")
    chunks = [max(size, 1) for size in array.shape]
    if array.nbytes > _CHUNK_BYTES:
        chunks[0] = max(len(array) * _CHUNK_BYTES // array.nbytes, 1)
    if array.dtype.kind == "U":  # Zarr specifies strings of variable length only
        array = array.astype(np.dtypes.StringDType())
    stored = zarr.create_array(
        place.url,
        shape=array.shape,
        dtype=array.dtype,
        chunks=tuple(chunks),
        compressors=_CODECS,
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
        zarr_format=3,
        storage_options=place.options,
    )
    stored[...] = array


@retried
def _read_array(place: Folder, description: dict[str, Any]) -> np.ndarray:
    # Zarr's errors are not chained to ours, as some cannot be pickled on their way from a worker.
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError):
        stored = zarr.open_array(place.url, mode="r", zarr_format=3, storage_options=place.options)
        array = np.asarray(stored[...]).astype(description["dtype"], copy=False)
        if _describe(array) == description:  # Zarr reads a missing chunk as zeros
            return array
    raise DamagedStoreError(f"{place.url} is missing, or has a missing, short or altered chunk")
