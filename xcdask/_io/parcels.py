"""Parcels: the bundles of arrays that tasks hand on, in memory or in Zarr.

A stored parcel is one uncompressed Zarr chunk of bytes, with a CRC-32C. It is written and read
straight from and into the arrays: zarr-python takes milliseconds to create an array, and copies it
twice, and a pass makes thousands of parcels under a memory limit. In a checkpoint the chunk has
its array's metadata beside it. A work file has none, which saves a request.
"""

import json
import uuid
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from fsspec import AbstractFileSystem
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from .._utils.sizes import LINE
from .folders import BUFFER, METADATA, ONE_REQUEST, DamagedStoreError, Folder
from .retries import retried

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
    path: str  # of the chunk
    fields: tuple[tuple[np.dtype, int], ...]  # the type and length of each array
    checksum: int

    @property
    def nbytes(self) -> int:
        """The size of the arrays."""
        return sum(dtype.itemsize * length for dtype, length in self.fields)

    @retried
    def load(self) -> Arrays:
        """The arrays, or an error that names the chunk: never zeros."""
        chunk = self.path
        arrays = [empty_on_a_line(length, dtype) for dtype, length in self.fields]
        try:
            whole = self.fs.async_impl and self.nbytes <= ONE_REQUEST
            with (
                BytesIO(self.fs.cat_file(chunk, start=0, end=self.nbytes + 4))
                if whole
                else self.fs.open(chunk, "rb", block_size=BUFFER) as file
            ):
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
        return {"name": self.path.split("/")[-2], "fields": fields, "crc32c": self.checksum}

    @classmethod
    def described(cls, folder: Folder, entry: dict[str, Any]) -> "Stored":
        """The parcel in `folder` that `describe` gave this entry for."""
        fields = tuple((descr_to_dtype(descr), length) for descr, length in entry["fields"])
        return cls(folder.fs, f"{folder.path}/{entry['name']}/{_CHUNK}", fields, entry["crc32c"])


Parcel = Held | Stored


def checksum(arrays: Arrays) -> int:
    """The CRC-32C of the arrays' bytes."""
    crc = 0
    for array in arrays:
        crc = google_crc32c.extend(crc, array.view("u1"))
    return crc


def store(folder: Folder, name: str, arrays: Arrays) -> Stored:
    """Store 1-D arrays as a work file, under a name never used before: a task may run twice."""
    return _write(folder, _unique(name), arrays, durable=False)


def store_as_array(folder: Folder, name: str, arrays: Arrays) -> Stored:
    """The same, as a Zarr array that outlasts a power cut."""
    (place := folder / _unique(name)).make()
    parcel = _write(place, _CHUNK, arrays, durable=True)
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
    place.write(METADATA, [json.dumps(metadata).encode()])
    return parcel


def discard(folder: Folder, parcels: Iterable[Any]) -> None:
    """Delete those of the parcels that are work files in the folder."""
    paths = (parcel.path.rpartition("/") for parcel in parcels if isinstance(parcel, Stored))
    folder.delete([name for parent, _, name in paths if parent == folder.path])


def _unique(name: str) -> str:
    return f"{name}-{uuid.uuid4().hex[:12]}"


def _write(folder: Folder, name: str, arrays: Arrays, durable: bool) -> Stored:
    arrays = [np.ascontiguousarray(array) for array in arrays]
    fields = tuple((array.dtype, len(array)) for array in arrays)
    parcel = Stored(folder.fs, f"{folder.path}/{name}", fields, checksum(arrays))
    pieces = [*(array.view("u1").data for array in arrays), parcel.checksum.to_bytes(4, "little")]
    folder.write(name, pieces, durable)
    return parcel


def empty_on_a_line(length: int, dtype: np.dtype) -> np.ndarray:
    """An empty array that starts on a cache line, as the tiles of a panel should."""
    padded = np.empty(length * dtype.itemsize + 4 * LINE, "u1")
    return padded[-padded.ctypes.data % (4 * LINE) :][: length * dtype.itemsize].view(dtype)
