"""Coordinate steps on the duals of a *group* of classes that are independent, side by side.

    minimise  ½ ‖w_c‖² + Σ_i U_ic max(0, 1 − t_ic w_c·x_i)      (or the hinge squared)

with t_ic = 1 and U_ic = pull s_i for a row's own class, and t_ic = −1 and U_ic = push s_i for its
rivals. Most classes give most rows about the same dual β_i, so only *offsets* are kept:

    w_c = shared + d_c,    d_c = Σ_i δ_ic x_i,    α_ic = t_ic (δ_ic − β_i) ≥ 0

These classes lean on the same rows, unlike those of the tournament. So a column's weights for the
whole group fill one cache line, and a row steps them all with a few vector instructions.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Csr, Slab
from .jit import inner, kernel
from .open_class import fetch, span
from .panels import aligned
from .simd import LINE, load_line, multiply_add, prefetch, store_lanes

GROUP = LINE
COLUMN_BYTES = 4 * GROUP + 24  # a line of weights, and a column's place in a few vectors
ROW_BYTES = 3 * 4 * GROUP  # a line of offsets: in the table, as read and as written
_CLEAR = np.float32(0.02)  # a row rests once all its duals press on their bounds this hard
_ZERO, _ONE = np.float32(0), np.float32(1)


class Loss(NamedTuple):
    """The weights of the loss of a row of weight 1, for a rival and for its own class."""

    push: np.float32
    pull: np.float32
    squared: bool


class Group(NamedTuple):
    """The classes being changed, from `first` on, and the buffers that they are changed in."""

    first: int
    n_classes: int
    d: np.ndarray  # float32 (columns, GROUP): all zero between groups
    touched: np.ndarray  # bool (columns,): where it may not be
    scores: np.ndarray  # float32 (GROUP,)
    changes: np.ndarray  # float32 (GROUP,)

    @classmethod
    def allocate(cls, n_columns: int) -> "Group":
        """Room for any group."""
        touched = np.zeros(n_columns, bool)
        return cls(0, 0, aligned(np.zeros, n_columns, GROUP), touched, *aligned(np.zeros, 2, GROUP))


class Rows(NamedTuple):
    """A slab, with what all classes have in common on it."""

    slab: Slab
    usual: np.ndarray  # float32 (rows,): β_i
    shared: np.ndarray  # float32 (rows,): shared·x_i
    offsets: np.ndarray  # float32 (rows, GROUP): δ_ic, all zero between visits


@inner
def _score(group: Group, rows: Rows, i: int) -> None:
    for lane in range(GROUP):
        group.scores[lane] = rows.shared[i]
    total = load_line(group.scores, 0)
    for k in range(*span(rows.slab, i)):
        total = multiply_add(group.d, GROUP * rows.slab.indices[k], rows.slab.data[k], total)
    store_lanes(group.scores, 0, total)


@inner
def _add(group: Group, slab: Slab, i: int, factors: np.ndarray) -> None:
    for k in range(*span(slab, i)):
        at = GROUP * slab.indices[k]
        store_lanes(group.d, at, multiply_add(factors, 0, slab.data[k], load_line(group.d, at)))
        group.touched[slab.indices[k]] = True


@kernel
def add_rows(group: Group, slab: Slab, chosen: np.ndarray, offsets: np.ndarray) -> None:
    """d_c += Σ_k offsets[k, c] x_{chosen[k]}."""
    for k in range(len(chosen)):
        fetch(slab, chosen[min(k + 2, len(chosen) - 1)])
        _add(group, slab, chosen[k], offsets[k])


@kernel
def step_rows(group: Group, rows: Rows, loss: Loss, order: np.ndarray) -> tuple[int, float]:
    """Step these rows against every class, and move those that may step again to the front.

    Returns how many those are, and the pairs' share of the duality gap before their steps.
    """
    slab, n_awake, residual = rows.slab, 0, 0.0
    for k in range(len(order)):
        if k + 4 < len(order):
            prefetch(slab.indptr, order[k + 4])
            prefetch(rows.offsets, GROUP * order[k + 4])
            fetch(slab, order[k + 2])
        i = order[k]
        _score(group, rows, i)
        moved, awake, gap = _step_row(group, rows, loss, i)
        if moved:
            _add(group, slab, i, group.changes)
        order[n_awake] = i
        n_awake += awake
        residual += np.float64(gap)
    return n_awake, residual


@inner
def _step_row(group: Group, rows: Rows, loss: Loss, i: int) -> tuple[bool, bool, np.float32]:
    """Written without branches, so that the lanes become one vector."""
    offsets, usual, weight = rows.offsets[i], rows.usual[i], rows.slab.weights[i]
    own, square = np.int32(rows.slab.labels[i] - group.first), rows.slab.squares[i]
    damping = np.float32(0.5) / (loss.push * weight) if loss.squared else _ZERO
    push, pull, rate = loss.push * weight, loss.pull * weight, _ONE / (square + damping)
    lowest = np.float32(-np.inf) if loss.squared else usual - push
    highest = np.float32(np.inf) if loss.squared else usual + pull
    n_moved, n_awake, gap = np.int32(0), np.int32(0), _ZERO
    for lane in range(GROUP):
        is_own, used = np.int32(lane) == own, np.int32(lane) < np.int32(group.n_classes)
        sign, price = _ONE if is_own else -_ONE, pull if is_own else push
        low, high = usual if is_own else lowest, highest if is_own else usual
        offset, margin = offsets[lane], _ONE - sign * group.scores[lane]
        alpha, hinge = sign * (offset - usual), margin if margin > 0 else _ZERO
        wish = offset + sign * (margin - damping * alpha) * rate
        stepped = (low if wish < low else high if wish > high else wish) if used else _ZERO
        offsets[lane], group.changes[lane] = stepped, stepped - offset
        cost = price * hinge * (hinge if loss.squared else _ONE)
        gap += cost - alpha * (margin - np.float32(0.5) * damping * alpha) if used else _ZERO
        n_moved += np.int32(stepped != offset)
        n_awake += np.int32(used & (abs(wish - stepped) < _CLEAR * rate))
    return n_moved != 0, (n_moved != 0) | (n_awake != 0), gap


@kernel
def sum_losses(group: Group, rows: Rows, loss: Loss) -> float:
    """Σ_ic U_ic max(0, 1 − t_ic w_c·x_i), or with the hinges squared."""
    total = 0.0
    for i in range(len(rows.usual)):
        _score(group, rows, i)
        own, weight = rows.slab.labels[i] - group.first, rows.slab.weights[i]
        push, pull = np.float64(loss.push * weight), np.float64(loss.pull * weight)
        for lane in range(GROUP):
            margin = 1.0 - group.scores[lane] if lane == own else 1.0 + group.scores[lane]
            hinge = margin if (margin > 0) & (lane < group.n_classes) else 0.0
            total += (pull if lane == own else push) * hinge * (hinge if loss.squared else 1.0)
    return total


@kernel
def sum_duals(
    group: Group, rows: Rows, loss: Loss, chosen: np.ndarray, offsets: np.ndarray
) -> float:
    """Σ_ic α_ic (less α_ic² / 4 U_ic for squared hinges), if only these rows have offsets."""
    total, k = 0.0, 0
    for i in range(len(rows.usual)):
        usual = np.float64(rows.usual[i])
        damping = 0.25 / (loss.push * rows.slab.weights[i]) if loss.squared else 0.0
        if k < len(chosen) and chosen[k] == i:
            for lane in range(group.n_classes):
                alpha = abs(offsets[k, lane] - usual)
                total += alpha - damping * alpha * alpha
            k += 1
        else:
            total += group.n_classes * (usual - damping * usual * usual)
    return total


@kernel
def mark_offsets(offsets: np.ndarray, marks: np.ndarray) -> None:
    """Also mark every row that has an offset."""
    for i in range(len(marks)):
        count = np.int32(0)
        for lane in range(GROUP):
            count += np.int32(offsets[i, lane] != 0)
        marks[i] |= count != 0


@kernel
def sum_squares(group: Group, columns: np.ndarray, shared: np.ndarray) -> float:
    """Σ_c ‖shared + d_c‖² − ‖shared‖², where d is zero outside these columns."""
    total = 0.0
    for j in columns:
        for lane in range(GROUP):
            value = np.float64(group.d[j, lane])
            total += value * (value + 2.0 * shared[j])
    return total


@kernel
def copy_class(group: Group, columns: np.ndarray, lane: int, out: Csr, line: int) -> None:
    """Write one class's d to the next line of `out`."""
    at = np.uint64(out.indptr[line])
    for j in columns:
        out.indices[at], out.data[at] = j, group.d[j, lane]
        at += np.uint64(group.d[j, lane] != 0)
    out.indptr[line + 1] = at


@kernel
def empty_into(group: Group, columns: np.ndarray, total: np.ndarray) -> None:
    """Add Σ_c d_c to `total`, and make d zero again."""
    for j in columns:
        line = 0.0
        for lane in range(GROUP):
            line += group.d[j, lane]
            group.d[j, lane] = 0
        total[j] += line
        group.touched[j] = False
