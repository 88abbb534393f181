"""Coordinate steps on the duals of a *pack* of classes that are independent, side by side.

    minimise  ½ ‖w_c‖² + Σ_i U_ic max(0, 1 − t_ic w_c·x_i)      (or another form of loss)

with t_ic = 1 and U_ic = `own` s_i for a row's own classes, and t_ic = −1 and U_ic = `rest` s_i for
the rest. Most classes give most rows about the same dual β_i, so only *offsets* are kept:

    w_c = shared + d_c,    d_c = Σ_i δ_ic x_i,    α_ic = t_ic (δ_ic − β_i) ≥ 0

These classes lean on the same rows, unlike those of the tournament. So a column's weights for the
whole pack fill one cache line, and a row steps them all with a few vector instructions.
"""

from typing import NamedTuple

import numpy as np

from .._utils.sizes import PACK
from .arrays import Csr, Slab
from .jit import inlined, inner, kernel
from .logistic import best_dual, entropy, softplus
from .open_class import fetch, span
from .simd import line_aligned, load_line, multiply_add, prefetch, store_lanes

HINGE, SQUARED_HINGE, LOGISTIC = range(3)
_CLEAR = np.float32(0.02)  # a row rests once all its duals press on their bounds this hard
_ZERO, _ONE = np.float32(0), np.float32(1)
_BITS = 1 << np.arange(PACK, dtype="u4")


class Costs(NamedTuple):
    """U_ic for a row whose s_i is 1: for the rest of the classes, and for its own."""

    rest: np.float32
    own: np.float32
    form: int


class Pack(NamedTuple):
    """The classes being changed, from `first` on, and the buffers that they are changed in."""

    first: int
    n_classes: int
    # int32 (4, PACK): each lane sees the rows whose rank is from the first of these up to the
    # second, and those from the third up to the fourth are its own.
    spans: np.ndarray
    d: np.ndarray  # float32 (columns, PACK): all zero between packs
    touched: np.ndarray  # bool (columns,): where it may not be
    scores: np.ndarray  # float32 (PACK,)
    changes: np.ndarray  # float32 (PACK,)

    @classmethod
    def allocate(cls, n_columns: int) -> "Pack":
        """Room for any pack."""
        spans, touched = np.zeros((4, PACK), "i4"), np.zeros(n_columns, bool)
        d, buffers = line_aligned(np.zeros, n_columns, PACK), line_aligned(np.zeros, 2, PACK)
        return cls(0, 0, spans, d, touched, *buffers)


class PackRows(NamedTuple):
    """A slab, with what all classes have in common on it."""

    slab: Slab
    ranks: np.ndarray  # int32 (rows,): the labels, in an order in which each lane's are a run
    usual: np.ndarray  # float32 (rows,): β_i
    shared: np.ndarray  # float32 (rows,): shared·x_i
    offsets: np.ndarray  # float32 (rows, PACK): δ_ic, all zero between visits
    marks: np.ndarray  # uint32 (rows,): with label sets, a bit for each lane that is one of a row's


@inlined
def _role(pack: Pack, lane: int, rank: int, marks: int) -> tuple[bool, bool]:
    """Whether a lane sees a row, and whether it is its own."""
    spans = pack.spans
    seen = (spans[0, lane] <= rank) & (rank < spans[1, lane])
    is_marked = marks & _BITS[lane] != 0
    return seen, is_marked | ((spans[2, lane] <= rank) & (rank < spans[3, lane]))


@inner
def _score(pack: Pack, rows: PackRows, i: int) -> None:
    for lane in range(PACK):
        pack.scores[lane] = rows.shared[i]
    total = load_line(pack.scores, 0)
    for k in range(*span(rows.slab, i)):
        total = multiply_add(pack.d, PACK * rows.slab.indices[k], rows.slab.data[k], total)
    store_lanes(pack.scores, 0, total)


@inner
def _add(pack: Pack, slab: Slab, i: int, factors: np.ndarray) -> None:
    for k in range(*span(slab, i)):
        at = PACK * slab.indices[k]
        store_lanes(pack.d, at, multiply_add(factors, 0, slab.data[k], load_line(pack.d, at)))
        pack.touched[slab.indices[k]] = True


