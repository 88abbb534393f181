"""What one-vs-rest adds to `packs`: sparser weights, and its loss from a scan.

Each class's exact weights are on all the columns of all the rows that have a dual, and most are
tiny. Dropping those moves the scores of these very rows off their margins. So each such row is then
*mended*: its score is put back by one weight, in its rarest column, which few other rows see.
"""

from typing import NamedTuple

import numpy as np

from .._utils.sizes import LANES, PACK
from .jit import kernel
from .open_class import span
from .packs import SQUARED_HINGE, Costs, Pack, PackRows, column_line, fetch_rows, products
from .scan import Scores
from .simd import load_line, load_tile, lowest_bit, store_lanes, where

_UNSEEN = np.float32(1 / 32)  # of the least weight: a score that is out by less is not mended


@kernel
def drop_small(pack: Pack, dropped: np.ndarray, columns: np.ndarray, least: np.float32) -> None:
    """Divide d + `dropped` between the two: the weights under `least` go to the second."""
    for k, j in enumerate(columns):
        whole = column_line(pack.d, columns, k) + column_line(dropped, columns, k)
        small = (whole < least) & (whole > -least)
        store_lanes(pack.d, PACK * j, where(small, 0, whole))
        store_lanes(dropped, PACK * j, where(small, whole, 0))


@kernel
def mend(
    pack: Pack,
    dropped: np.ndarray,
    rows: PackRows,
    chosen: np.ndarray,
    offsets: np.ndarray,
    least: np.float32,
    n_columns: int,
) -> None:
    """Give the chosen rows their scores back, in the classes where they have a dual.

    Columns are numbered from the commonest, up to `n_columns`; an intercept's comes after.
    """
    slab, unseen = rows.slab, _UNSEEN * least
    for at, i in enumerate(chosen):
        fetch_rows(slab, chosen, at)
        lanes = load_line(offsets, PACK * at) != rows.usual[i]
        if not lanes:
            continue
        lost = products(dropped, slab, i)
        lanes &= (lost > unseen) | (lost < -unseen)
        if not lanes:
            continue
        rarest, value = np.int64(-1), np.float32(0)
        for k in range(*span(slab, i)):
            if rarest < slab.indices[k] < n_columns:
                rarest, value = np.int64(slab.indices[k]), slab.data[k]
        if rarest >= 0 and pack.touched[rarest]:
            changes, line = where(lanes, lost / value, 0), PACK * rarest
            store_lanes(pack.d, line, load_line(pack.d, line) + changes)
            store_lanes(dropped, line, load_line(dropped, line) - changes)


class Losses(NamedTuple):
    """A selection that adds up a slab's loss."""

    indptr: np.ndarray  # int64 (rows + 1,)
    classes: np.ndarray  # int32: each row's own
    sample_weights: np.ndarray
    costs: Costs
    total: np.ndarray  # float64 (1,)

    def take(self, scores: Scores) -> None:
        _add_losses(scores, self)


@kernel
def _add_losses(scores: Scores, out: Losses) -> None:
    squared, one = out.costs.form == SQUARED_HINGE, np.uint64(1)
    for r in range(len(scores.values)):
        row, i, total = scores.values[r], scores.first_row + r, 0.0
        for k in range(out.indptr[i], out.indptr[i + 1]):
            c = out.classes[k] - scores.first_class
            if 0 <= c < scores.n_classes:  # so that it counts as the others do
                row[c] = -row[c]
                scores.peaks[r, c // LANES] = np.inf
        for tile in range(0, len(row), LANES):
            if scores.peaks[r, tile // LANES] <= -1:
                continue
            lanes = load_tile(row, tile) > -1
            while lanes:
                c = tile + lowest_bit(lanes)
                lanes &= lanes - one
                hinge = 1 + np.float64(row[c])
                total += hinge * hinge if squared else hinge
        out.total[0] += total * np.float64(out.costs.rest * out.sample_weights[i])
