"""Coordinate steps on the duals of a *pack* of classes that are independent, side by side.

    minimise  ½ ‖w_c‖² + Σ_i U_ic max(0, 1 − t_ic w_c·x_i)      (or another form of loss)

with t_ic = 1 and U_ic = `own` s_i for a row's own classes, and t_ic = −1 and U_ic = `rest` s_i for
the rest. Most classes give most rows about the same dual β_i, so only *offsets* are kept:

    w_c = shared + d_c,    d_c = Σ_i δ_ic x_i,    α_ic = t_ic (δ_ic − β_i) ≥ 0

These classes lean on the same rows, unlike those of the tournament. So a column's weights for the
whole pack fill one cache line, and a row steps them all with a few vector instructions.
"""

from typing import Any, NamedTuple

import numpy as np

from .._utils.sizes import PACK
from .arrays import Csr, Slab
from .jit import inlined, inner, kernel
from .logistic import best_dual, entropy, softplus
from .open_class import fetch, span
from .simd import (
    greatest,
    lane_sum,
    line_aligned,
    load_line,
    lowest_bit,
    prefetch,
    store_lanes,
    where,
    widened,
    zero_line,
)

HINGE, SQUARED_HINGE, LOGISTIC = range(3)
_CLEAR = np.float32(0.002)  # a row rests once all its duals press on their bounds this hard
_ONE = np.uint64(1)
_AHEAD = 16  # columns are fetched so many before their turn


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
    lanes: np.ndarray  # float32 (PACK,): for the logistic loss, which takes them one by one

    @classmethod
    def allocate(cls, n_columns: int) -> "Pack":
        """Room for any pack."""
        spans, touched = np.zeros((4, PACK), "i4"), np.zeros(n_columns, bool)
        d = line_aligned(np.zeros, n_columns, PACK)
        return cls(0, 0, spans, d, touched, np.zeros(PACK, "f4"))


class PackRows(NamedTuple):
    """A slab, with what all classes have in common on it."""

    slab: Slab
    ranks: np.ndarray  # int32 (rows,): the labels, in an order in which each lane's are a run
    usual: np.ndarray  # float32 (rows,): β_i
    shared: np.ndarray  # float32 (rows,): shared·x_i
    offsets: np.ndarray  # float32 (rows, PACK): δ_ic, all zero between visits
    marks: np.ndarray  # uint32 (rows,): with label sets, a bit for each lane that is one of a row's


@inlined
def _roles(pack: Pack, rows: PackRows, i: int) -> tuple[Any, Any]:
    """A bit for each lane that sees a row, and for each whose own it is."""
    spans, rank = pack.spans, rows.ranks[i]
    seen = (load_line(spans, 0) <= rank) & (load_line(spans, PACK) > rank)
    own = (load_line(spans, 2 * PACK) <= rank) & (load_line(spans, 3 * PACK) > rank)
    return seen, own | rows.marks[i]


@inlined
def products(d: np.ndarray, slab: Slab, i: int) -> Any:
    """d_c·x_i, for each lane."""
    k, end = span(slab, i)
    even = odd = zero_line()  # two sums, so that one need not wait for the other
    while k + _ONE < end:
        even = even + load_line(d, PACK * slab.indices[k]) * slab.data[k]
        odd = odd + load_line(d, PACK * slab.indices[k + _ONE]) * slab.data[k + _ONE]
        k += _ONE + _ONE
    if k < end:
        even = even + load_line(d, PACK * slab.indices[k]) * slab.data[k]
    return even + odd


@inlined
def _add(pack: Pack, slab: Slab, i: int, factors: Any) -> None:
    for k in range(*span(slab, i)):
        at = PACK * slab.indices[k]
        store_lanes(pack.d, at, load_line(pack.d, at) + factors * slab.data[k])
        pack.touched[slab.indices[k]] = True


@inlined
def fetch_rows(slab: Slab, chosen: np.ndarray, k: int) -> None:
    """Start loading the rows that come after the k-th."""
    prefetch(slab.indptr, chosen[min(k + 8, len(chosen) - 1)])
    fetch(slab, chosen[min(k + 4, len(chosen) - 1)])


@inlined
def column_line(d: np.ndarray, columns: np.ndarray, k: int) -> Any:
    """The weights of the k-th of some columns, which are taken in turn."""
    prefetch(d, PACK * columns[min(k + _AHEAD, len(columns) - 1)])
    return load_line(d, PACK * columns[k])


