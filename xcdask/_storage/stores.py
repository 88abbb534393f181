"""What every store shares: a versioned manifest, checked arrays, and writes that fail safely.

Each write fills a new *generation* folder and then names it in the manifest, the root's
`zarr.json`. That one key is the only thing ever replaced, so no rename is needed, and the old
contents stay readable until the new ones are whole::

    with create_store("model.zarr", "model", 1) as store:
        store.contents["bias"] = store.folder.write("bias", {"values": bias})  # or in a task

    store = open_store("model.zarr", "model", 1)
    bias = store.folder.read(store.contents["bias"])["values"]
"""

import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import fsspec
import google_crc32c
import numpy as np
import scipy.sparse as sp
import zarr
from fsspec.implementations.local import LocalFileSystem
from zarr.codecs import BloscCodec, Crc32cCodec

from .chunks import csr_view
from .workspace import exists

Address = str | os.PathLike[str]
Options = Mapping[str, Any] | None
Record = dict[str, Any]
"""What `Folder.write` returns and `Folder.read` takes: a group's name and checksums, as JSON."""

CSR_ARRAYS = ("data", "indices", "indptr")

_GENERATION = re.compile(r"generation-[0-9a-f]{16}")
_CHUNK_BYTES = 2**26
# The checksum codec keeps damaged bytes away from the decompressor.
_CODECS = (BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec())


class DamagedStoreError(ValueError):
    """Part of a store is missing, cut short or altered."""


class Folder:
    """A path or fsspec URL that holds groups of arrays. It is small, and tasks may take it."""

    def __init__(self, address: Address, storage_options: Options = None) -> None:
        self.url = os.fspath(address).rstrip("/") or "/"
        self.options = dict(storage_options) if storage_options else None
        filesystem, path = self.locate()
        if isinstance(filesystem, LocalFileSystem):
            # Absolute, for workers; and a plain path, for which Zarr's writes are atomic.
            self.url, self.options = path, None

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.url}/{name}", self.options)

    def locate(self) -> tuple[fsspec.AbstractFileSystem, str]:
        """Return the file system, with no stale listings, and the folder's path on it."""
        filesystem, path = fsspec.url_to_fs(self.url, **(self.options or {}))
        filesystem.invalidate_cache()
        return filesystem, path

    def write(
        self, name: str, arrays: Mapping[str, np.ndarray], attributes: dict[str, Any] | None = None
    ) -> Record:
        """Write arrays of numbers or strings as one group, and return its record.

        Every call writes under new keys, so a task that runs twice does no harm.
        """
        self.check_visible()
        group = f"{name}-{uuid.uuid4().hex[:8]}"
        (self / group)._create_group(attributes)
        for key, array in arrays.items():
            _write_array(self / f"{group}/{key}", array)
        return {"group": group, "arrays": {key: _describe(array) for key, array in arrays.items()}}

    def read(self, record: Record, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """Return a group's arrays, or the named ones, exactly as they were written."""
        try:
            return {
                key: _read_array(self / f"{record['group']}/{key}", record["arrays"][key])
                for key in (record["arrays"] if names is None else names)
            }
        except DamagedStoreError:
            self.check_visible()
            raise

    def write_csr(self, name: str, matrix: sp.csr_array, **others: np.ndarray) -> Record:
        """Write a CSR matrix in anndata's layout, with any other arrays beside its three."""
        shape = [int(size) for size in matrix.shape]
        attributes = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape}
        arrays = {key: getattr(matrix, key) for key in CSR_ARRAYS}
        return self.write(name, arrays | others, attributes) | {"shape": shape}

    def read_csr(self, record: Record) -> sp.csr_array:
        """Return the matrix that `write_csr` wrote. `read` gives the other arrays."""
        data, indices, indptr = self.read(record, CSR_ARRAYS).values()
        return csr_view(data, indices, indptr, record["shape"][1])

    def _create_group(self, attributes: dict[str, Any] | None = None) -> zarr.Group:
        return zarr.open_group(
            self.url, mode="a", zarr_format=3, attributes=attributes, storage_options=self.options
        )

    def _entries(self) -> list[str]:
        filesystem, path = self.locate()
        if not exists(filesystem, path):
            return []
        names = (entry.rstrip("/") for entry in filesystem.ls(path, detail=False))
        # Some object stores list an empty folder's own marker.
        return [
            name.rpartition("/")[2] for name in names if name != path or filesystem.isfile(name)
        ]

    def _remove(self) -> None:
        filesystem, path = self.locate()
        with suppress(OSError):  # what stays is harmless, and the next write removes it
            filesystem.rm(path, recursive=True)

    def check_visible(self, marker: str = "zarr.json") -> None:
        """Raise an error that says what to do if this process cannot see the folder's marker."""
        filesystem, path = self.locate()
        if not exists(filesystem, f"{path}/{marker}"):
            raise FileNotFoundError(
                f"This process cannot see {self.url}. If it is a Dask worker on another machine, "
                "put the store (or Dask's temporary-directory, for a temporary one) on a file "
                "system that every worker mounts at the same path, or use a URL such as s3://. "
                "Otherwise the store has been replaced or removed since it was opened."
            )


