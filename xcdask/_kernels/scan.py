"""Score rows against every class of some panels. `_model.scan` is the way to use this."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._utils import interrupts
from .._utils.sizes import BATCH_ROWS, BATCH_VALUES, LANES, LINE, PANEL_CLASSES, WIDE_PANEL_CLASSES
from .arrays import Csr
from .jit import inlined, inner, kernel
from .open_class import span
from .panels import DENSE, Panel
from .simd import greatest, line_aligned, load_tile, prefetch, store_lanes, zero_tile

# Bytes: all of a panel's tiles then stay in the cache, so a row can take them in turn.
_SMALL_TILES = 2**19


class Scores(NamedTuple):
    """The scores of a batch of rows against a panel of classes."""

    first_row: int
    first_class: int
    n_classes: int
    values: np.ndarray  # float32 (rows, whole tiles): minus infinity past the last class
    peaks: np.ndarray  # float32 (rows, tiles): no score of a tile is greater, so most need no look


class Affine(NamedTuple):
    """Each score becomes (itself + its row's shift) × its class's factor, unless both are empty."""

    shifts: np.ndarray  # float32
    factors: np.ndarray


def all_scores(rows: Csr, panels: Iterable[Panel], affine: Affine) -> Iterator[Scores]:
    """All the scores, a piece at a time. Each piece is overwritten by the next."""
    n_rows = len(rows.indptr) - 1
    batch_rows = min(n_rows, BATCH_ROWS)
    longest = int(np.diff(rows.indptr).max(initial=0))
    room = max(min(len(rows.data), BATCH_VALUES), longest)
    dense, listed = Csr.empty(batch_rows, room + 1), Csr.empty(batch_rows, room + 1)
    space = line_aligned(np.empty, 1, max(batch_rows * PANEL_CLASSES, WIDE_PANEL_CLASSES))[0]
    for panel in panels:
        done, width = 0, len(panel.tiles) * LANES
        height = min(batch_rows, len(space) // width)
        values = space[: height * width].reshape(height, width)
        peaks = np.empty((height, len(panel.tiles)), "f4")
        while done < n_rows:
            interrupts.check()
            count = _score(rows, panel, affine, dense, listed, Scores(done, 0, 0, values, peaks))
            yield Scores(done, panel.first, panel.n_classes, values[:count], peaks[:count])
            done += count
        del panel  # before the next one is built


@kernel
def _score(rows: Csr, panel: Panel, affine: Affine, dense: Csr, listed: Csr, out: Scores) -> int:
    """Score as many rows from the first on as there is room for, and return their count."""
    count = _divide(rows, out, panel, dense, listed)
    by_row = 4 * panel.tiles.size <= _SMALL_TILES
    if not by_row:
        _score_tiles(dense, panel, out.values[:count])
    for r in range(count):
        scores = out.values[r]
        for t in range(len(panel.tiles) * by_row):
            _score_tile(dense, r, panel.tiles[t], scores, t)
        _add_lists(listed, r, count, panel, scores)
        if len(affine.factors):
            factors, shift = affine.factors[panel.first :], affine.shifts[out.first_row + r]
            for c in range(np.uint64(panel.n_classes)):
                scores[c] = (scores[c] + shift) * factors[c]
        for c in range(panel.n_classes, len(scores)):
            scores[c] = -np.inf
        for t in range(len(panel.tiles)):
            out.peaks[r, t] = greatest(load_tile(scores, t * LANES))
    return count


@inner
def _divide(rows: Csr, out: Scores, panel: Panel, dense: Csr, listed: Csr) -> int:
    """Sort a batch's values into those of dense columns, by slot, and those of lists."""
    n_dense = n_listed = np.uint64(0)
    begin = out.first_row
    count = min(len(out.values), len(rows.indptr) - 1 - begin)
    for r in range(count):
        if rows.indptr[begin + r + 1] - rows.indptr[begin] >= len(dense.data):
            return r
        for k in range(*span(rows, begin + r)):  # written to both: a branch would be mispredicted
            column = panel.columns[rows.indices[k]]
            dense.indices[n_dense], dense.data[n_dense] = column.start, rows.data[k]
            listed.indices[n_listed], listed.data[n_listed] = rows.indices[k], rows.data[k]
            n_dense += np.uint64(column.stop == DENSE)
            n_listed += np.uint64((column.stop != DENSE) & (column.stop != column.start))
        dense.indptr[r + 1], listed.indptr[r + 1] = n_dense, n_listed
    return count


@inner
def _score_tiles(dense: Csr, panel: Panel, out: np.ndarray) -> None:
    """One tile serves the whole batch while it is in the cache; the next is fetched meanwhile."""
    n_tiles, tile_size = panel.tiles.shape
    # A few rows use too little of a tile for that to pay.
    lines_a_row = tile_size // LINE // len(out) * (dense.indptr[len(out)] >= tile_size // LANES)
    for t in range(n_tiles):
        tile, ahead = panel.tiles[t], tile_size if t + 1 < n_tiles else -t * tile_size
        for r in range(len(out)):
            for _ in range(lines_a_row):
                prefetch(tile, ahead)
                ahead += LINE
            _score_tile(dense, r, tile, out[r], t)


@inlined
def _score_tile(dense: Csr, r: int, tile: np.ndarray, scores: np.ndarray, t: int) -> None:
    total = zero_tile()
    for k in range(*span(dense, r)):
        total = total + load_tile(tile, dense.indices[k]) * dense.data[k]
    store_lanes(scores, t * LANES, total)


@inlined
def _add_lists(listed: Csr, r: int, n_rows: int, panel: Panel, scores: np.ndarray) -> None:
    last = np.uint64(max(listed.indptr[n_rows] - 1, 0))
    for k in range(*span(listed, r)):
        later = panel.columns[listed.indices[min(k + np.uint64(6), last)]].start
        prefetch(panel.classes, later)
        prefetch(panel.values, later)
        column, value = panel.columns[listed.indices[k]], listed.data[k]
        for at in range(np.uint64(column.start), np.uint64(column.stop)):
            scores[panel.classes[at]] += panel.values[at] * value
