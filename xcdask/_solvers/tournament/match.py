"""One task of the tournament: a block is stepped against the rows of the team that it meets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ..._kernels import rank_steps, steps
from ..._kernels.arrays import Csr
from ..._kernels.open_class import OpenClass
from ..._kernels.queue import Leg, Rules, Side, Steps, count_values
from ..._planning.teams import Block, Run, runs_within
from ..._runtime.fit_state import Job
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..state import VECTORS
from .merging import AIM, OWN_REPORT, OwnReport
from .slabs import FACTS, OWN_ROWS, VALUES, OwnRows
from .state import CANDIDATES, DUALS, Place, Problem, copy_records
from .weights import PAIR_ENTRIES, Meeting, Shares, summands
from .working_set import RENEWED, WorkingSet


class Outcome(NamedTuple):
    """What the client learns from a block's match. It is added to in place."""

    sums: np.ndarray  # the residual; and for `proximal`, Σ α_ic q_i and the count of duals
    squares: np.ndarray  # of each class's vector, after the match


@dataclass(frozen=True)
class Match:
    """A block's share of a match. It takes one slab of each team at a time, as a *leg*."""

    problem: Problem
    block: Block
    hosts: list[Place]  # the slabs of the block's team
    visitors: list[Place]  # the same, at home
    rules: Rules
    scales: np.ndarray  # of the block's classes
    seed: list[int]

    def job(self) -> Job:
        """With the state that it reads and writes."""
        problem, playing, block = self.problem, [*self.hosts, *self.visitors], [self.block]
        held = problem.slabs if problem.rebuilds else playing
        reads = problem.keys([*FACTS, *VALUES, DUALS, VECTORS], held, block)
        reads += problem.keys([AIM, CANDIDATES, OWN_ROWS], playing, block)
        writes = problem.keys([DUALS, *RENEWED], self.visitors, block)
        writes += problem.keys([OWN_REPORT], self.hosts, block)
        writes += [] if problem.rebuilds else [VECTORS(self.block.first)]
        return Job(self, reads, writes, self.block)

    def __call__(self, state: TaskState) -> Outcome:
        rng = np.random.default_rng([*self.seed, self.block.first])
        outcome = Outcome(np.zeros(3), np.zeros(self.block.n_classes))
        legs = list(zip_longest(self.hosts, self.visitors)) or [(None, None)]
        legs = [legs[n] for n in rng.permutation(len(legs))]
        # Later slabs upset the own scores of earlier ones, whose τ must be the last to be stepped.
        if self.hosts == self.visitors and not self.problem.loss.several_labels:
            legs += [(hosts, None) for hosts, _ in legs[:-1]]
        for hosts, visitors in legs:
            _Leg(state, self, hosts, visitors).play(outcome, rng)
        return outcome


