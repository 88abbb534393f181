"""Parcels: the bundles of arrays that tasks hand on, in memory or in Zarr.

A stored parcel is a Zarr array of bytes, in one uncompressed chunk with a CRC-32C. It is written
and read straight from and into the arrays: zarr-python takes milliseconds to create an array, and
copies it twice, and a pass makes thousands of parcels under a memory limit.
"""

import json
import uuid
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from fsspec import AbstractFileSystem
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from .folders import BUFFER, METADATA, DamagedStoreError, Folder

Arrays = Sequence[np.ndarray]
_CHUNK = "c.0"


class Held(NamedTuple):
    """A parcel in memory. Its arrays are shared, and must not be changed."""

    arrays: Arrays

    @property
    def nbytes(self) -> int:
        """The size of the arrays."""
        return sum(array.nbytes for array in self.arrays)

    def load(self) -> Arrays:
        """The arrays."""
        return self.arrays


class Stored(NamedTuple):
    """A parcel in Zarr."""

    fs: AbstractFileSystem
    path: str
    fields: tuple[tuple[np.dtype, int], ...]  # the type and length of each array
    checksum: int

    @property
    def nbytes(self) -> int:
        """The size of the arrays."""
        return sum(dtype.itemsize * length for dtype, length in self.fields)

    def load(self) -> Arrays:
        """The arrays, or an error that names the chunk: never zeros."""
        chunk = f"{self.path}/{_CHUNK}"
        arrays = [np.empty(length, dtype) for dtype, length in self.fields]
        try:
            with self.fs.open(chunk, "rb", block_size=BUFFER) as file:
                n_bytes = sum(file.readinto(array.view("u1").data) for array in arrays)
                trailer = file.read(5)
        except FileNotFoundError:
            raise DamagedStoreError(f"The chunk {chunk} is missing") from None
        if n_bytes < self.nbytes or len(trailer) < 4:
            raise DamagedStoreError(f"The chunk {chunk} is cut short")
        if checksum(arrays) != self.checksum or trailer != self.checksum.to_bytes(4, "little"):
            raise DamagedStoreError(
                f"The chunk {chunk} has been altered: its checksum does not match"
            )
        return arrays

    def describe(self) -> dict[str, Any]:
        """What `described` needs, as JSON."""
        fields = [[dtype_to_descr(dtype), length] for dtype, length in self.fields]
        return {"name": self.path.rpartition("/")[2], "fields": fields, "crc32c": self.checksum}

    @classmethod
    def described(cls, folder: Folder, entry: dict[str, Any]) -> "Stored":
        """The parcel in `folder` that `describe` gave this entry for."""
        fields = tuple((descr_to_dtype(descr), length) for descr, length in entry["fields"])
        return cls(folder.fs, f"{folder.path}/{entry['name']}", fields, entry["crc32c"])


Parcel = Held | Stored


def checksum(arrays: Arrays) -> int:
    """The CRC-32C of the arrays' bytes."""
    crc = 0
    for array in arrays:
        crc = google_crc32c.extend(crc, array.view("u1"))
    return crc


def store(folder: Folder, name: str, arrays: Arrays, durable: bool = False) -> Stored:
    """Store 1-D arrays under a name never used before, so that a task may run twice.

    A task that outlives its fit stops here, and leaves nothing behind.
    """
    try:
        return _write(folder, name, arrays, durable)
    finally:
        try:
            folder.check_visible()
        except FileNotFoundError:
            folder.remove()
            raise


def discard(folder: Folder, parcels: Iterable[Parcel]) -> None:
    """Delete those of the parcels that are stored in the folder."""
    for parcel in parcels:
        if isinstance(parcel, Stored) and parcel.path.startswith(f"{folder.path}/"):
            folder.fs.rm(parcel.path, recursive=True)


def _write(folder: Folder, name: str, arrays: Arrays, durable: bool) -> Stored:
    fs = folder.fs
    arrays = [np.ascontiguousarray(array) for array in arrays]
    fields = tuple((array.dtype, len(array)) for array in arrays)
    name = f"{name}-{uuid.uuid4().hex[:12]}"
    parcel = Stored(fs, f"{folder.path}/{name}", fields, checksum(arrays))
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [parcel.nbytes],
        "data_type": "uint8",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [parcel.nbytes]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0,
        "codecs": [{"name": "bytes"}, {"name": "crc32c"}],
        "attributes": {"fields": parcel.describe()["fields"]},
    }
    fs.makedirs(parcel.path, exist_ok=True)
    pieces = [*(array.view("u1").data for array in arrays), parcel.checksum.to_bytes(4, "little")]
    folder.write(f"{name}/{_CHUNK}", pieces, durable)
    folder.write(f"{name}/{METADATA}", [json.dumps(metadata).encode()])
    return parcel
