"""Fitted weights, and the predictions that they make for a chunk of rows."""

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._io.parcels import Held, Parcel
from .._io.saved_model import SavedBlock
from .._kernels.arrays import Weights
from .._kernels.columns import ColumnMap
from .._kernels.open_class import class_squares, pruned
from .._kernels.panels import Panel, panels
from .._utils import forks
from .._utils.sizes import PANEL_CLASSES, WIDE_PANEL_CLASSES
from .mapped import mapped
from .scan import AllScores, Best, Scorer, Selection, scan

_WITH_PANELS = 3  # weights and their panels take about this many times the weights alone
_FEW_PANELS = 32  # one row goes through so many in a millisecond or two

forks.register()


class _Locks(NamedTuple):
    turns: threading.Semaphore  # to score, for whoever computes a lazy result
    widening: Any
    building: list[Any]  # for each block


class Pruned(NamedTuple):
    """A block that loses its small weights whenever it is read, and so needs no new storage."""

    source: "Parcel | SavedBlock | Pruned"
    least: np.ndarray  # (classes,): the smallest size of a stored value that is kept

    @property
    def nbytes(self) -> int:
        """The size of what must be read."""
        return self.source.nbytes

    def load(self) -> Weights:
        """The weights that are left."""
        return pruned(Weights(*self.source.load()), self.least)


Blocks = tuple[Parcel | SavedBlock | Pruned, ...]  # of `Weights`, in order of class


