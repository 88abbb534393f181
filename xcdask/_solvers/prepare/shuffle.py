"""Shuffle the rows by team into slabs, never holding more than a slab's worth in a task.

Sending every chunk straight to every slab would make chunks × slabs small files. So rows go to a
few buckets, and each bucket's to a few more, until every bucket is one slab. A row's slab depends
on its class, its number and the seed alone: not on how the input was chunked.

Label sets travel as further columns of their rows, one for each class.
"""

from collections import defaultdict
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from ..._io.csr import row_cuts, row_slice
from ..._io.parcels import checksum
from ..._kernels.arrays import Csr, Slab
from ..._kernels.columns import ColumnMap
from ..._kernels.rows import fingerprint, interleaved, squared_lengths
from ..._kernels.slab_sets import SlabSets
from ..._planning.plan import Plan
from ..._planning.teams import Team
from ..._runtime.fit_state import FitState, Job
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import TaskState
from ..._utils.hashing import row_hashes
from ..._utils.label_sets import LabelSets
from ..._utils.labels import alike
from ..._utils.sizes import ENTRY_BYTES
from ..fit import RowFacts
from ..state import NUMBERS, SETS, SLAB, Numbers
from .survey import LABEL_VALUES, Source

_FAN_OUT = 16
_CHANGED = "changed between two computations: store the data with to_zarr"


class _Codes(NamedTuple):
    """How to put labels and columns in the model's terms."""

    classes: np.ndarray
    class_weight: np.ndarray
    originals: np.ndarray  # as in ColumnMap
    table: np.ndarray


class _Shard(NamedTuple):
    """Rows on their way: the arrays of a `Slab`, and the number of each in X."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    labels: np.ndarray
    sample_weights: np.ndarray
    squares: np.ndarray
    numbers: np.ndarray

    def take(self, rows: np.ndarray) -> "_Shard":
        return _Shard(*Slab(*self[:-1]).take(rows), self.numbers[rows])


class _Sums(NamedTuple):
    """What a chunk adds to `RowFacts`."""

    totals: np.ndarray  # the two masses, the faint rows, the squares, their count, and the values
    empty_masses: dict[int, float]


_CODES = Kind("codes", _Codes)
_SHARD = Kind("shard", _Shard, ("bucket", "first row", "slabs a bucket"), travels=True)


def shuffle(state: FitState, source: Source, plan: Plan, seed: int) -> RowFacts:
    """Put the plan's slabs in the state."""
    slabs = [SLAB(team.first, s) for team in plan.teams for s in range(team.n_slabs)]
    width = 1  # slabs in a bucket
    while width * _FAN_OUT < len(slabs):
        width *= _FAN_OUT
    columns = source.columns
    state.put(
        _CODES(), _Codes(source.classes, source.class_weight, columns.originals, columns.table)
    )
    send = partial(_send_chunk, plan=plan, seed=seed, width=width, several=source.several_labels)
    starts = np.cumsum((0, *source.X.chunks[0]))[:-1]
    jobs = [Job(partial(send, start=int(start)), [_CODES()]) for start in starts]
    sums = state.run("shuffle", jobs, [source.X, source.y, source.sample_weight])
    state.forget(_CODES)
    while width > 1:
        width //= _FAN_OUT
        batches = [b for bucket in _buckets(state).values() for b in _batches(state, bucket, plan)]
        state.run(
            "shuffle",
            [
                Job(partial(_send_on, shards=b, width=width, plan=plan, seed=seed), b)
                for b in batches
            ],
        )
    stack = partial(_stack, plan=plan, several=source.several_labels)
    jobs = [Job(partial(stack, shards=b, key=slabs[n]), b) for n, b in _buckets(state).items()]
    stacked = state.run("shuffle", jobs)
    whole, checksums = sum(each for each, _ in stacked) % 2**64, [each for _, each in stacked]
    # Checkpoints renew the owner of the rows' numbers, which so must not be that of their slab.
    state.add("shuffle", [Job(partial(_take, key=k), [k], [k], k) for k in state.keys(NUMBERS)])
    state.anchor()  # X is not read again, whatever worker is lost
    if plan.keeps_slabs and not plan.shared_memory:
        state.cache(SLAB)
    *masses, faint, squares, n_rows, n_values = np.sum([s.totals for s in sums], axis=0).tolist()
    if n_values != source.shape.class_values.sum():  # their order may change, but nothing else
        raise ValueError(f"X {_CHANGED}")
    empty_masses = np.zeros(plan.n_classes + source.several_labels)
    for _, empty in sums:
        empty_masses[list(empty)] += list(empty.values())
    return RowFacts(
        masses[0], masses[1], empty_masses, faint, squares / max(n_rows, 1), whole, checksums
    )


def _take(state: TaskState, key: Key[Any]) -> None:
    state.put(key, state[key])


def _buckets(state: FitState) -> dict[int, list[Key[_Shard]]]:
    """The shards of each bucket, in the order of their rows."""
    buckets = defaultdict(list)
    for key in state.keys(_SHARD):
        buckets[key.numbers[0]].append(key)
    return buckets


