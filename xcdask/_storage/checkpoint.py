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

from .folders import METADATA, Address, Folder, Options
from .parcels import GROUP, Stored, open_folder, sync_folders, write_file

KIND, VERSION = "checkpoint", 1
_GENERATION = re.compile(r"pass-\d+-[0-9a-f]+")
_MANIFEST, _DRAFT = "manifest.json", ".draft"


class Snapshot(NamedTuple):
    """The state of a fit between two passes, less its slabs, which can be made again."""

    notes: dict[str, Any]  # JSON
    parcels: dict[Any, Any]


class Checkpoint:
    """The checkpoint of a fit with these settings. Raises if the place holds anything else."""

    def __init__(self, address: Address, settings: dict[str, Any], options: Options) -> None:
        self._root = Folder.to_write(address, options)
        self._header = {"kind": KIND, "version": VERSION, "settings": settings}
        names = self._root.entries()
        if METADATA in names:
            self._check(_read(self._root, METADATA).get("attributes", {}).get("xcdask"))
        elif set(names) - {METADATA + _DRAFT}:
            raise self.refusal("it is not empty, and not a checkpoint")

    def refusal(self, reason: str) -> ValueError:
        """The error for a checkpoint that this fit cannot go on from."""
        return ValueError(
            f"Cannot use the checkpoint {self._root.path}: {reason}. It has been left as it is. "
            "Give checkpoint= another place, or delete this one to start afresh."
        )

    def latest(self) -> Snapshot | None:
        """The newest whole generation."""
        for folder in sorted(self._generations(), key=lambda each: each.path, reverse=True):
            if folder.exists(_MANIFEST):
                sealed = _read(folder, _MANIFEST)
                if sealed.get("crc32c") != _seal(content := sealed.get("content")):
                    raise OSError(
                        f"{folder.path}/{_MANIFEST} has been altered: its checksum does not match"
                    )
                parcels = {tuple(e["key"]): Stored.described(folder, e) for e in content["parcels"]}
                return Snapshot(content["notes"], parcels)
        return None

    @contextmanager
    def generation(self, number: int) -> Iterator[Folder]:
        """A folder to fill and `commit`. If that is done the others go; if not, it goes."""
        if not self._root.exists(METADATA):
            self._root.fs.makedirs(self._root.path, exist_ok=True)
            _write(self._root, METADATA, GROUP | {"attributes": {"xcdask": self._header}})
        folder = self._root / f"pass-{number:09d}-{uuid.uuid4().hex[:8]}"
        try:
            open_folder(folder)
            yield folder
        finally:
            whole = folder.exists(_MANIFEST)
            for each in self._generations():
                if (each.path == folder.path) != whole:
                    _drop(each)

    def commit(self, folder: Folder, snapshot: Snapshot) -> None:
        """Make a generation whole. The snapshot's parcels must be stored in it."""
        parcels = [{"key": key} | parcel.describe() for key, parcel in snapshot.parcels.items()]
        content = {"notes": snapshot.notes, "parcels": parcels}
        _write(folder, _MANIFEST, {"crc32c": _seal(content), "content": content})

    def _check(self, header: dict[str, Any] | None) -> None:
        if not header or header.get("kind") != KIND:
            raise self.refusal("it is a Zarr store, but not a checkpoint")
        if header["version"] > VERSION:
            raise self.refusal(f"its format, version {header['version']}, needs a newer xcdask")
        ours: Any = self._header["settings"]
        for name in ours | header["settings"]:
            if (saved := header["settings"].get(name)) != ours.get(name):
                raise self.refusal(f"it was made with {name}={saved!r}, not {ours.get(name)!r}")

    def _generations(self) -> list[Folder]:
        return [self._root / name for name in self._root.entries() if _GENERATION.fullmatch(name)]


def _drop(generation: Folder) -> None:
    if generation.exists(_MANIFEST):  # this first, so that half a generation never looks whole
        generation.fs.rm_file(f"{generation.path}/{_MANIFEST}")
    generation.remove()


def _read(folder: Folder, name: str) -> Any:
    try:
        return json.loads(folder.fs.cat_file(f"{folder.path}/{name}"))
    except ValueError as error:
        raise OSError(f"{folder.path}/{name} is damaged: {error}") from None


def _write(folder: Folder, name: str, content: Any) -> None:
    path = f"{folder.path}/{name}"
    write_file(folder.fs, path + _DRAFT, [json.dumps(content).encode()], durable=True)
    folder.fs.mv(path + _DRAFT, path)
    sync_folders(folder.fs, path)


def _seal(content: Any) -> int:
    return google_crc32c.value(json.dumps(content).encode())