def panels_fit(blocks: Blocks, columns: ColumnMap, n_classes: int, spare_bytes: int) -> bool:
    """Whether there is memory for the weights and all their panels at once."""
    weights = sum(block.nbytes for block in blocks)
    column_tables = 8 * columns.n_columns * (len(blocks) + n_classes // PANEL_CLASSES)
    return _WITH_PANELS * weights + column_tables <= spare_bytes


@dataclass
class Model:
    """The weights `scale[:, None] * (blocks + shared)`. The blocks may be in memory or in Zarr."""

    blocks: Blocks
    shared: np.ndarray  # float32 (columns,): added to every class. Empty if there is none
    scale: np.ndarray  # float32 (classes,)
    columns: ColumnMap
    classes: np.ndarray
    block_bytes: int  # the most that a panel may take
    keeps_panels: bool  # there is memory for all the panels at once
    concurrency: int  # there is memory to score so many chunks at once
    owner: Any = field(default=None, repr=False)  # keeps stored blocks from being removed

    def __post_init__(self) -> None:
        self._locks_by_process: dict[int, _Locks] = {}
        self._panels: list[list[Panel]] = [[] for _ in self.blocks]
        self.classes.flags.writeable = False  # they are sorted, and much relies on that
        self._wide: Model | None = None
        self.scale = np.require(self.scale, "f4", ["A", "W"])  # so that numba compiles one version

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers get the handles, but neither the panels nor the duty to remove the files."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        del given["owner"]
        return partial(type(self), **given), ()

    def in_memory(self) -> "Model":
        """The same model, needing no files."""
        return replace(self, blocks=tuple(Held(block.load()) for block in self.blocks), owner=None)

    def mapped(self) -> "Model":
        """The same, but with the weights in a temporary file, if there is room for one."""
        try:
            groups = mapped([Weights(*block.load())] for block in self.blocks)
        except OSError:
            return self.in_memory() if self.keeps_panels else self
        return replace(self, blocks=tuple(Held(weights) for (weights,) in groups), owner=None)

    def pruned(self, threshold: float) -> "Model":
        """Without the weights that differ from the shared vector by less than this."""
        with np.errstate(all="ignore"):  # where the scale is zero, all go
            least = np.float32(threshold) / self.scale
        blocks = tuple(
            Pruned(block, least[classes])
            for block, (classes, _) in zip(self.blocks, self._weights(), strict=True)
        )
        model = replace(self, blocks=blocks)
        return model.in_memory() if self.keeps_panels else model

    def prepare(self, number: int) -> None:
        """Build a block's panels now, if they are to be kept. Threads may each take a block."""
        if self.keeps_panels and not self._panels[number]:
            with self._locks.building[number]:
                self._panels[number] = self._panels[number] or list(self._build_panels(number))

    def for_few_rows(self) -> "Model":
        """The same model, laid out once so that a row costs neither a pass over the weights nor a
        visit to each of many panels.
        """
        if self.keeps_panels and len(self.scale) <= _FEW_PANELS * PANEL_CLASSES:
            return self
        with self._locks.widening:
            self._wide = self._wide or self._widened()
        return self._wide

    def class_norms(self) -> np.ndarray:
        """‖w_c‖ for every class, intercept included."""
        squares = [class_squares(weights, self.shared) for _, weights in self._weights()]
        return self.scale * np.sqrt(np.concatenate(squares))

    def scores(self, X: sp.csr_array) -> np.ndarray:
        """w_c·x for every row and class."""
        self._scan_classes(X, table := AllScores(X.shape[0], len(self.classes)))
        return table.values

    def top_k(self, X: sp.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k best classes of every row, best first, and their scores."""
        classes, scores = self.ranked(X, k)
        return self.classes[classes], scores

    def ranked(
        self, X: sp.csr_array, k: int, among: Callable[[Selection], Selection] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, as places in `classes`. If `among` leaves too few, the rest score −∞."""
        best = Best(np.full(X.shape[0], k))
        self._scan_classes(X, among(best) if among else best)
        classes, values = best.lists.indices.reshape(-1, k), best.lists.data.reshape(-1, k)
        if not (values < np.inf if among else np.isfinite(values)).all():
            raise ValueError("X has values so large that their scores overflow float32")
        order = np.arange(len(values))[:, None], np.lexsort((classes, -values))
        return np.where(values > -np.inf, classes, 0).astype("i4")[order], values[order]

    def coefficients(self, n_features: int) -> sp.csr_array:
        """The weights as classes by the user's columns, without the intercept."""
        originals = self.columns.originals.astype("i4" if n_features < 2**31 else "i8")
        parts = []
        for classes, weights in self._weights():
            matrix = weights.matrix(self.columns.n_columns)
            if len(self.shared):
                matrix = matrix + sp.csr_array(self.shared[None])[np.zeros(matrix.shape[0], int)]
            part = matrix[:, : len(originals)]
            scale = np.repeat(self.scale[classes], np.diff(part.indptr))
            arrays = part.data * scale, originals[part.indices], part.indptr
            parts.append(sp.csr_array(arrays, shape=(part.shape[0], n_features)))
            parts[-1].sort_indices()
        return sp.vstack(parts, format="csr")

    def class_vector(self, index: int) -> np.ndarray:
        """One class's weight for each of `columns.originals`."""
        classes, weights = next(each for each in self._weights() if index < each[0].stop)
        line = index - classes.start
        vector = weights.matrix(self.columns.n_columns, slice(line, line + 1)).toarray()[0]
        vector += self.shared if len(self.shared) else 0
        return self.scale[index] * vector[: len(self.columns.originals)]

    def block_matrices(self) -> Iterator[sp.csr_array]:
        """Each block as classes by the model's columns, without `shared` or `scale`."""
        return (weights.matrix(self.columns.n_columns) for _, weights in self._weights())

    def intercepts(self) -> np.ndarray:
        """The weights of the constant column: the scores of a row without values."""
        if not self.columns.intercept:
            return np.zeros(len(self.scale), "f4")
        return self._vector_scores(sp.csr_array((1, 1), dtype="f4"))[0]

    @property
    def _locks(self) -> _Locks:
        """This process's own: in a forked child, nobody would release those that were held."""
        if (locks := self._locks_by_process.get(os.getpid())) is None:
            turns, building = threading.Semaphore(self.concurrency), self.blocks
            locks = _Locks(turns, threading.Lock(), [threading.Lock() for _ in building])
        return self._locks_by_process.setdefault(os.getpid(), locks)

    def _weights(self) -> Iterator[tuple[slice, Weights]]:
        first = 0
        for block in self.blocks:
            weights = Weights(*block.load())
            yield slice(first, first := first + len(weights.lines)), weights
            del weights  # before the next block is read

    def _scan_classes(self, X: sp.csr_array, selection: Selection) -> None:
        self._scan_vectors(X, selection)

    def _scan_vectors(self, X: sp.csr_array, selection: Selection) -> None:
        with self._locks.turns:
            scorer = Scorer(
                self._each_panel(), self.scale, self.shared if len(self.shared) else None
            )
            scan(self.columns.encode(X), scorer, [selection])

    def _vector_scores(self, X: sp.csr_array) -> np.ndarray:
        self._scan_vectors(X, table := AllScores(X.shape[0], len(self.scale)))
        return table.values

    def _each_panel(self) -> Iterator[Panel]:
        first = 0
        for number in range(len(self.blocks)):
            self.prepare(number)
            for panel in self._panels[number] or self._build_panels(number):
                yield panel._replace(first=first)
                first += panel.n_classes
                del panel  # before the next one is built

    def _build_panels(self, number: int, width: int = PANEL_CLASSES) -> Iterator[Panel]:
        weights = Weights(*self.blocks[number].load())
        return panels(weights, 0, self.columns.n_columns, self.block_bytes, width)

    def _widened(self) -> "Model":
        blocks = (self._build_panels(n, WIDE_PANEL_CLASSES) for n in range(len(self.blocks)))
        wide = replace(self, keeps_panels=True, owner=None)
        try:
            with self._locks.turns:
                wide._panels = mapped(blocks)
        except OSError:  # no room for the file: slower, but as right
            return replace(self, owner=None)
        return wide
