"""The loss of the weights, exactly or by an unbiased estimate, from what a search has left.

Each row's listed rivals are scored exactly, and the search has bounded all the others. That
*settles* most rows: no unlisted rival can count. A sample of the rest is scanned against every
class, for the estimate. All of them are scanned for a certificate.
"""

from functools import partial
from typing import Any

import numpy as np

from ..._kernels.rescoring import pair_scores, sift
from ..._kernels.slab_sets import SlabFacts
from ..._planning.teams import Block
from ..._runtime.keys import Keys, Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..tuning import TUNING
from .floors import CEILINGS, FLOORS
from .merging import recount
from .scanning import SCAN, SCANNED, Scan, ScanRows, scan_all, scanned_sums
from .slabs import EXCERPT, FACTS, load_facts
from .state import BY_SLAB_AND_BLOCK, CANDIDATES, FOUND, Place, Problem
from .tallies import SHIFTS, HingeTally, Violations
from .weights import SOURCES, Meeting, block_weights
from .working_set import RENEWED, WorkingSet

_ESTIMATE, _EXACT = 0, 1  # the two sums of a HingeTally

LISTED = Kind("listed", Violations, BY_SLAB_AND_BLOCK, travels=True)
FINDINGS: tuple[Kind[Any], ...] = FLOORS, CEILINGS, SCANNED, LISTED, SCAN


def score_listed(fit: Fit, problem: Problem, scales: np.ndarray, seed: list[int]) -> None:
    """After a search, add the jobs that leave the FINDINGS, and keep the pairs worth a step."""
    state, found = fit.state, fit.state.keys(FOUND)
    size = TUNING.least_sample + TUNING.sampled_share * int(fit.shape.class_rows.sum())
    sample = partial(_put_sample, size=size / max(len(problem.slabs), 1), seed=seed)
    state.add("merge", problem.slab_jobs(sample, [*FACTS, FLOORS, CEILINGS], [SCANNED]))
    reads = [*SOURCES, CANDIDATES, FLOORS, CEILINGS, SCANNED]
    writes = [*RENEWED, EXCERPT, LISTED, SCAN]
    jobs = problem.block_jobs(partial(_score, found=found), reads, writes, scales)
    state.add("score", [job.also_reading(found) for job in jobs])
    state.forget(FOUND)
    recount(fit, problem)


def estimated_loss(fit: Fit, problem: Problem) -> np.ndarray:
    """C Σ_i s_i L_i over the slabs, with the hinges less each of SHIFTS."""
    sums = fit.state.run("certify-listed", problem.slab_jobs(_estimate, [*FACTS, *FINDINGS], []))
    return problem.box * sum(sums, np.zeros(len(SHIFTS)))


def exact_loss(fit: Fit, problem: Problem, scales: np.ndarray) -> np.ndarray:
    """The same, exactly."""
    state, reads = fit.state, [*FACTS, *FINDINGS]
    settled = state.run("certify-listed", problem.slab_jobs(_settle, reads, [SCANNED]))
    sums = [each for each, _ in settled]
    if any(n_unsettled for _, n_unsettled in settled):
        scan_all(fit, problem, scales)
        sums += state.run("certify-primal", problem.slab_jobs(scanned_sums, reads, []))
    return problem.box * sum(sums, np.zeros(len(SHIFTS)))


def _put_sample(
    state: TaskState, place: Place, problem: Problem, size: float, seed: list[int]
) -> None:
    """A few of the unsettled rows can hold most of the loss, so doubt raises a row's chance."""
    doubts, facts = _doubts(state, place), load_facts(state, place)
    rows = np.flatnonzero(~(doubts <= 0)).astype("u4")
    chances = np.ones(len(rows))
    if len(rows) > size:
        sizes = np.nan_to_num(facts.sample_weights[rows] * doubts[rows]).astype("f8") ** 2
        chances = np.minimum(size / 2 * (sizes / sizes.sum() + 1 / len(rows)), 1)
    chosen = np.random.default_rng([*seed, *place, 1]).random(len(rows)) < chances
    state.put(SCANNED(*place), ScanRows(rows[chosen], chances[chosen]))


def _listed_tally(state: TaskState, place: Place, facts: SlabFacts, problem: Problem) -> HingeTally:
    """For the listed pairs. A sample stands only for what the lists lack."""
    factors, (rows, chances) = np.empty((len(facts.squares), 2), "f4"), state[SCANNED(*place)]
    weights = factors[:, _ESTIMATE] = facts.label_weights
    factors[rows, _ESTIMATE] -= weights[rows] / chances
    factors[:, _EXACT] = weights * (_doubts(state, place) <= 0)
    return HingeTally(facts.sets, state[FLOORS(*place)], factors, problem.n_worst)


def _score(
    state: TaskState, block: Block, problem: Problem, found: Keys, scales: np.ndarray
) -> None:
    for slabs in problem.in_turns(problem.slabs):
        _score_slabs(state, block, problem, slabs, found, scales)


def _score_slabs(
    state: TaskState,
    block: Block,
    problem: Problem,
    slabs: list[Place],
    found: Keys,
    scales: np.ndarray,
) -> None:
    held = [Meeting(state, place, block, whole=True) for place in slabs]
    sets = [WorkingSet(state, meeting, problem, found=found) for meeting in held]
    tallies = [_listed_tally(state, m.place, m.facts, problem) for m in held]
    scanning, w = Scan(state, held, problem), np.zeros(problem.plan.n_columns, "f4")
    for run, weights in block_weights(state, block, problem, held, sum(s.sizes for s in sets)):
        factors = scales[run.within(block)]
        for pairs, tally in zip(sets, tallies, strict=True):
            taken = pairs.take(run)
            scores = pair_scores(weights, factors, pairs.meeting.rows, taken, w)
            tally.add(sift(taken, scores, tally.floors.rows))
            pairs.put(taken)
            del taken, scores
        scanning.take(run, weights, factors)
        del weights  # before the next ones are built
    for pairs, tally in zip(sets, tallies, strict=True):
        pairs.close(has_grown=True)
        state.put(LISTED(*pairs.meeting.place, block.first), tally.result())
    scanning.close()


def _doubts(state: TaskState, place: Place) -> np.ndarray:
    """The largest hinge that each row's unlisted rivals could have."""
    return state[CEILINGS(*place)] - state[FLOORS(*place)].rows["loss"]


def _listed(state: TaskState, place: Place, problem: Problem) -> HingeTally:
    tally = _listed_tally(state, place, load_facts(state, place), problem)
    return tally.merge(state[key] for key in problem.keys([LISTED], [place]))


def _estimate(state: TaskState, place: Place, problem: Problem) -> np.ndarray:
    return _listed(state, place, problem).sums()[_ESTIMATE] + scanned_sums(state, place, problem)


def _settle(state: TaskState, place: Place, problem: Problem) -> tuple[np.ndarray, int]:
    """Put the rows that must be scanned. Returns the loss of the others, and the count of those."""
    tally = _listed(state, place, problem)
    settled = _doubts(state, place) - tally.weakest() <= 0
    tally.factors[:, _EXACT] = load_facts(state, place).label_weights * settled
    rows = np.flatnonzero(~settled).astype("u4")
    state.put(SCANNED(*place), ScanRows(rows, np.ones(len(rows))))
    return tally.sums()[_EXACT], len(rows)
