"""Weights turned around for scoring: by column, for a *panel* of classes.

A column that many of the panel's classes use is *dense*: it has a slot in every *tile* of LANES
classes, for SIMD. Any other column is a short *list* of classes and values.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils import interrupts
from .._utils.sizes import LANES, PANEL_CLASSES
from .arrays import Weights
from .jit import kernel
from .open_class import span
from .simd import line_aligned

DENSE = 0xFFFFFFFF  # the `stop` of a dense column, whose `start` is its slot in a tile
COLUMN = np.dtype([("start", "u4"), ("stop", "u4")])
_LIST_COST = 5  # a list entry takes as long to score as about this many dense ones


class Panel(NamedTuple):
    """The weights of the classes from `first` to `first + n_classes`, by column."""

    first: int
    n_classes: int
    columns: np.ndarray  # COLUMN (columns,)
    tiles: np.ndarray  # float32 (tiles, dense columns * LANES)
    classes: np.ndarray  # uint16 (list entries,): counted from `first`
    values: np.ndarray  # float32 (list entries,)


def panels(
    weights: Weights, first: int, n_columns: int, max_bytes: int, width: int = PANEL_CLASSES
) -> Iterator[Panel]:
    """The panels of a block whose first class is `first`, built one by one."""
    done = 0
    while done < len(weights.lines):
        interrupts.check()
        lines = weights.lines[done : done + width]
        n_tiles = -(-len(lines) // LANES)
        columns = np.zeros(n_columns, COLUMN)
        tile_size, listed = _lay_out(weights, lines, n_tiles * LANES // _LIST_COST, columns)
        if 4 * n_tiles * tile_size + 6 * listed > max_bytes and len(lines) > 1:
            width = 1 << (len(lines) - 1).bit_length() - 1
            continue
        panel = Panel(
            first + done,
            len(lines),
            columns,
            line_aligned(np.zeros, n_tiles, tile_size),
            np.empty(listed, "u2"),
            np.empty(listed, "f4"),
        )
        _fill(weights, lines, panel)
        yield panel
        del panel, columns  # before the next one is allocated
        done += len(lines)


@kernel
def _lay_out(
    weights: Weights, lines: np.ndarray, longest_list: int, columns: np.ndarray
) -> tuple[int, int]:
    for line in lines:
        for k in range(*span(weights, line)):
            columns[weights.indices[k]].stop += 1
    tile_size = listed = 0
    for j in range(len(columns)):
        column, count = columns[j], columns[j].stop
        if count > longest_list:
            column.start, column.stop = tile_size, DENSE
            tile_size += LANES
        else:
            column.start, column.stop = listed, listed
            listed += count
    return tile_size, listed


@kernel
def _fill(weights: Weights, lines: np.ndarray, panel: Panel) -> None:
    for c in range(len(lines)):
        lane = panel.tiles[c // LANES, c % LANES :]
        for k in range(*span(weights, lines[c])):
            column = panel.columns[weights.indices[k]]
            if column.stop == DENSE:
                lane[column.start] = weights.data[k]
            else:
                panel.classes[column.stop], panel.values[column.stop] = c, weights.data[k]
                column.stop += 1