class _Leg:
    """Either side may be missing, where one team has fewer slabs than the other."""

    def __init__(
        self, state: TaskState, match: Match, hosts: Place | None, visitors: Place | None
    ) -> None:
        self._state, self._match, problem, block = state, match, match.problem, match.block
        places = problem.slabs if problem.rebuilds else filter(None, {hosts, visitors})
        held = {place: Meeting(state, place, block) for place in places}
        self._hosts = held[hosts] if hosts else Meeting(state, None, block)
        self._visitors = held[visitors] if visitors else Meeting(state, None, block)
        self._pairs = (
            WorkingSet(state, self._visitors, problem, changes_duals=True) if visitors else None
        )
        self._stored = Reader(state.pages(VECTORS(block.first)), block)

        # The block's own copies of the targets, and of its pulls.
        own, (targets, pulls) = self._hosts.own, _aim(state, hosts)
        self._pulls, self._own = copy_records(pulls[own]), pulls["own"]
        self._own_rows = None
        if hosts and hosts != visitors and problem.plan.slabs_at_once == 1:
            self._own_rows = OwnRows(state, hosts, block, self._hosts.facts)
        if hosts == visitors:
            self._hosting = self._visiting = Side(self._hosts.rows, copy_records(targets))
        else:
            rows = Csr.empty(0) if self._own_rows else self._hosts.rows
            self._hosting = Side(rows, np.empty_like(targets))
            self._hosting.targets[own] = targets[own]
            self._visiting = Side(self._visitors.rows, copy_records(_aim(state, visitors)[0]))
        if hosts and not visitors and match.hosts == match.visitors:  # go on from its first leg
            earlier = state[OWN_REPORT(*hosts, block.first)]
            self._pulls["own"], self._hosting.targets["value"][own] = earlier
        self._terms = [(each, Shares(self._own)) for each in held.values() if problem.rebuilds]

    def play(self, outcome: Outcome, rng: np.random.Generator) -> None:
        """Step every class, and put what that changes."""
        state, rules = self._state, self._match.rules
        problem, block = self._match.problem, self._match.block
        step = (rank_steps if problem.loss.several_labels else steps).step_classes
        writer = Writer(state, VECTORS(block.first), problem.plan.page_entries)
        vector = OpenClass.allocate(problem.plan.n_columns)
        for run, pairs, stored, n_weights in self._runs():
            starts, scales = self._hosts.starts(run), self._match.scales[run.within(block)]
            pulls = self._pulls[starts[0] - self._hosts.own.start :][: starts[-1] - starts[0]]
            leg = Leg(
                self._visiting, self._hosting, self._hosts.facts, pairs, starts, pulls, scales
            )
            work = Steps.shuffled(leg, rules, vector, n_weights, rng)
            work.run(step, leg, rules, summands(run, stored, self._terms))
            if work.stores:
                writer.write(work.new.between(0, run.n_classes))
            outcome.squares[run.within(block)] = work.squares
            outcome.sums[0] += work.residual[0]
            del work, leg, stored  # before the next ones are read
            if self._pairs:
                self._pairs.put(pairs)
                sizes = np.maximum(pairs.data, 0) * self._visitors.facts.squares[pairs.indices]
                outcome.sums[1:] += sizes.sum(dtype="f8"), np.count_nonzero(sizes)
        if not problem.rebuilds:
            writer.close()
        if self._pairs:
            self._pairs.close()
        if len(self._hosts.facts.squares):
            self._report()

    def _runs(self) -> Iterator[tuple[Run, Csr, Csr, int | None]]:
        """Runs that there is room for: their pairs, stored weights, and most weights to store."""
        problem, block = self._match.problem, self._match.block
        room, sizes = problem.plan.run_entries, self._stored.sizes
        sizes = sizes + sum(meeting.duals.sizes for meeting, _ in self._terms)
        sizes += PAIR_ENTRIES * self._pairs.sizes if self._pairs else 0
        sizes += self._own_rows.sizes if self._own_rows else 0
        for run in runs_within(block, sizes, room):
            if self._own_rows:
                self._hosting = self._hosting._replace(rows=self._own_rows.take(run))
            pairs = self._pairs.take(run) if self._pairs else Csr.empty(run.n_classes)
            stored = self._stored.take(run)
            if problem.rebuilds:
                yield run, pairs, stored, None
                continue
            most = np.diff(stored.indptr)
            count_values(self._visitors.rows, pairs, most)
            count_values(self._hosting.rows, self._hosts.pulls(run, self._own), most)
            most = np.minimum(most, problem.plan.n_columns)
            for part in runs_within(run, most, room):
                at = part.within(run)
                lines = (each.between(at.start, at.stop) for each in (pairs, stored))
                yield part, next(lines), next(lines), int(most[at].sum())

    def _report(self) -> None:
        match, own = self._match, self._hosts.own
        comes_back = len(match.hosts) > 1 and not match.problem.loss.several_labels
        targets = self._hosting.targets["value"][own].copy() if comes_back else np.empty(0, "f4")
        report = OwnReport(self._pulls["own"].copy(), targets)
        self._state.put(OWN_REPORT(*self._hosts.place, match.block.first), report)


def _aim(state: TaskState, place: Place | None) -> tuple[np.ndarray, np.ndarray]:
    return state[AIM(*place)] if place else (np.empty(0, steps.TARGET), np.empty(0, steps.PULL))