@kernel
def add_rows(pack: Pack, slab: Slab, chosen: np.ndarray, offsets: np.ndarray) -> None:
    """d_c += Σ_k offsets[k, c] x_{chosen[k]}."""
    for k in range(len(chosen)):
        fetch(slab, chosen[min(k + 2, len(chosen) - 1)])
        _add(pack, slab, chosen[k], offsets[k])


@kernel
def step_rows(pack: Pack, rows: PackRows, costs: Costs, order: np.ndarray) -> tuple[int, float]:
    """Step these rows against every class, and move those that may step again to the front.

    Returns how many those are, and the pairs' share of the duality gap before their steps.
    """
    slab, n_awake, residual = rows.slab, 0, 0.0
    for k in range(len(order)):
        if k + 4 < len(order):
            prefetch(slab.indptr, order[k + 4])
            prefetch(rows.offsets, PACK * order[k + 4])
            fetch(slab, order[k + 2])
        i = order[k]
        _score(pack, rows, i)
        if costs.form == LOGISTIC:
            moved, awake, gap = True, True, _step_logistic(pack, rows, costs, i)
        else:
            moved, awake, gap = _step_row(pack, rows, costs, i)
        if moved:
            _add(pack, slab, i, pack.changes)
        order[n_awake] = i
        n_awake += awake
        residual += np.float64(gap)
    return n_awake, residual


@inner
def _step_row(pack: Pack, rows: PackRows, costs: Costs, i: int) -> tuple[bool, bool, np.float32]:
    """Written without branches, so that the lanes become one vector."""
    offsets, usual, weight = rows.offsets[i], rows.usual[i], rows.slab.sample_weights[i]
    rank, square, squared = rows.ranks[i], rows.slab.squares[i], costs.form == SQUARED_HINGE
    marks = rows.marks[i]
    damping = np.float32(0.5) / (costs.rest * weight) if squared else _ZERO
    rest, own, rate = costs.rest * weight, costs.own * weight, _ONE / (square + damping)
    lowest = np.float32(-np.inf) if squared else usual - rest
    highest = np.float32(np.inf) if squared else usual + own
    n_moved, n_awake, gap = np.int32(0), np.int32(0), _ZERO
    for lane in range(PACK):
        used, is_own = _role(pack, lane, rank, marks)
        sign, bound = _ONE if is_own else -_ONE, own if is_own else rest
        low, high = usual if is_own else lowest, highest if is_own else usual
        offset, margin = offsets[lane], _ONE - sign * pack.scores[lane]
        alpha, hinge = sign * (offset - usual), margin if margin > 0 else _ZERO
        wish = offset + sign * (margin - damping * alpha) * rate
        stepped = (low if wish < low else high if wish > high else wish) if used else _ZERO
        offsets[lane], pack.changes[lane] = stepped, stepped - offset
        cost = bound * hinge * (hinge if squared else _ONE)
        gap += cost - alpha * (margin - np.float32(0.5) * damping * alpha) if used else _ZERO
        n_moved += np.int32(stepped != offset)
        n_awake += np.int32(used & (abs(wish - stepped) < _CLEAR * rate))
    return n_moved != 0, (n_moved != 0) | (n_awake != 0), gap


@inner
def _step_logistic(pack: Pack, rows: PackRows, costs: Costs, i: int) -> np.float32:
    """No dual ever rests at a bound, so there is no usual one: α_ic = t_ic δ_ic."""
    q, bound = (
        np.float64(rows.slab.squares[i]),
        np.float64(costs.rest * rows.slab.sample_weights[i]),
    )
    gap = 0.0
    for lane in range(PACK):
        seen, is_own = _role(pack, lane, rows.ranks[i], rows.marks[i])
        sign, offset = 1.0 if is_own else -1.0, rows.offsets[i, lane]
        if seen:
            alpha, margin = sign * offset, sign * pack.scores[lane]
            stepped = min(best_dual(margin - q * alpha, q, bound, margin), bound)
            rows.offsets[i, lane] = sign * stepped
            gap += q * (stepped - alpha) ** 2
        pack.changes[lane] = rows.offsets[i, lane] - offset
    return np.float32(gap)


