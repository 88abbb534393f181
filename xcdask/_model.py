"""Fitted weights, and the predictions that they make for a chunk of rows."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ._kernels.arrays import Csr, Weights
from ._kernels.columns import ColumnMap
from ._kernels.panels import PANEL_CLASSES, Panel, panels
from ._kernels.rivals import keep_best, shortlists
from ._kernels.scan import scan
from ._storage.parcels import Held, Parcel
from ._storage.saved_model import SavedBlock

Blocks = tuple[Parcel | SavedBlock, ...]  # of `Weights`, in order of class
_WITH_PANELS = 3  # weights and their panels take about this many times the weights alone


def panels_fit(blocks: Blocks, columns: ColumnMap, n_classes: int, spare_bytes: int) -> bool:
    """Whether there is memory for the weights and all their panels at once."""
    weights = sum(block.nbytes for block in blocks)
    column_tables = 8 * columns.n_columns * (len(blocks) + n_classes // PANEL_CLASSES)
    return _WITH_PANELS * weights + column_tables <= spare_bytes


@dataclass
class Model:
    """The weights `scale * (blocks + shared)`. The blocks may be in memory or in Zarr."""

    blocks: Blocks
    shared: np.ndarray  # float32 (columns,): added to every class. Empty if there is none
    scale: float
    columns: ColumnMap
    classes: np.ndarray
    block_bytes: int  # the most that a panel may take
    keeps_panels: bool  # there is memory for all the panels at once
    concurrency: int  # there is memory to score so many chunks at once
    owner: Any = field(default=None, repr=False)  # keeps stored blocks from being removed

    def __post_init__(self) -> None:
        self._turns = threading.Semaphore(self.concurrency)  # whoever computes a lazy result
        self._building = threading.Lock()
        self._panels: list[Panel] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers get the handles, but neither the panels nor the duty to remove the files."""
        return Model, tuple(getattr(self, each.name) for each in fields(self)[:-1])

    def in_memory(self) -> "Model":
        """The same model, needing no files."""
        return replace(self, blocks=tuple(Held(block.load()) for block in self.blocks), owner=None)

    def scores(self, X: sp.csr_array) -> np.ndarray:
        """w_c·x for every row and class."""
        table = np.empty((X.shape[0], len(self.classes)), "f4")
        with self._turns:
            rows = self.columns.encode(X)
            for row, first, n_classes, values in scan(rows, self._each_panel()):
                table[row : row + len(values), first : first + n_classes] = values[:, :n_classes]
            table += self._shared_scores(rows)
        table *= self.scale
        return table

    def top_k(self, X: sp.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k best classes of every row, best first, and their scores."""
        best = shortlists(np.full(X.shape[0], k), np.full(X.shape[0], -np.inf))
        with self._turns:
            rows = self.columns.encode(X)
            for scores in scan(rows, self._each_panel()):
                keep_best(scores, best)
            shared = self._shared_scores(rows)
        classes, values = best.indices.reshape(-1, k), best.data.reshape(-1, k)
        if not np.isfinite(values + shared).all():
            raise ValueError("X has values so large that their scores overflow float32")
        order = np.arange(len(values))[:, None], np.lexsort((classes, -values))
        return self.classes[classes[order]], (values[order] + shared) * np.float32(self.scale)

    def coefficients(self, n_features: int) -> sp.csr_array:
        """The weights as classes by the user's columns, without the intercept."""
        originals = self.columns.originals.astype("i4" if n_features < 2**31 else "i8")
        parts = []
        for matrix in self.block_matrices():
            if len(self.shared):
                matrix = matrix + sp.csr_array(self.shared[None])[np.zeros(matrix.shape[0], int)]
            part = matrix[:, : len(originals)]
            arrays = part.data * np.float32(self.scale), originals[part.indices], part.indptr
            parts.append(sp.csr_array(arrays, shape=(part.shape[0], n_features)))
            parts[-1].sort_indices()
        return sp.vstack(parts, format="csr")

    def block_matrices(self) -> Iterator[sp.csr_array]:
        """Each block as classes by the model's columns, without `shared` or `scale`."""
        return (weights.matrix(self.columns.n_columns) for weights in self._weights())

    def intercepts(self) -> np.ndarray:
        """The weights of the constant column: the scores of a row without values."""
        if not self.columns.intercept:
            return np.zeros(len(self.classes), "f4")
        return self.scores(sp.csr_array((1, 1), dtype="f4"))[0]

    def _weights(self) -> Iterator[Weights]:
        return (Weights(*block.load()) for block in self.blocks)

    def _shared_scores(self, rows: Csr) -> np.ndarray:
        if not len(self.shared):
            return np.zeros((1, 1), "f4")
        return (rows.matrix(len(self.shared)) @ self.shared)[:, None]

    def _each_panel(self) -> Iterable[Panel]:
        if not self.keeps_panels:
            return self._build_panels()
        with self._building:
            self._panels = self._panels or list(self._build_panels())
        return self._panels

    def _build_panels(self) -> Iterator[Panel]:
        first = 0
        for weights in self._weights():
            yield from panels(weights, first, self.columns.n_columns, self.block_bytes)
            first += len(weights.lines)
            del weights  # before the next block is read
