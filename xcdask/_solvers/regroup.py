"""Regroup the rows by team into slabs, never holding more than a slab's worth in a task.

Dealing every chunk straight to every slab would make chunks × slabs small files. So rows are
dealt into a few piles, and each pile again, until every pile is one slab. A row's slab depends on
its class, its number and the seed alone: not on how the input was chunked.
"""

from collections import defaultdict
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import dask.array as da
import numpy as np
from scipy.sparse import csr_array

from .._graph.ledger import Desk, Job, Key, Ledger
from .._kernels.arrays import ENTRY_BYTES, Csr, Slab
from .._kernels.columns import ColumnMap
from .._kernels.open_class import squared_lengths
from .._labels import class_labels
from .._plan import Plan
from .._storage.chunks import row_cuts, row_slice
from .._storage.parcels import Arrays, checksum
from .._teams import Team
from . import keys

_PILES = 16
_CODES: Key = ("codes",)


class Source(NamedTuple):
    """The training data, in matching chunks, and how to put it in the model's terms."""

    X: da.Array
    y: da.Array
    sample_weight: da.Array
    classes: np.ndarray
    class_weight: np.ndarray
    columns: ColumnMap

    def outline(self) -> list[int]:
        """What tells training sets apart, besides their slabs."""
        checksums = (checksum([self.classes]), checksum([self.columns.originals]))
        return [*self.X.shape, *checksums]


class Regrouped(NamedTuple):
    """What is known of the rows once they are in slabs."""

    mass: float  # Σ s_i
    empty_masses: np.ndarray  # for each class, Σ s_i over rows without values, which no slab holds
    mean_square: float  # of the lengths of the others
    checksums: list[int]  # of the slabs, which tell one training set from another

    @property
    def empty_mass(self) -> float:
        """Over all the classes."""
        return float(self.empty_masses.sum())


def regroup(ledger: Ledger, source: Source, plan: Plan, seed: int) -> Regrouped:
    """Fill the ledger with the plan's slabs."""
    slabs = [keys.slab(team, s) for team in plan.teams for s in range(team.n_slabs)]
    width = 1  # slabs in a pile
    while width * _PILES < len(slabs):
        width *= _PILES
    codes = (source.classes, source.class_weight, source.columns.originals, source.columns.table)
    ledger.put(_CODES, codes)
    deal = partial(_deal_chunk, plan=plan, seed=seed, width=width)
    starts = np.cumsum((0, *source.X.chunks[0]))[:-1]
    jobs = [Job(partial(deal, start=int(start)), [_CODES]) for start in starts]
    dealt = ledger.run("regroup", jobs, [source.X, source.y, source.sample_weight])
    ledger.update({_CODES: None})
    while width > 1:
        width //= _PILES
        armfuls = [a for pile in _piles(ledger).values() for a in _armfuls(ledger, pile, plan)]
        ledger.run(
            "regroup", [Job(partial(_deal_again, pieces=a, width=width), a) for a in armfuls]
        )
    stack = partial(_stack, spill=not plan.keeps_slabs)
    jobs = [Job(partial(stack, pieces=p, slab=slabs[n]), p) for n, p in _piles(ledger).items()]
    checksums = ledger.run("regroup", jobs)
    mass, squares, n_rows = np.sum([sums for sums, _ in dealt], axis=0)
    empty_masses = np.zeros(plan.n_classes)
    for _, empty in dealt:
        empty_masses[list(empty)] += list(empty.values())
    return Regrouped(float(mass), empty_masses, float(squares / max(n_rows, 1)), checksums)


def take(slab: Slab, rows: np.ndarray) -> Slab:
    """Some of a slab's rows, in the order given."""
    matrix = Csr.of(slab.rows.matrix(2**31 - 1)[rows])
    return Slab(*matrix, *(array[rows] for array in slab[3:]))


def lots(row_numbers: np.ndarray, seed: int) -> np.ndarray:
    """A random number below 2³² for each row, whatever chunk it is in."""
    mixed = row_numbers.astype("u8") + np.uint64(seed)
    for _ in range(3):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype("i8")


