"""A block's own copy of the rows that it steps, for when the slabs are not in memory.

Without it every block would read every slab in every round. With many blocks, each touches few of
the rows, so all the copies together take about the same room however many blocks there are.
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Slab
from ..._planning.teams import Block
from ..._runtime.keys import Keys, Kind
from ..._runtime.task_state import TaskState
from ..state import SLAB
from .state import REPORT, Place

_MOST_SHARE = 0.4  # of a slab's rows: more would not repay the copy


class _Excerpt(NamedTuple):
    """Some rows of a slab, with the arrays of a `Slab`."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    labels: np.ndarray
    sample_weights: np.ndarray
    squares: np.ndarray
    rows: np.ndarray  # their places in the slab; and last, how many rows that has


EXCERPT = Kind("excerpt", _Excerpt, ("team", "slab", "block"))


def slab_keys(place: Place, block: Block) -> Keys:
    """What `load_slab` reads."""
    return [SLAB(*place), EXCERPT(*place, block.first)]


def renew_excerpt(state: TaskState, place: Place, block: Block, slab: Slab) -> None:
    """Copy the rows that the block has just reported that it touches."""
    rows, excerpt = state[REPORT(*place, block.first)].rows, None
    if len(rows) <= _MOST_SHARE * len(slab.labels):
        excerpt = _Excerpt(*slab.take(rows), np.append(rows, np.uint32(len(slab.labels))))
    state.put(EXCERPT(*place, block.first), excerpt)


def load_slab(state: TaskState, place: Place, block: Block) -> Slab:
    """A slab, in which the rows that the block does not touch may be empty."""
    if (excerpt := state.get(EXCERPT(*place, block.first))) is None:
        return state[SLAB(*place)]
    rows, n_rows = excerpt.rows[:-1], int(excerpt.rows[-1])
    indptr, labels = np.zeros(n_rows + 1, "i8"), np.full(n_rows, -1, "i4")
    weights, squares = np.zeros((2, n_rows), "f4")
    indptr[rows + 1], labels[rows] = excerpt.indptr[1:], excerpt.labels
    weights[rows], squares[rows] = excerpt.sample_weights, excerpt.squares
    # An empty row takes the label before it, so the labels stay in order. But it must not join the
    # block's own rows, which are all here, with no row between them.
    own = rows[(block.first <= excerpt.labels) & (excerpt.labels < block.classes.stop)]
    if len(own):
        labels[own[-1] + 1 :] = np.maximum(labels[own[-1] + 1 :], block.classes.stop)
    matrix = Csr(np.maximum.accumulate(indptr), excerpt.indices, excerpt.data)
    return Slab(*matrix, np.maximum.accumulate(labels), weights, squares)
