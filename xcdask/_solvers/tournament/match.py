"""One task of the tournament: a block is stepped against the rows of the team that it meets."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import ROW_STATE, Csr, Slab
from ..._kernels.open_class import class_squares
from ..._kernels.steps import Leg, class_starts, step_block
from ..._kernels.targets import Rules, Side, rho
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Keys
from ..._runtime.task_state import TaskState
from ..state import WEIGHTS
from .excerpts import load_slab, slab_keys
from .proximal import dual_sizes
from .state import (
    DUALS,
    OWN_REPORT,
    REPORT,
    ROWS,
    TOUCHING,
    OwnReport,
    Place,
    load_duals,
    put_duals,
)


class Outcome(NamedTuple):
    """What the client learns from a block's match."""

    residual: float
    dual_sizes: np.ndarray  # see `proximal`
    squares: np.ndarray | None  # of each class's stored vector, after a home match
    crowded: bool  # it ran out of room, for weights or for duals


class Match(NamedTuple):
    """What the blocks of a team, the hosts, have in common in a round."""

    hosts: int
    visitors: int  # the same team, at home
    host_slabs: list[Place]
    visitor_slabs: list[Place]
    plan: Plan
    rules: Rules
    seed: list[int]

    def job(self, block: Block, scales: np.ndarray) -> Job:
        """For one of the hosts' blocks."""
        duals = [DUALS(*place, block.first) for place in self.visitor_slabs]
        reads: Keys = [WEIGHTS(block.first), *duals]
        for slabs, rivals in ((self.host_slabs, self.visitors), (self.visitor_slabs, self.hosts)):
            reads += [
                key for p in slabs for key in (*slab_keys(p, block), ROWS(*p), TOUCHING(*p, rivals))
            ]
        writes: Keys = [WEIGHTS(block.first), *duals]
        writes += [REPORT(*place, block.first) for place in self.visitor_slabs]
        writes += [OWN_REPORT(*place, block.first) for place in self.host_slabs]
        return Job(_Play(self, block, scales[block.classes]), reads, writes, block)


@dataclass(frozen=True)
class _Play:
    """Holds a block, and the slabs come by: one of each team at a time."""

    match: Match
    block: Block
    scales: np.ndarray

    def __call__(self, state: TaskState) -> Outcome:
        match, block, plan = self.match, self.block, self.match.plan
        rng = np.random.default_rng([*match.seed, block.first])
        weights = state[WEIGHTS(block.first)]
        residual, sizes, crowded = 0.0, np.zeros(2), False
        at_home = match.hosts == match.visitors
        slabs = list(zip_longest(match.host_slabs, match.visitor_slabs))
        slabs = [slabs[n] for n in rng.permutation(len(slabs))]
        # Later slabs upset the own scores of earlier ones, whose τ must be the last to be stepped.
        slabs += [(hosts, None) for hosts, _ in slabs[:-1] if at_home]
        for hosts, visitors in slabs:
            leg, report = self._leg(state, hosts, visitors)
            if at_home and not visitors:
                _take_up(state[OWN_REPORT(*hosts, block.first)], report)
            stepped = step_block(weights, leg, match.rules, plan.n_columns, plan.block_entries, rng)
            weights, residual = stepped.weights, residual + stepped.residual
            if hosts:
                report = report._replace(targets=report.targets.copy())  # not all of the slab's
                state.put(OWN_REPORT(*hosts, block.first), report)
            if visitors:
                put_duals(state, visitors, block, stepped.duals, leg.visitors.slab, match.rules.box)
                sizes += dual_sizes(stepped.duals, leg.visitors.slab)
            crowded |= stepped.full or len(stepped.duals.data) > plan.duals_entries
            del leg, report, stepped  # before the next slabs are read
        state.put(WEIGHTS(block.first), weights)
        squares = class_squares(weights) if at_home else None
        return Outcome(residual, sizes, squares, crowded)

    def _leg(
        self, state: TaskState, hosts: Place | None, visitors: Place | None
    ) -> tuple[Leg, OwnReport]:
        """The report's `own` and `targets` are the leg's, and so change with its steps."""
        match, block = self.match, self.block
        slab, rows, touching = _read(state, block, hosts, match.visitors)
        starts = class_starts(slab, *block)
        own = slice(starts[0], starts[-1])
        visiting = hosting = Side.of(
            slab, rows, touching, match.rules, slice(None) if hosts == visitors else own
        )
        if hosts != visitors:
            visiting = Side.of(*_read(state, block, visitors, match.hosts), match.rules)
        duals = load_duals(state, visitors, block) if visitors else Csr.empty(block.n_classes)
        leg = Leg(
            visiting,
            hosting,
            duals,
            starts,
            rows["own"][own].copy(),
            rows["least"][own].copy(),
            self.scales,
        )
        squares = hosting.targets["square"][own]
        penalties = match.rules.stiffness * rho(touching[own], leg.own * squares) * squares
        return leg, OwnReport(leg.own, penalties, hosting.targets["value"][own])


def _take_up(earlier: OwnReport, report: OwnReport) -> None:
    """Go on from where the slab's first leg of this match ended."""
    report.own[:], report.targets[:] = earlier.own, earlier.targets


def _read(
    state: TaskState, block: Block, place: Place | None, rivals: int
) -> tuple[Slab, np.ndarray, np.ndarray]:
    if place is None:  # its team has fewer slabs than the other
        return Slab.empty(), np.empty(0, ROW_STATE), np.empty(0, "i4")
    return load_slab(state, place, block), state[ROWS(*place)], state[TOUCHING(*place, rivals)]