class Store(NamedTuple):
    """Where a store's groups are, and the JSON that describes them, their records included."""

    folder: Folder
    contents: dict[str, Any]


@contextmanager
def create_store(
    address: Address,
    kind: str,
    version: int,
    *,
    overwrite: bool = False,
    storage_options: Options = None,
) -> Iterator[Store]:
    """Give an empty store to fill, and commit it if the block ends without an error.

    A store of this kind that is there is replaced only with `overwrite`, and only at that moment.
    Anything else that is there, bar the remains of a killed write, is a `FileExistsError`.
    """
    root = Folder(address, storage_options)
    filesystem, path = root.locate()
    is_new = not exists(filesystem, path)
    replaces = read_manifest(root)
    if replaces and replaces["kind"] != kind:
        raise FileExistsError(
            f"{root.url} is a {replaces['kind']} store, so a {kind} store never replaces it; "
            "remove it or choose another path"
        )
    if replaces and not overwrite:
        raise FileExistsError(f"{root.url} already exists; pass overwrite=True to replace it")
    if not replaces and not all(map(_GENERATION.fullmatch, root._entries())):
        raise FileExistsError(
            f"{root.url} exists and is not an xcdask store, so it is never overwritten; "
            "remove it or choose another path"
        )
    generation = f"generation-{uuid.uuid4().hex[:16]}"
    store = Store(root / generation, {})
    try:
        store.folder._create_group()
        yield store
        store.folder.check_visible()  # another writer may have committed, and removed it
        manifest = {"kind": kind, "version": version, "generation": generation}
        manifest |= {"contents": store.contents, "crc32c": _json_checksum(store.contents)}
        # Opening sets the attributes of a new group only, and updating needs a group.
        root._create_group({"xcdask": manifest}).update_attributes({"xcdask": manifest})
    finally:
        # Ask the store what happened: a write that reported an error may still have landed.
        if (read_manifest(root) or {}).get("generation") == generation:
            for name in root._entries():
                if _GENERATION.fullmatch(name) and name != generation:
                    (root / name)._remove()
        else:
            store.folder._remove()
            if is_new and not root._entries():
                root._remove()


def check_writable(address: Address, kind: str, *, overwrite: bool) -> None:
    """Raise now what `create_store` would raise later, by starting a write and abandoning it."""

    class Abandoned(Exception):
        pass

    with suppress(Abandoned), create_store(address, kind, 0, overwrite=overwrite):
        raise Abandoned


def open_store(
    address: Address, kind: str, version: int, *, storage_options: Options = None
) -> Store:
    """Open a whole store of this kind, whose format is `version` or older."""
    root = Folder(address, storage_options)
    manifest = read_manifest(root)
    if manifest is None:
        entries = root._entries()
        if not entries:
            raise FileNotFoundError(f"There is no store at {root.url}")
        if any(map(_GENERATION.fullmatch, entries)):
            raise DamagedStoreError(
                f"{root.url}/zarr.json is missing or damaged: was the store's writing cut short?"
            )
        raise ValueError(f"{root.url} is not an xcdask {kind} store")
    if manifest["kind"] != kind:
        raise ValueError(f"{root.url} is a {manifest['kind']} store, not a {kind} store")
    if manifest["version"] > version:
        raise ValueError(
            f"{root.url} has {kind} format version {manifest['version']}, and this xcdask reads "
            f"up to version {version}; upgrade xcdask"
        )
    generation, contents = manifest.get("generation", ""), manifest.get("contents", {})
    if not _GENERATION.fullmatch(generation) or manifest.get("crc32c") != _json_checksum(contents):
        raise DamagedStoreError(f"{root.url}/zarr.json has been altered")
    return Store(root / generation, contents)


def read_manifest(root: Folder) -> dict[str, Any] | None:
    """Return a store's manifest, with its `kind` and `version`; None if no store is there."""
    filesystem, path = root.locate()
    try:
        manifest = json.loads(filesystem.cat_file(f"{path}/zarr.json"))["attributes"]["xcdask"]
        return manifest | {"kind": str(manifest["kind"]), "version": int(manifest["version"])}
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def _json_checksum(contents: dict[str, Any]) -> int:
    as_read = json.loads(json.dumps(contents))  # keys become strings, which sort differently
    return google_crc32c.value(json.dumps(as_read, sort_keys=True, separators=(",", ":")).encode())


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


def _read_array(place: Folder, description: dict[str, Any]) -> np.ndarray:
    # Zarr's errors are not chained to ours, as some cannot be pickled on their way from a worker.
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError):
        stored = zarr.open_array(place.url, mode="r", zarr_format=3, storage_options=place.options)
        array = np.asarray(stored[...]).astype(description["dtype"], copy=False)
        if _describe(array) == description:  # Zarr reads a missing chunk as zeros
            return array
    raise DamagedStoreError(f"{place.url} is missing, or has a missing, short or altered chunk")