@kernel
def sum_losses(pack: Pack, rows: PackRows, costs: Costs, chosen: np.ndarray) -> float:
    """Σ_ic U_ic ℓ(t_ic w_c·x_i) over these rows."""
    total, squared = 0.0, costs.form == SQUARED_HINGE
    for i in chosen:
        _score(pack, rows, i)
        weight = rows.slab.sample_weights[i]
        rest, own = np.float64(costs.rest * weight), np.float64(costs.own * weight)
        for lane in range(PACK):
            seen, is_own = _role(pack, lane, rows.ranks[i], rows.marks[i])
            margin = np.float64(pack.scores[lane] if is_own else -pack.scores[lane])
            cost = 1 - margin if margin < 1 else 0.0
            cost = softplus(-margin) if costs.form == LOGISTIC else cost * cost if squared else cost
            total += (own if is_own else rest) * cost if seen else 0.0
    return total


@kernel
def sum_duals(
    pack: Pack, rows: PackRows, costs: Costs, chosen: np.ndarray, offsets: np.ndarray
) -> float:
    """The dual objective besides the regulariser's part, if only these rows have offsets.

    That is Σ_ic α_ic: less α_ic² / 4 U_ic for squared hinges, and an entropy for the logistic loss.
    """
    total, k = 0.0, 0
    for i in range(len(rows.usual)):
        usual, bound = (
            np.float64(rows.usual[i]),
            np.float64(costs.rest * rows.slab.sample_weights[i]),
        )
        damping = 0.25 / bound if costs.form == SQUARED_HINGE else 0.0
        if k < len(chosen) and chosen[k] == i:
            for lane in range(pack.n_classes):
                alpha = abs(offsets[k, lane] - usual)
                if costs.form == LOGISTIC:
                    total += entropy(alpha, bound)
                else:
                    total += alpha - damping * alpha * alpha
            k += 1
        else:
            total += pack.n_classes * (usual - damping * usual * usual)
    return total


@kernel
def worst_excess(
    pack: Pack, rows: PackRows, costs: Costs, chosen: np.ndarray, offsets: np.ndarray
) -> float:
    """How far the worst α_ic lies outside its bounds, beside the size of those, if only these rows
    have offsets. A row that has none must not be any lane's own, unless its usual dual is zero.
    """
    worst, k = 0.0, 0
    for i in range(len(rows.usual)):
        listed, weight = k < len(chosen) and chosen[k] == i, rows.slab.sample_weights[i]
        size = np.float64(max(costs.rest * weight, rows.usual[i]))
        for lane in range(pack.n_classes):
            seen, is_own = _role(pack, lane, rows.ranks[i], rows.marks[i])
            alpha = np.float64(rows.usual[i]) - (offsets[k, lane] if listed else 0.0)
            alpha, bound = (-alpha, costs.own) if is_own else (alpha, costs.rest)
            over = -np.inf if costs.form == SQUARED_HINGE else alpha - bound * weight
            worst = max(worst, (max(-alpha, over) if seen else abs(alpha)) / size)
        k += listed
    return worst


@kernel
def mark_offsets(offsets: np.ndarray, marks: np.ndarray) -> None:
    """Also mark every row that has an offset."""
    for i in range(len(marks)):
        count = np.int32(0)
        for lane in range(PACK):
            count += np.int32(offsets[i, lane] != 0)
        marks[i] |= count != 0


@kernel
def sum_squares(pack: Pack, columns: np.ndarray, shared: np.ndarray) -> float:
    """Σ_c ‖shared + d_c‖² − ‖shared‖², where d is zero outside these columns."""
    total = 0.0
    for j in columns:
        for lane in range(PACK):
            value = np.float64(pack.d[j, lane])
            total += value * (value + 2.0 * shared[j])
    return total


@kernel
def copy_class(pack: Pack, columns: np.ndarray, lane: int, out: Csr, line: int) -> None:
    """Write one class's d to the next line of `out`."""
    at = np.uint64(out.indptr[line])
    for j in columns:
        out.indices[at], out.data[at] = j, pack.d[j, lane]
        at += np.uint64(pack.d[j, lane] != 0)
    out.indptr[line + 1] = at


@kernel
def empty_into(pack: Pack, columns: np.ndarray, total: np.ndarray) -> None:
    """Add Σ_c d_c to `total`, and make d zero again."""
    for j in columns:
        line = 0.0
        for lane in range(PACK):
            line += pack.d[j, lane]
            pack.d[j, lane] = 0
        total[j] += line
        pack.touched[j] = False
