"""The model store: a CSR group for each block of classes, and the map of their columns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._kernels.arrays import Csr, Weights
from .._utils.sizes import ENTRY_BYTES
from .folders import Address, Folder, Options
from .groups import Record, read_csr, read_group, write_csr, write_group
from .stores import create_store, open_store

KIND, VERSION = "model", 2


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
        lines = Csr.of(read_csr(self.folder, self.record))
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
        store.contents.update(facts, names=write_group(store.folder, "names", names))
        store.contents["blocks"] = [write_csr(store.folder, "block", block) for block in blocks]


def read_model(
    address: Address, options: Options
) -> tuple[dict[str, Any], dict[str, np.ndarray], tuple[SavedBlock, ...]]:
    """What `write_model` was given. The blocks are not read yet."""
    folder, contents = open_store(address, KIND, VERSION, storage_options=options)
    blocks = tuple(SavedBlock(folder, record) for record in contents["blocks"])
    return contents, read_group(folder, contents["names"]), blocks