def _batches(state: FitState, bucket: list[Key[_Shard]], plan: Plan) -> list[list[Key[_Shard]]]:
    """A bucket's shards in batches, each about as large as a slab may be."""
    before = np.cumsum([0] + [state.nbytes(key) for key in bucket[:-1]])
    batches = defaultdict(list)
    for key, number in zip(bucket, before // (ENTRY_BYTES * plan.slab_entries), strict=True):
        batches[number].append(key)
    return list(batches.values())


def _send_chunk(
    state: TaskState,
    X: csr_array,
    y: Any,
    sample_weight: np.ndarray,
    *,
    start: int,
    plan: Plan,
    seed: int,
    width: int,
    several: bool,
) -> _Sums:
    classes, class_weight, originals, table = state[_CODES()]
    columns = ColumnMap(originals, table, plan.n_columns > len(originals))
    totals, empty = np.zeros(6), np.zeros(len(classes) + several)
    for begin, end in pairwise(row_cuts(X.indptr, plan.slab_entries) if X.shape[0] else []):
        sets = _indicator(LabelSets.of(y[begin:end]), classes, several)
        sizes = np.diff(sets.indptr)
        labels = (sizes if several else sets.indices).astype("i4")
        factors = np.divide(sets @ class_weight, sizes, out=np.ones(len(sizes)), where=sizes > 0)
        rows = columns.encode(row_slice(X, begin, end))
        weights = (sample_weight[begin:end].astype("f8") * factors).astype("f4")
        squares = squared_lengths(rows)
        kept, left_out = (weights > 0) & (squares > 0), np.flatnonzero(squares == 0)
        np.add.at(empty, labels[left_out], weights[left_out])
        faint = (weights[left_out].astype("f8") @ abs(rows.matrix(plan.n_columns)[left_out])).sum()
        n_values = rows.indptr[-1] + LABEL_VALUES * sets.nnz * several
        masses = weights.sum(dtype="f8"), np.sum(weights * (len(classes) - sizes) * (sizes > 0))
        totals += [*masses, faint, squares[kept].sum(), kept.sum(), n_values]
        if several:
            rows = Csr.of(hstack([rows.matrix(plan.n_columns), sets], format="csr"))
        numbers = np.where(kept, np.arange(start + begin, start + end), -1)
        _send(
            state,
            _Shard(*rows, labels, weights, squares, numbers),
            start + begin,
            width,
            plan,
            seed,
        )
    return _Sums(totals, {c: empty[c] for c in np.flatnonzero(empty).tolist()})


def _indicator(sets: LabelSets, classes: np.ndarray, several: bool) -> csr_array:
    known, names = alike(classes, sets.names if len(sets.names) else classes[:0])
    places = np.searchsorted(known, names)
    if (known.take(places, mode="clip") != names).any() or not (several or (sets.sizes == 1).all()):
        raise ValueError(f"y {_CHANGED}")
    return sets.matrix(places, len(classes))


def _slab_numbers(
    teams: tuple[Team, ...], labels: np.ndarray, row_numbers: np.ndarray, seed: int
) -> np.ndarray:
    runs = sorted((run.first, number) for number, team in enumerate(teams) for run in team.runs)
    firsts, owners = np.array(runs).T
    team = owners[np.searchsorted(firsts, labels, side="right") - 1]
    n_slabs = np.array([each.n_slabs for each in teams])
    return (np.cumsum(n_slabs) - n_slabs)[team] + row_hashes(row_numbers, seed) % n_slabs[team]


def _send(
    state: TaskState, rows: _Shard, first_row: int, width: int, plan: Plan, seed: int
) -> None:
    # Slabs that stay in memory need room beside their shards, for one more copy as they are sorted.
    in_memory = False if plan.keeps_slabs and plan.resident_bytes < 3 * plan.rows_bytes else None
    slabs = _slab_numbers(plan.teams, rows.labels, rows.numbers, seed)
    buckets = np.where(rows.numbers >= 0, slabs // width, -1)
    for bucket in np.unique(buckets[buckets >= 0]).tolist():
        state.put(
            _SHARD(bucket, first_row, width),
            rows.take(np.flatnonzero(buckets == bucket)),
            in_memory=in_memory,
        )


def _joined(state: TaskState, shards: list[Key[_Shard]], by_class: bool = False) -> _Shard:
    """The shards' rows in turn, or in order of class. It holds one shard's values at a time."""
    small = [(np.diff(part.indptr), *part[3:]) for part in map(state.__getitem__, shards)]
    lengths, *facts = (np.concatenate(same) for same in zip(*small, strict=True))
    order = np.argsort(facts[0], kind="stable") if by_class else np.arange(len(lengths))
    rows = interleaved((Csr(*state[key][:3]) for key in shards), lengths, order)
    for key in shards:
        state.put(key, None)
    return _Shard(*rows, *(array[order] for array in facts))


def _send_on(
    state: TaskState, shards: list[Key[_Shard]], width: int, plan: Plan, seed: int
) -> None:
    _send(state, _joined(state, shards), shards[0].numbers[1], width, plan, seed)


def _stack(
    state: TaskState, shards: list[Key[_Shard]], key: Key[Slab], plan: Plan, several: bool
) -> tuple[int, int]:
    """Returns its share of the fingerprint, and its checksum."""
    *arrays, numbers = _joined(state, shards, by_class=True)
    slab, pulls = Slab(*arrays), np.empty(0, "i8")
    del arrays
    in_memory = plan.keeps_slabs and plan.shared_memory
    hashes = int(fingerprint(slab, numbers)), checksum(slab)
    if several:
        is_value = slab.indices < plan.n_columns
        sets = SlabSets.of(
            np.append(0, np.cumsum(slab.labels)), slab.indices[~is_value] - plan.n_columns
        )
        state.put(SETS(*key.numbers), sets, in_memory=in_memory)
        slab = Slab(
            slab.indptr - sets.indptr, slab.indices[is_value], slab.data[is_value], *slab[3:]
        )
        pulls = numbers[sets.rows] * plan.n_classes + sets.labels
    state.put(key, slab, in_memory=in_memory)
    if not plan.needs.independent:
        state.put(NUMBERS(*key.numbers), Numbers(numbers, pulls))
    return hashes
