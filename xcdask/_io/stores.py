"""What every store shares: a versioned manifest, and writes that fail safely.

A store's generations (see `generations`) are committed by naming one in the manifest, which is the
root's `zarr.json`::

    with create_store("model.zarr", "model", 1) as store:
        store.contents["bias"] = write_group(store.folder, "bias", {"values": bias})  # or in a task

    store = open_store("model.zarr", "model", 1)
    bias = read_group(store.folder, store.contents["bias"])["values"]
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import google_crc32c

from .._utils.messages import Argument, Message
from .folders import DRAFT, GROUP, METADATA, Address, DamagedStoreError, Folder, Options
from .generations import new_generation

_GENERATION = re.compile(r"generation-[0-9a-f]{16}")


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
    root = Folder.to_write(address, storage_options)
    is_new = not root.exists()
    replaces = read_manifest(root)
    if replaces and replaces["kind"] != kind:
        raise FileExistsError(
            f"{root.url} is a {replaces['kind']} store, so a {kind} store never replaces it; "
            "remove it or choose another path"
        )
    if replaces and not overwrite:
        raise FileExistsError(
            Message(
                f"{root.url} already exists; pass ", Argument("overwrite", True), " to replace it"
            )
        )
    if not replaces and not all(
        map(_GENERATION.fullmatch, set(root.entries()) - {METADATA + DRAFT})
    ):
        raise FileExistsError(
            f"{root.url} exists and is not an xcdask store, so it is never overwritten; "
            "remove it or choose another path"
        )
    generation = f"generation-{uuid.uuid4().hex[:16]}"

    def is_committed() -> bool:
        return (read_manifest(root) or {}).get("generation") == generation

    try:
        with new_generation(root, generation, _GENERATION, is_committed) as folder:
            store = Store(folder, {})
            yield store
            folder.check_visible()  # another writer may have committed, and removed it
            manifest = {"kind": kind, "version": version, "generation": generation}
            manifest |= {"contents": store.contents, "crc32c": _json_checksum(store.contents)}
            root.replace_json(METADATA, GROUP | {"attributes": {"xcdask": manifest}})
    finally:
        if is_new and not root.entries():
            root.remove()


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
        entries = root.entries()
        if not entries:
            raise FileNotFoundError(f"There is no store at {root.url}")
        if any(map(_GENERATION.fullmatch, entries)):
            raise DamagedStoreError(
                f"{root.url}/{METADATA} is missing or damaged: was the store's writing cut short?"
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
        raise DamagedStoreError(f"{root.url}/{METADATA} has been altered")
    return Store(root / generation, contents)


def read_manifest(root: Folder) -> dict[str, Any] | None:
    """Return a store's manifest, with its `kind` and `version`; None if no store is there."""
    try:
        manifest = root.read_json(METADATA)["attributes"]["xcdask"]
        return manifest | {"kind": str(manifest["kind"]), "version": int(manifest["version"])}
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def _json_checksum(contents: dict[str, Any]) -> int:
    as_read = json.loads(json.dumps(contents))  # keys become strings, which sort differently
    return google_crc32c.value(json.dumps(as_read, sort_keys=True, separators=(",", ":")).encode())