@kernel
def add_rows(pack: Pack, slab: Slab, chosen: np.ndarray, offsets: np.ndarray) -> None:
    """d_c += Σ_k offsets[k, c] x_{chosen[k]}."""
    for k in range(len(chosen)):
        fetch_rows(slab, chosen, k)
        factors = load_line(offsets, PACK * k)
        if factors != 0:
            _add(pack, slab, chosen[k], factors)


@kernel
def step_rows(
    pack: Pack, rows: PackRows, costs: Costs, order: np.ndarray, awake: np.ndarray
) -> tuple[float, float]:
    """Step these rows against every class, and mark as awake those that may step again.

    Returns the shares of the duality gap, before their steps, of those that were awake and asleep.
    """
    slab = rows.slab
    residual = found = widened(zero_line())
    for k in range(len(order)):
        fetch_rows(slab, order, k)
        prefetch(rows.offsets, PACK * order[min(k + 4, len(order) - 1)])
        i = order[k]
        before, scores = (
            load_line(rows.offsets, PACK * i),
            products(pack.d, slab, i) + rows.shared[i],
        )
        if costs.form == LOGISTIC:
            near, gaps = _ONE, _step_logistic(pack, rows, costs, i, scores)
        else:
            near, gaps = _step_row(pack, rows, costs, i, scores)
        changes = load_line(rows.offsets, PACK * i) - before
        moved = changes != 0
        if moved:
            _add(pack, slab, i, changes)
        if awake[i]:
            residual = residual + widened(gaps)
        else:
            found = found + widened(gaps)
        awake[i] = (moved | near) != 0
    return lane_sum(residual), lane_sum(found)


@inlined
def _step_row(pack: Pack, rows: PackRows, costs: Costs, i: int, scores: Any) -> tuple[Any, Any]:
    """Returns the lanes whose duals do not press hard on a bound, and their shares of the gap."""
    (seen, own), squared = _roles(pack, rows, i), costs.form == SQUARED_HINGE
    offsets, usual, weight = (
        load_line(rows.offsets, PACK * i),
        rows.usual[i],
        rows.slab.sample_weights[i],
    )
    damping = np.float32(0.5 / (costs.rest * weight) if squared else 0)
    sign, bound = where(own, 1, -1), where(own, costs.own, costs.rest) * weight
    alpha, margin, rate = (
        sign * (offsets - usual),
        1 - sign * scores,
        1 / (rows.slab.squares[i] + damping),
    )
    wish = offsets + sign * (margin - damping * alpha) * rate
    farthest = usual + sign * (bound + np.inf if squared else bound)
    low, high = where(own, usual, farthest), where(own, farthest, usual)
    stepped = where(wish < low, low, where(wish > high, high, wish))
    store_lanes(rows.offsets, PACK * i, where(seen, stepped, 0))
    hinge, excess = where(margin > 0, margin, 0), wish - stepped
    gaps = bound * (hinge * hinge if squared else hinge) - alpha * (margin - 0.5 * damping * alpha)
    return seen & (excess < _CLEAR * rate) & (excess > -_CLEAR * rate), where(seen, gaps, 0)


@inner
def _step_logistic(pack: Pack, rows: PackRows, costs: Costs, i: int, scores: Any) -> Any:
    """No dual ever rests at a bound, so there is no usual one: α_ic = t_ic δ_ic."""
    q, (seen, own) = np.float64(rows.slab.squares[i]), _roles(pack, rows, i)
    bound, before = (
        np.float64(costs.rest * rows.slab.sample_weights[i]),
        load_line(rows.offsets, PACK * i),
    )
    store_lanes(pack.lanes, 0, where(own, 1, -1) * scores)
    for lane in range(PACK):
        if seen >> lane & 1:
            sign, margin = 1.0 if own >> lane & 1 else -1.0, pack.lanes[lane]
            rest = margin - q * sign * rows.offsets[i, lane]
            rows.offsets[i, lane] = sign * min(best_dual(rest, q, bound, margin), bound)
    changes = load_line(rows.offsets, PACK * i) - before
    return q * changes * changes


@kernel
def sum_losses(pack: Pack, rows: PackRows, costs: Costs, chosen: np.ndarray) -> float:
    """Σ_ic U_ic ℓ(t_ic w_c·x_i) over these rows."""
    total, logistic = widened(zero_line()), 0.0
    for k, i in enumerate(chosen):
        fetch_rows(rows.slab, chosen, k)
        (seen, own), weight = _roles(pack, rows, i), rows.slab.sample_weights[i]
        margins = where(own, 1, -1) * (products(pack.d, rows.slab, i) + rows.shared[i])
        if costs.form == LOGISTIC:
            store_lanes(pack.lanes, 0, margins)
            for lane in range(PACK):
                if seen >> lane & 1:
                    logistic += costs.rest * weight * softplus(-np.float64(pack.lanes[lane]))
        else:
            hinges = where(seen & (margins < 1), 1 - widened(margins), 0)
            losses = hinges * hinges if costs.form == SQUARED_HINGE else hinges
            total = total + widened(where(own, costs.own, costs.rest) * weight) * losses
    return lane_sum(total) + logistic


