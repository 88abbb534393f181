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

from .._utils.messages import Argument, Either, Message
from .claims import CLAIM, Claim
from .folders import GROUP, METADATA, Address, DamagedStoreError, Folder, Options, is_draft
from .parcels import Stored
from .temporary import TemporaryFolder

KIND, VERSION = "checkpoint", 3
_GENERATION = re.compile(r"pass-\d+-[0-9a-f]+")
_MANIFEST = "manifest.json"


class Manifest(NamedTuple):
    """What a generation holds, as it is on disk. The solvers give both parts their types."""

    notes: dict[str, Any]
    parcels: list[
        tuple[tuple[Any, ...], Stored]
    ]  # a key comes once for each of its pages, in order


class Checkpoint:
    """The checkpoint of a fit with these settings. Raises if the place holds anything else."""

    def __init__(self, address: Address, settings: dict[str, Any], options: Options) -> None:
        self._root = Folder.to_write(address, options)
        self._header = {"kind": KIND, "version": VERSION, "settings": settings}
        self._is_current = False
        self._claim: Claim | None = None
        self._check_place()

    @contextmanager
    def held(self, work: TemporaryFolder) -> Iterator[None]:
        """Keep other fits out, and remove the work files of those that were killed in here."""
        self._root.make()
        self._claim = claim = Claim(self._root, work.token)
        with claim.kept_alive():
            for token in claim.others():
                if not claim.is_void(token):
                    raise self._in_use("is using it")
                work.remove_sibling(token)
                claim.remove(token)
            self._check_place()  # another fit may have come and gone
            try:
                yield
            except OSError:
                self._check_held()  # if not, that is why files are missing
                raise
            self._remove_remains()

    def refusal(self, *reason: Any) -> ValueError:
        """The error for a checkpoint that this fit cannot go on from."""
        return ValueError(
            Message(
                f"Cannot use the checkpoint {self._root.path}: ",
                *reason,
                ". It has been left as it is. Give ",
                Either("checkpoint=", "--checkpoint"),
                " another place, or delete this one to start afresh.",
            )
        )

    def latest(self) -> Manifest | None:
        """The newest whole generation."""
        for folder in reversed(self._generations()):
            if folder.exists(_MANIFEST):
                sealed = folder.read_json(_MANIFEST)
                if sealed.get("crc32c") != _seal(content := sealed.get("content")):
                    raise DamagedStoreError(
                        f"{folder.path}/{_MANIFEST} has been altered: its checksum does not match"
                    )
                parcels = [
                    (tuple(e["key"]), Stored.described(folder, e)) for e in content["parcels"]
                ]
                return Manifest(content["notes"], parcels)
        return None

    @contextmanager
    def generation(self, number: int) -> Iterator[Folder]:
        """A folder to fill and `commit`. If that is done the others go; if not, it goes.

        Number 0 is only a trial, which leaves a checkpoint of an older version as it is.
        """
        if (number and not self._is_current) or not self._root.exists(METADATA):
            self._root.replace_json(METADATA, GROUP | {"attributes": {"xcdask": self._header}})
            self._is_current = True
        folder = self._root / f"pass-{number:09d}-{uuid.uuid4().hex[:8]}"
        try:
            folder.create()
            yield folder
        finally:
            # Ask the store what happened: a write that reported an error may still have landed.
            is_committed = folder.exists(_MANIFEST)
            for each in self._generations():
                if (each.path == folder.path) != is_committed:
                    each.remove(_MANIFEST)

    def commit(self, folder: Folder, manifest: Manifest) -> None:
        """Make a generation whole. The manifest's parcels must be stored in it."""
        self._check_held()
        parcels = [{"key": key} | parcel.describe() for key, parcel in manifest.parcels]
        content = {"notes": manifest.notes, "parcels": parcels}
        folder.replace_json(_MANIFEST, {"crc32c": _seal(content), "content": content})

    def _generations(self) -> list[Folder]:
        """Those that are there, whole or not, oldest first."""
        return [self._root / n for n in sorted(self._root.entries()) if _GENERATION.fullmatch(n)]

    def _remove_remains(self) -> None:
        """Of killed clients and of tasks that ran twice, which no later generation will replace."""
        if not (self._claim and self._claim.stands() and (manifest := self.latest())):
            return
        found = self._generations()
        last = next(folder for folder in reversed(found) if folder.exists(_MANIFEST))
        named = {parcel.describe()["name"] for _, parcel in manifest.parcels}
        unnamed = set(last.entries()) - named - {METADATA, _MANIFEST}
        for folder in [*(each for each in found if each is not last), *(last / n for n in unnamed)]:
            folder.remove(_MANIFEST)
        self._root.delete([*filter(is_draft, self._root.entries())])

    def _in_use(self, how: str) -> ValueError:
        return ValueError(
            Message(
                f"Cannot use the checkpoint {self._root.path}: another fit {how}. Wait for that "
                "one to end, or give ",
                Either("checkpoint=", "--checkpoint"),
                " another place.",
            )
        )

    def _check_held(self) -> None:
        if self._claim and not self._claim.stands():
            raise self._in_use("took it over while this one gave no sign of life")

    def _check_place(self) -> None:
        names = [name for name in self._root.entries() if not CLAIM.fullmatch(name)]
        if METADATA in names:
            self._check(self._root.read_json(METADATA).get("attributes", {}).get("xcdask"))
        elif not all(map(is_draft, names)):
            raise self.refusal("it is not empty, and not a checkpoint")

    def _check(self, header: dict[str, Any] | None) -> None:
        if not header or header.get("kind") != KIND:
            raise self.refusal("it is a Zarr store, but not a checkpoint")
        if header["version"] > VERSION:
            raise self.refusal(f"its format, version {header['version']}, needs a newer xcdask")
        self._is_current = header["version"] == VERSION
        ours: Any = self._header["settings"]
        for name in ours:
            if (saved := header["settings"].get(name)) != ours.get(name):
                raise self.refusal(
                    "it was made with ",
                    Argument(name),
                    Either("=", " "),
                    f"{saved!r}, not {ours.get(name)!r}",
                )


def is_unfinished(generation: Folder) -> bool:
    """Whether a generation is there, and has not been committed."""
    return generation.exists(METADATA) and not generation.exists(_MANIFEST)


def _seal(content: Any) -> int:
    return google_crc32c.value(json.dumps(content).encode())
