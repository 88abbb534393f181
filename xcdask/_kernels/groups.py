"""Coordinate steps on the duals of a *group* of classes that are independent, side by side.

    minimise  ½ ‖w_c‖² + Σ_i U_ic max(0, 1 − t_ic w_c·x_i)      (or another form of loss)

with t_ic = 1 and U_ic = pull s_i for a row's own class, and t_ic = −1 and U_ic = push s_i for its
rivals. Most classes give most rows about the same dual β_i, so only *offsets* are kept:

    w_c = shared + d_c,    d_c = Σ_i δ_ic x_i,    α_ic = t_ic (δ_ic − β_i) ≥ 0

These classes lean on the same rows, unlike those of the tournament. So a column's weights for the
whole group fill one cache line, and a row steps them all with a few vector instructions.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Csr, Slab
from .jit import inlined, inner, kernel
from .logistic import best_dual, entropy, softplus
from .open_class import fetch, span
from .simd import LINE, line_aligned, load_line, multiply_add, prefetch, store_lanes

GROUP = LINE
HINGE, SQUARED_HINGE, LOGISTIC = range(3)
COLUMN_BYTES = 4 * GROUP + 24  # a line of weights, and a column's place in a few vectors
ROW_BYTES = 3 * 4 * GROUP  # a line of offsets: in the table, as read and as written
_CLEAR = np.float32(0.02)  # a row rests once all its duals press on their bounds this hard
_ZERO, _ONE = np.float32(0), np.float32(1)


class Loss(NamedTuple):
    """The weights of the loss of a row of weight 1, for a rival and for its own class."""

    push: np.float32
    pull: np.float32
    form: int


class Group(NamedTuple):
    """The classes being changed, from `first` on, and the buffers that they are changed in."""

    first: int
    n_classes: int
    # int32 (4, GROUP): each lane sees the rows whose rank is from the first of these up to the
    # second, and those from the third up to the fourth are its own.
    spans: np.ndarray
    d: np.ndarray  # float32 (columns, GROUP): all zero between groups
    touched: np.ndarray  # bool (columns,): where it may not be
    scores: np.ndarray  # float32 (GROUP,)
    changes: np.ndarray  # float32 (GROUP,)

    @classmethod
    def allocate(cls, n_columns: int) -> "Group":
        """Room for any group."""
        spans, touched = np.zeros((4, GROUP), "i4"), np.zeros(n_columns, bool)
        d, buffers = line_aligned(np.zeros, n_columns, GROUP), line_aligned(np.zeros, 2, GROUP)
        return cls(0, 0, spans, d, touched, *buffers)


class Rows(NamedTuple):
    """A slab, with what all classes have in common on it."""

    slab: Slab
    ranks: np.ndarray  # int32 (rows,): the labels, in an order in which each lane's are a run
    usual: np.ndarray  # float32 (rows,): β_i
    shared: np.ndarray  # float32 (rows,): shared·x_i
    offsets: np.ndarray  # float32 (rows, GROUP): δ_ic, all zero between visits


@inlined
def _role(group: Group, lane: int, rank: int) -> tuple[bool, bool]:
    """Whether a lane sees a row, and whether it is its own."""
    spans = group.spans
    seen = (spans[0, lane] <= rank) & (rank < spans[1, lane])
    return seen, (spans[2, lane] <= rank) & (rank < spans[3, lane])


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
        if loss.form == LOGISTIC:
            moved, awake, gap = True, True, _step_logistic(group, rows, loss, i)
        else:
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
    rank, square, squared = rows.ranks[i], rows.slab.squares[i], loss.form == SQUARED_HINGE
    damping = np.float32(0.5) / (loss.push * weight) if squared else _ZERO
    push, pull, rate = loss.push * weight, loss.pull * weight, _ONE / (square + damping)
    lowest = np.float32(-np.inf) if squared else usual - push
    highest = np.float32(np.inf) if squared else usual + pull
    n_moved, n_awake, gap = np.int32(0), np.int32(0), _ZERO
    for lane in range(GROUP):
        used, is_own = _role(group, lane, rank)
        sign, price = _ONE if is_own else -_ONE, pull if is_own else push
        low, high = usual if is_own else lowest, highest if is_own else usual
        offset, margin = offsets[lane], _ONE - sign * group.scores[lane]
        alpha, hinge = sign * (offset - usual), margin if margin > 0 else _ZERO
        wish = offset + sign * (margin - damping * alpha) * rate
        stepped = (low if wish < low else high if wish > high else wish) if used else _ZERO
        offsets[lane], group.changes[lane] = stepped, stepped - offset
        cost = price * hinge * (hinge if squared else _ONE)
        gap += cost - alpha * (margin - np.float32(0.5) * damping * alpha) if used else _ZERO
        n_moved += np.int32(stepped != offset)
        n_awake += np.int32(used & (abs(wish - stepped) < _CLEAR * rate))
    return n_moved != 0, (n_moved != 0) | (n_awake != 0), gap


@inner
def _step_logistic(group: Group, rows: Rows, loss: Loss, i: int) -> np.float32:
    """No dual ever rests at a bound, so there is no usual one: α_ic = t_ic δ_ic."""
    q, bound = np.float64(rows.slab.squares[i]), np.float64(loss.push * rows.slab.weights[i])
    gap = 0.0
    for lane in range(GROUP):
        seen, is_own = _role(group, lane, rows.ranks[i])
        sign, offset = 1.0 if is_own else -1.0, rows.offsets[i, lane]
        if seen:
            alpha, margin = sign * offset, sign * group.scores[lane]
            stepped = min(best_dual(margin - q * alpha, q, bound, margin), bound)
            rows.offsets[i, lane] = sign * stepped
            gap += q * (stepped - alpha) ** 2
        group.changes[lane] = rows.offsets[i, lane] - offset
    return np.float32(gap)


@kernel
def sum_losses(group: Group, rows: Rows, loss: Loss, chosen: np.ndarray) -> float:
    """Σ_ic U_ic ℓ(t_ic w_c·x_i) over these rows."""
    total, squared = 0.0, loss.form == SQUARED_HINGE
    for i in chosen:
        _score(group, rows, i)
        weight = rows.slab.weights[i]
        push, pull = np.float64(loss.push * weight), np.float64(loss.pull * weight)
        for lane in range(GROUP):
            seen, is_own = _role(group, lane, rows.ranks[i])
            margin = np.float64(group.scores[lane] if is_own else -group.scores[lane])
            cost = 1 - margin if margin < 1 else 0.0
            cost = softplus(-margin) if loss.form == LOGISTIC else cost * cost if squared else cost
            total += (pull if is_own else push) * cost if seen else 0.0
    return total


@kernel
def sum_duals(
    group: Group, rows: Rows, loss: Loss, chosen: np.ndarray, offsets: np.ndarray
) -> float:
    """The dual objective besides the regulariser's part, if only these rows have offsets.

    That is Σ_ic α_ic: less α_ic² / 4 U_ic for squared hinges, and an entropy for the logistic loss.
    """
    total, k = 0.0, 0
    for i in range(len(rows.usual)):
        usual, bound = np.float64(rows.usual[i]), np.float64(loss.push * rows.slab.weights[i])
        damping = 0.25 / bound if loss.form == SQUARED_HINGE else 0.0
        if k < len(chosen) and chosen[k] == i:
            for lane in range(group.n_classes):
                alpha = abs(offsets[k, lane] - usual)
                if loss.form == LOGISTIC:
                    total += entropy(alpha, bound)
                else:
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