@kernel
def sum_duals(
    pack: Pack, rows: PackRows, costs: Costs, chosen: np.ndarray, offsets: np.ndarray
) -> tuple[float, float]:
    """The dual objective besides the regulariser's part, if only these rows have offsets.

    That is Σ_ic α_ic: less α_ic² / 4 U_ic for squared hinges, and an entropy for the logistic loss.
    Also returns how far the worst α_ic lies outside its bounds, beside the size of those.
    """
    total = worst = widened(zero_line())
    entropies, k, used = 0.0, 0, np.uint64((1 << pack.n_classes) - 1)
    for i in range(len(rows.usual)):
        listed, usual = k < len(chosen) and chosen[k] == i, rows.usual[i]
        if not (listed or usual):
            continue
        (seen, own), weight = _roles(pack, rows, i), rows.slab.sample_weights[i]
        line, rest = load_line(offsets, PACK * k) if listed else zero_line(), costs.rest * weight
        alpha = where(used, widened(where(own, 1, -1)) * (widened(line) - usual), 0)
        highest = np.inf if costs.form == SQUARED_HINGE else 1
        bounds = where(seen, where(own, costs.own, costs.rest) * weight * highest, 0)
        excess = where(alpha < 0, 0 - alpha, alpha - widened(bounds)) / max(rest, usual)
        worst = where(excess > worst, excess, worst)
        if costs.form == LOGISTIC:
            for lane in range(pack.n_classes):
                entropies += entropy(np.float64(abs(offsets[k, lane])), np.float64(rest))
        else:
            total = (
                total + alpha - alpha * alpha * (0.25 / rest if costs.form == SQUARED_HINGE else 0)
            )
        k += listed
    return lane_sum(total) + entropies, greatest(worst)


@kernel
def move_out(table: np.ndarray, visited: np.ndarray, awake: np.ndarray, offsets: np.ndarray) -> int:
    """Empty the table of the visited rows. Those that are awake or have offsets move to the front,
    with their lines in `offsets`. Returns how many they are.
    """
    count = 0
    for k, i in enumerate(visited):
        line = column_line(table, visited, k)
        store_lanes(table, PACK * i, zero_line())
        store_lanes(offsets, PACK * count, line)
        visited[count] = i
        count += awake[i] or (line != 0) != 0
    return count


@kernel
def sum_squares(pack: Pack, columns: np.ndarray, shared: np.ndarray) -> float:
    """Σ_c ‖shared + d_c‖² − ‖shared‖², where d is zero outside these columns."""
    total = widened(zero_line())
    for k, j in enumerate(columns):
        line = widened(column_line(pack.d, columns, k))
        total = total + line * (line + 2.0 * shared[j])
    return lane_sum(total)


@kernel
def count_weights(pack: Pack, columns: np.ndarray, counts: np.ndarray) -> None:
    """How many of each class's d are not zero, as float64."""
    total = widened(zero_line())
    for k in range(len(columns)):
        total = where(column_line(pack.d, columns, k) != 0, total + 1, total)
    store_lanes(counts, 0, total)


@kernel
def copy_classes(pack: Pack, columns: np.ndarray, first: int, starts: np.ndarray, out: Csr) -> None:
    """Write the d of some lanes, from the first on, to these entries of `out`. They move along."""
    wanted = np.uint64((1 << len(starts)) - 1)
    for k, j in enumerate(columns):
        lanes = (column_line(pack.d, columns, k) != 0) >> np.uint64(first) & wanted
        while lanes:
            lane = np.uint64(lowest_bit(lanes))
            lanes &= lanes - _ONE
            at = np.uint64(starts[lane])
            out.indices[at], out.data[at] = j, pack.d[np.uint64(j), np.uint64(first) + lane]
            starts[lane] += 1


@kernel
def empty_into(pack: Pack, columns: np.ndarray, total: np.ndarray) -> None:
    """Add Σ_c d_c to `total`, unless that is empty, and make d zero again."""
    for k, j in enumerate(columns):
        line = column_line(pack.d, columns, k)
        if len(total):
            total[j] += lane_sum(widened(line))
        store_lanes(pack.d, PACK * j, zero_line())
        pack.touched[j] = False
