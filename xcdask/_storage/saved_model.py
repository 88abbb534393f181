"""The model store: a CSR group for each block of classes, and the map of their columns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._kernels.arrays import ENTRY_BYTES, Csr, Weights
from .stores import Address, Folder, Options, Record, create_store, open_store

KIND, VERSION = "model", 1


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
        lines = Csr.of(self.folder.read_csr(self.record))
        return Weights.of(Csr(*(np.require(array, requirements="W") for array in lines)))


def write_model(
    address: Address,
    facts: dict[str, Any],
    names: dict[str, np.ndarray],
    blocks: Iterable[csr_array],
    overwrite: bool,
    options: Options,
) -> None:
    """Write JSON facts, the arrays that name classes and columns, and one block at a time."""
    with create_store(
        address, KIND, VERSION, overwrite=overwrite, storage_options=options
    ) as store:
        store.contents.update(facts, names=store.folder.write("names", names))
        store.contents["blocks"] = [store.folder.write_csr("block", block) for block in blocks]


def read_model(
    address: Address, options: Options
) -> tuple[dict[str, Any], dict[str, np.ndarray], tuple[SavedBlock, ...]]:
    """What `write_model` was given. The blocks are not read yet."""
    folder, contents = open_store(address, KIND, VERSION, storage_options=options)
    blocks = tuple(SavedBlock(folder, record) for record in contents["blocks"])
    return contents, folder.read(contents["names"]), blocks