def _piles(ledger: Ledger) -> dict[int, list[Key]]:
    """The pieces of each pile, in the order of their rows. A key is (.., pile, first row, ..)."""
    piles = defaultdict(list)
    for key in sorted(ledger.keys_of("piece")):
        piles[key[1]].append(key)
    return piles


def _armfuls(ledger: Ledger, pile: list[Key], plan: Plan) -> list[list[Key]]:
    """Runs of a pile's pieces, each about as large as a slab may be."""
    before = np.cumsum([0] + [ledger.parcels[key].nbytes for key in pile[:-1]])
    armfuls = defaultdict(list)
    for key, number in zip(pile, before // (ENTRY_BYTES * plan.slab_entries), strict=True):
        armfuls[number].append(key)
    return list(armfuls.values())


def _deal_chunk(
    desk: Desk,
    X: csr_array,
    y: np.ndarray,
    sample_weight: np.ndarray,
    *,
    start: int,
    plan: Plan,
    seed: int,
    width: int,
) -> tuple[np.ndarray, dict[int, float]]:
    classes, class_weight, originals, table = desk[_CODES]
    columns = ColumnMap(originals, table, plan.n_columns > len(originals))
    sums, empty = np.zeros(3), np.zeros(len(classes))
    for begin, end in pairwise(row_cuts(X.indptr, plan.slab_entries) if len(y) else []):
        names = class_labels(y[begin:end])
        labels = np.searchsorted(classes, names).astype("i4")
        if (classes.take(labels, mode="clip") != names).any():
            raise ValueError("y changed between two computations: store the data with to_zarr")
        rows = columns.encode(row_slice(X, begin, end))
        weights = (sample_weight[begin:end].astype("f8") * class_weight[labels]).astype("f4")
        squares = squared_lengths(rows)
        kept = (weights > 0) & (squares > 0)
        np.add.at(empty, labels[squares == 0], weights[squares == 0])
        sums += [weights.sum(dtype="f8"), squares[kept].sum(), kept.sum()]
        numbers = np.arange(start + begin, start + end)
        bound_for = np.where(kept, _slab_numbers(plan.teams, labels, numbers, seed), -1)
        _deal(desk, Slab(*rows, labels, weights, squares), bound_for, start + begin, width)
    return sums, {c: empty[c] for c in np.flatnonzero(empty).tolist()}


def _slab_numbers(
    teams: tuple[Team, ...], labels: np.ndarray, row_numbers: np.ndarray, seed: int
) -> np.ndarray:
    runs = sorted((run.first, number) for number, team in enumerate(teams) for run in team.runs)
    firsts, owners = np.array(runs).T
    team = owners[np.searchsorted(firsts, labels, side="right") - 1]
    n_slabs = np.array([each.n_slabs for each in teams])
    return (np.cumsum(n_slabs) - n_slabs)[team] + lots(row_numbers, seed) % n_slabs[team]


def _deal(desk: Desk, rows: Slab, bound_for: np.ndarray, order: int, width: int) -> None:
    piles = bound_for // width
    for pile in np.unique(piles[piles >= 0]).tolist():
        chosen = np.flatnonzero(piles == pile)
        desk.put(("piece", pile, order, width), (*take(rows, chosen), bound_for[chosen]))


def _gather(desk: Desk, pieces: list[Key]) -> tuple[Slab, np.ndarray]:
    parts: list[Arrays] = [desk.take(key) for key in pieces]
    indptr = np.cumsum(np.concatenate([[0], *(np.diff(part[0]) for part in parts)]))
    *arrays, bound_for = (np.concatenate(same) for same in list(zip(*parts, strict=True))[1:])
    return Slab(indptr, *arrays), bound_for


def _deal_again(desk: Desk, pieces: list[Key], width: int) -> None:
    _deal(desk, *_gather(desk, pieces), pieces[0][2], width)


def _stack(desk: Desk, pieces: list[Key], slab: Key, spill: bool) -> int:
    rows, _ = _gather(desk, pieces)
    rows = take(rows, np.argsort(rows.labels, kind="stable"))
    desk.put(slab, rows, spill=spill)
    return checksum(rows)
