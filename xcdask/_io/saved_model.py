"""The model store: a CSR group for each block of classes, and the map of their columns."""

import zipfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._kernels.arrays import Csr, Weights
from .._utils.sizes import ENTRY_BYTES
from .._utils.version import __version__
from .folders import Address, DamagedStoreError, Folder, Options
from .groups import Record, read_csr, read_group, write_csr, write_group
from .stores import Store, already_there, check_writable, create_store, open_store, read_manifest
from .temporary import TemporaryFolder

KIND, VERSION = "model", 3


class SavedBlock(NamedTuple):
    """A block's weights, read from a model store when they are needed."""

    folder: Folder
    record: Record

    @property
    def nbytes(self) -> int:
        """About the size of the weights in memory."""
        return ENTRY_BYTES * self.record["arrays"]["data"]["shape"][0]

    def load(self) -> Weights:
        """The weights."""
        return weights_of(read_csr(self.folder, self.record))


def weights_of(block: csr_array) -> Weights:
    """As the kernels take them."""
    return Weights.of(Csr(*(np.require(array, requirements="W") for array in Csr.of(block))))


def write_model(
    address: Address,
    facts: dict[str, Any],
    names: dict[str, np.ndarray],
    blocks: Iterable[csr_array],
    overwrite: bool = False,
    options: Options = None,
) -> None:
    """Write JSON facts, the arrays that name classes and columns, and one block at a time."""
    if _is_zip(file := Folder.to_write(address, options)):
        _check_zip(file, overwrite)
        with closing(TemporaryFolder(private=True)) as temporary:
            write_model(folder := Path(temporary.folder.path, "model"), facts, names, blocks)
            # The arrays are compressed already.
            with file.drafted(overwrite) as raw, zipfile.ZipFile(raw, "w") as archive:
                for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                    archive.write(path, path.relative_to(folder))
        return
    with create_store(
        address, KIND, VERSION, overwrite=overwrite, storage_options=options
    ) as store:
        store.contents.update(facts, names=write_group(store.folder, "names", names))
        store.contents["written_by"] = f"xcdask {__version__}"
        store.contents["blocks"] = [write_csr(store.folder, "block", block) for block in blocks]


def check_destination(address: Address, overwrite: bool) -> None:
    """Raise now what `write_model` would raise later."""
    if _is_zip(file := Folder.to_write(address)):
        _check_zip(file, overwrite)
    else:
        check_writable(address, KIND, overwrite=overwrite)


def is_model(address: Address, options: Options = None) -> bool:
    """Whether a model is there."""
    try:
        return (read_manifest(Folder(*_inside(address, options))) or {}).get("kind") == KIND
    except ValueError:
        return False


def open_model(address: Address, options: Options = None) -> Store:
    """The store, which may be a folder or a ZIP file."""
    address, options = _inside(address, options)
    return open_store(address, KIND, VERSION, storage_options=options)


def read_model(
    address: Address, options: Options
) -> tuple[dict[str, Any], dict[str, np.ndarray], tuple[SavedBlock, ...]]:
    """What `write_model` was given. The blocks are not read yet."""
    folder, contents = open_model(address, options)
    blocks = tuple(SavedBlock(folder, record) for record in contents["blocks"])
    return contents, read_group(folder, contents["names"]), blocks


def _is_zip(place: Folder) -> bool:
    is_archive = place.url.startswith("zip://")  # whose path is that of a folder in it
    return place.url.lower().endswith(".zip") and not (is_archive or place.fs.isdir(place.path))


def _inside(address: Address, options: Options) -> tuple[Address, Options]:
    if not _is_zip(file := Folder(address, options)) or not file.exists():
        return address, options
    with file.fs.open(file.path) as raw:
        if not zipfile.is_zipfile(raw):
            raise DamagedStoreError(f"{file.url} is not a ZIP file, or is cut short")
    return f"zip://::{file.url}", file.options and {file.url.partition("://")[0]: file.options}


def _check_zip(file: Folder, overwrite: bool) -> None:
    if file.exists() and not is_model(file.url, file.options):
        raise FileExistsError(f"{file.url} exists and is not a model, so it is never overwritten")
    if file.exists() and not overwrite:
        raise already_there(file.url)
    if file.is_local:
        Path(file.path).parent.mkdir(parents=True, exist_ok=True)
    file.check_draftable()
