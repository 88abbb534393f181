"""What every store shares: a versioned manifest, and writes that fail safely.

Each write fills a new folder, a *generation*, and commits it by naming it in the manifest, which is
the root's `zarr.json`. Older generations go only after that. So no folder is ever renamed, and
whenever a writer dies, the last whole contents can still be read::

    with create_store("model.zarr", "model", 1) as store:
        store.contents["bias"] = write_group(store.folder, "bias", {"values": bias})  # or in a task

    store = open_store("model.zarr", "model", 1)
    bias = read_group(store.folder, store.contents["bias"])["values"]
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import google_crc32c

from .._utils.interrupts import Abandoned
from .._utils.messages import Argument, Message
from .._utils.processes import new_token
from .claims import CLAIM, Claim
from .folders import GROUP, METADATA, Address, DamagedStoreError, Folder, Options, is_draft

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
    is_new, token = not root.exists(), new_token()
    _check_place(root, kind, overwrite)
    claim, generation = Claim(root, token), _generation(token)
    store = Store(root / generation, {})
    try:
        root.make()
        with claim.kept_alive():
            store.folder.create()
            yield store
            store.folder.sync()
            _check_place(root, kind, overwrite)  # another writer may have come since
            if not claim.stands():
                raise FileNotFoundError(f"{root.url} was removed or taken over during the write")
            manifest = {"kind": kind, "version": version, "generation": generation}
            manifest |= {"contents": store.contents, "crc32c": _json_checksum(store.contents)}
            root.replace_json(METADATA, GROUP | {"attributes": {"xcdask": manifest}}, overwrite)
    finally:
        # Ask the store what happened: a write that reported an error may still have landed.
        if _committed(root) == generation:
            _remove_others(root, claim)
        else:
            store.folder.remove()
        if is_new and not root.is_object_store:
            with suppress(OSError):  # unless it is empty
                root.fs.rmdir(root.path)


def check_writable(address: Address, kind: str, *, overwrite: bool) -> None:
    """Raise now what `create_store` would raise later, by starting a write and abandoning it."""
    with suppress(Abandoned), create_store(address, kind, 0, overwrite=overwrite):
        raise Abandoned


def already_there(address: str) -> FileExistsError:
    """The error for what may be replaced, but only when that is asked for."""
    advice = "; pass ", Argument("overwrite", True), " to replace it"
    return FileExistsError(Message(f"{address} already exists", *advice))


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


def _check_place(root: Folder, kind: str, overwrite: bool) -> None:
    names = root.entries()  # before the manifest, which may be on its way
    manifest = read_manifest(root)
    if manifest and manifest["kind"] != kind:
        cause = f"is a {manifest['kind']} store, so a {kind} store never replaces it"
    elif manifest and not overwrite:
        raise already_there(root.url)
    elif manifest or all(map(_is_remains, names)):
        return
    else:
        cause = "exists and is not an xcdask store, so it is never overwritten"
    raise FileExistsError(f"{root.url} {cause}; remove it or choose another path")


def _is_remains(name: str) -> bool:
    return bool(_GENERATION.fullmatch(name) or CLAIM.fullmatch(name) or is_draft(name))


def _generation(token: str) -> str:
    return f"generation-{token[-16:]}"


def _committed(root: Folder) -> str | None:
    return (read_manifest(root) or {}).get("generation")


def _remove_others(root: Folder, claim: Claim) -> None:
    """A writer holds a claim from before its generation is made until after it is committed. So one
    that has no claim, and that the manifest is then found not to name, will never be named.
    """
    names = root.entries()
    for token in filter(claim.is_void, claim.others()):
        claim.remove(token)
    unfinished = {*map(_generation, claim.others())}
    if current := _committed(root):
        for name in {*filter(_GENERATION.fullmatch, names)} - unfinished - {current}:
            (root / name).remove()
    if not unfinished:
        root.delete([*filter(is_draft, names)])


def _json_checksum(contents: dict[str, Any]) -> int:
    as_read = json.loads(json.dumps(contents))  # keys become strings, which sort differently
    return google_crc32c.value(json.dumps(as_read, sort_keys=True, separators=(",", ":")).encode())
