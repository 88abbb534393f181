"""Sparse matrices that are written and read a run of lines at a time, and so may be of any size.

Every page but the last holds the same number of entries, and nothing else. The last holds the rest,
and where each line begins. So a small matrix is one page, which is a plain `Csr`.
"""

from collections.abc import Sequence

import numpy as np

from .._kernels.arrays import Csr
from .._planning.teams import Run
from .keys import Key
from .task_state import Parcel, TaskState

_NO_LINES = np.empty(0, "i8")


class Reader:
    """Of the lines of a run. The matrix's own begin with number `first`; by default, the run's."""

    def __init__(self, pages: Sequence[Parcel], run: Run, first: int | None = None) -> None:
        last = Csr(*pages[-1].load()) if pages else Csr.empty(run.n_classes)
        begin = 0 if first is None or not pages else run.first - first
        self._pages, self._first = pages, run.first
        self._indptr = last.indptr[begin : begin + run.n_classes + 1].copy()
        self._begin = int(last.indptr[-1]) - len(last.indices)  # of the entries that are held
        self._held = last.indices, last.data
        self._size = self._begin // (len(pages) - 1) if self._begin else 0

    @property
    def sizes(self) -> np.ndarray:
        """How many entries each line has."""
        return np.diff(self._indptr)

    def take(self, run: Run) -> Csr:
        """Some lines, which must not be changed. Taken in order, they read each page once."""
        indptr = self._indptr[run.first - self._first :][: run.n_classes + 1]
        begin, end = int(indptr[0]), int(indptr[-1])
        if begin < end and not self._begin <= begin < end <= self._begin + len(self._held[0]):
            self._hold(begin, end)
        chosen = slice(begin - self._begin, end - self._begin)
        return Csr(indptr - begin, self._held[0][chosen], self._held[1][chosen])

    def _hold(self, begin: int, end: int) -> None:
        first, last = (min(at // self._size, len(self._pages) - 1) for at in (begin, end - 1))
        parts, skipped = [], begin - self._begin
        if 0 <= skipped < len(self._held[0]):  # the rest of the pages that were read before
            first = (self._begin + len(self._held[0])) // self._size
            parts.append([array[skipped:].copy() for array in self._held])
        self._begin = begin if parts else first * self._size
        del self._held
        parts += [list(page.load()[1:]) for page in self._pages[first : last + 1]]
        indices, data = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        self._held = indices, data


class Writer:
    """Of a key's next value. Lines whose `data` is empty are only a pattern of indices."""

    def __init__(self, state: TaskState, key: Key[Csr], page_entries: int) -> None:
        self._state, self._key, self._size = state, key, page_entries
        self._pages, self._sizes = list[Parcel](), [np.zeros(1, "i8")]
        self._waiting, self._n_waiting = [Csr.empty(0)[1:]], 0

    def write(self, lines: Csr) -> None:
        """The next lines."""
        self._sizes.append(np.diff(lines.indptr))
        indices, data = lines.indices, lines.data
        while (room := self._size - self._n_waiting) < len(indices):
            self._keep(_NO_LINES, [*self._waiting, (indices[:room], data[:room])])
            indices, data, self._waiting, self._n_waiting = indices[room:], data[room:], [], 0
        self._waiting.append((indices.copy(), data.copy()))  # which frees the rest
        self._n_waiting += len(indices)

    def close(self) -> None:
        """Put the value."""
        self._keep(np.cumsum(np.concatenate(self._sizes)), self._waiting)
        self._state.put_pages(self._key, self._pages)

    def _keep(self, indptr: np.ndarray, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
        page = Csr(indptr, *map(np.concatenate, zip(*parts, strict=True)))
        self._pages.append(self._state.page(self._key, page))
