"""Checkpoints: a folder of generations, of which the newest whole one counts.

A generation is whole once its manifest exists, and older ones are dropped only then. So whenever
the writer dies, there is a generation to go on from, or none was ever finished.
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import google_crc32c

from .parcels import Stored, sync_folders, write_file
from .workspace import GROUP, Folder, exists, filesystem

KIND, VERSION = "checkpoint", 1
_GENERATION = re.compile(r"pass-\d+-[0-9a-f]+")
_DRAFT = ".draft"


class Snapshot(NamedTuple):
    """The state of a fit between two passes, less its slabs, which can be made again."""

    notes: dict[str, Any]  # JSON
    parcels: dict[Any, Any]


class Checkpoint:
    """The checkpoint of a fit with these settings. Raises if the place holds anything else."""

    def __init__(
        self, location: Any, settings: dict[str, Any], storage_options: dict[str, Any] | None
    ) -> None:
        self._fs, self._path = filesystem(location, storage_options)
        self._header = {"kind": KIND, "version": VERSION, "settings": settings}
        names = self._names()
        if "zarr.json" in names:
            self._check(self._read(f"{self._path}/zarr.json").get("attributes", {}).get("xcdask"))
        elif set(names) - {f"zarr.json{_DRAFT}"}:
            raise self.refusal("it is not empty, and not a checkpoint")

    def refusal(self, reason: str) -> ValueError:
        """The error for a checkpoint that this fit cannot go on from."""
        return ValueError(
            f"Cannot use the checkpoint {self._path}: {reason}. It has been left as it is. "
            "Give checkpoint= another place, or delete this one to start afresh."
        )

    def latest(self) -> Snapshot | None:
        """The newest whole generation."""
        for name in sorted(filter(_GENERATION.fullmatch, self._names()), reverse=True):
            folder = f"{self._path}/{name}"
            if exists(self._fs, manifest := f"{folder}/manifest.json"):
                sealed = self._read(manifest)
                if sealed.get("crc32c") != _seal(content := sealed.get("content")):
                    raise OSError(f"{manifest} has been altered: its checksum does not match")
                parcels = {
                    tuple(entry["key"]): Stored.described(self._fs, folder, entry)
                    for entry in content["parcels"]
                }
                return Snapshot(content["notes"], parcels)
        return None

    @contextmanager
    def generation(self, number: int) -> Iterator[Folder]:
        """A folder to fill and `commit`. If that is done the others go; if not, it goes."""
        if "zarr.json" not in self._names():
            self._fs.makedirs(self._path, exist_ok=True)
            self._write(f"{self._path}/zarr.json", GROUP | {"attributes": {"xcdask": self._header}})
        name = f"pass-{number:09d}-{uuid.uuid4().hex[:8]}"
        folder = Folder(self._fs, f"{self._path}/{name}")
        try:
            folder.create()
            yield folder
        finally:
            whole = exists(self._fs, f"{folder.path}/manifest.json")
            for each in filter(_GENERATION.fullmatch, self._names()):
                if (each == name) != whole:
                    self._drop(each)

    def commit(self, folder: Folder, snapshot: Snapshot) -> None:
        """Make a generation whole. The snapshot's parcels must be stored in it."""
        parcels = [{"key": key} | parcel.describe() for key, parcel in snapshot.parcels.items()]
        content = {"notes": snapshot.notes, "parcels": parcels}
        self._write(f"{folder.path}/manifest.json", {"crc32c": _seal(content), "content": content})

    def _check(self, header: dict[str, Any] | None) -> None:
        if not header or header.get("kind") != KIND:
            raise self.refusal("it is a Zarr store, but not a checkpoint")
        if header["version"] > VERSION:
            raise self.refusal(f"its format, version {header['version']}, needs a newer xcdask")
        ours: Any = self._header["settings"]
        for name in ours | header["settings"]:
            if (saved := header["settings"].get(name)) != ours.get(name):
                raise self.refusal(f"it was made with {name}={saved!r}, not {ours.get(name)!r}")

    def _names(self) -> list[str]:
        paths = self._fs.ls(self._path, detail=False) if exists(self._fs, self._path) else []
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def _drop(self, name: str) -> None:
        if exists(self._fs, manifest := f"{self._path}/{name}/manifest.json"):
            self._fs.rm_file(manifest)  # first, so that half a generation never looks whole
        Folder(self._fs, f"{self._path}/{name}").remove()

    def _read(self, path: str) -> Any:
        try:
            return json.loads(self._fs.cat_file(path))
        except ValueError as error:
            raise OSError(f"{path} is damaged: {error}") from None

    def _write(self, path: str, content: Any) -> None:
        write_file(self._fs, path + _DRAFT, [json.dumps(content).encode()], durable=True)
        self._fs.mv(path + _DRAFT, path)
        sync_folders(self._fs, path)


def _seal(content: Any) -> int:
    return google_crc32c.value(json.dumps(content).encode())
