"""A slab's tasks: set its rows' targets, add up the blocks' reports, and move the multipliers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import ROW_STATE
from ..._kernels.layers import added_layers
from ..._kernels.pairs import TEAM_SUMS, add_report
from ..._kernels.queue import Rules
from ..._planning.teams import Team
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..tuning import TUNING
from . import targets
from .slabs import FACTS, load_facts, n_rows_of
from .state import (
    BY_SLAB,
    BY_SLAB_AND_BLOCK,
    LAYERS,
    REPORT,
    ROWS,
    SUMS,
    TOUCHING,
    Aim,
    Place,
    Problem,
    copy_records,
)


class OwnReport(NamedTuple):
    """What a block tells a slab of its own pulls there, which follow those of the blocks before."""

    own: np.ndarray  # float32: τ
    targets: np.ndarray  # float32: the block's own copies of ζ, if it may come back to step on


AIM = Kind("aim", Aim, BY_SLAB, travels=True)
OWN_REPORT = Kind("own", OwnReport, BY_SLAB_AND_BLOCK, travels=True)
PENALTIES = Kind("penalties", np.ndarray, BY_SLAB)  # ρ_i q_i for each pull, in the round


def start_rows(fit: Fit, problem: Problem) -> None:
    """Add the jobs that make the rows' state, for W = 0."""
    fit.state.add("start", problem.slab_jobs(_start, FACTS, [ROWS]))


def before_match(
    problem: Problem, team: Team, rivals: Team, rules: Rules, number: int
) -> list[Job]:
    """For each of a team's slabs, in the pass of this number."""
    aim = partial(_aim, rivals=rivals.first, rules=rules, number=number)
    reads = [*FACTS, ROWS, TOUCHING, *[LAYERS] * problem.loss.several_labels]
    return [problem.slab_job(aim, p, reads, [AIM, PENALTIES]) for p in problem.slabs_of(team)]


def after_match(problem: Problem, team: Team, rivals: Team) -> list[Job]:
    """For each of a team's slabs, once its blocks and those of its rivals have been stepped."""
    jobs, blocks_of = [], problem.plan.blocks_of
    for place in problem.slabs_of(team):
        reads = problem.keys([*FACTS, ROWS, SUMS, PENALTIES, OWN_REPORT], [place], blocks_of(team))
        reads += problem.keys([REPORT, LAYERS], [place], blocks_of(rivals))
        writes = [ROWS(*place), SUMS(*place, rivals.first), TOUCHING(*place, rivals.first)]
        call = partial(_merge, place=place, problem=problem, team=team, rivals=rivals)
        jobs.append(Job(call, reads, writes, ROWS(*place)))
    return jobs


def recount(fit: Fit, problem: Problem) -> None:
    """Add the jobs that take in every block's report, after the working set has changed."""
    reads = [*FACTS, ROWS, REPORT]
    fit.state.add("merge", problem.slab_jobs(_recount, reads, [ROWS, SUMS, TOUCHING]))


def _start(state: TaskState, place: Place, problem: Problem) -> None:
    facts, n_classes = load_facts(state, place), problem.plan.n_classes
    rows = np.zeros(len(facts.sets.rows), ROW_STATE)
    rows["multiplier"], rows["least"] = 1, -np.inf  # 1 clears rivals of zero weights
    if not problem.n_worst:
        # At small C that is out of reach, and every dual belongs at its bound: a multiplier
        # between 0 and 1 puts it there at once.
        reach = problem.loss.bounds(n_classes)[1] * facts.label_weights * facts.squares
        rows["multiplier"] = np.clip(reach, TUNING.least_start, 1)[facts.sets.rows]
    state.put(ROWS(*place), rows)


def _aim(
    state: TaskState,
    place: Place,
    problem: Problem,
    rivals: int,
    rules: Rules,
    number: int,
) -> None:
    rows, facts = state[ROWS(*place)], load_facts(state, place)
    if problem.loss.several_labels:
        layers = _layers(state, place, problem, len(rows))
        aim, penalties = targets.for_label_sets(rows, facts, layers, rules, number)
    else:
        touching = state[TOUCHING(*place, rivals)]
        n_slabs = sum(team == place[0] for team, _ in problem.slabs)
        aim, penalties = targets.for_one_label(rows, facts, touching, rules, n_slabs)
    state.put(AIM(*place), aim)
    state.put(PENALTIES(*place), penalties)


def _merge(state: TaskState, place: Place, problem: Problem, team: Team, rivals: Team) -> float:
    """Returns Σ τ."""
    rows, penalties = _counted(state, place, problem, [rivals]), state[PENALTIES(*place)]
    reports = problem.keys([OWN_REPORT], [place], problem.plan.blocks_of(team))
    rows["own"] = np.concatenate([state[key].own for key in reports])
    if problem.loss.several_labels:
        sets, (layers, _) = load_facts(state, place).sets, _layers(state, place, problem, len(rows))
        rows["total"] = targets.handed(rows, layers, penalties, sets).point[sets.places]
    pace = min(TUNING.pace / len(problem.plan.teams), 1)
    rows["multiplier"] = targets.moved_multipliers(rows, pace * penalties)
    state.put(ROWS(*place), rows)
    return float(rows["own"].sum(dtype="f8"))


def _recount(state: TaskState, place: Place, problem: Problem) -> None:
    state.put(ROWS(*place), _counted(state, place, problem, problem.plan.teams))


def _counted(state: TaskState, place: Place, problem: Problem, teams: Sequence[Team]) -> np.ndarray:
    """Put the sums of some teams' reports. Returns a copy of the rows' state, with their totals."""
    rows, n_rows = copy_records(state[ROWS(*place)]), n_rows_of(state, place)
    for team in teams:
        # Away from home, the row's own block is among the other team's, and touches it too.
        sums, touching = np.zeros(n_rows, TEAM_SUMS), np.full(n_rows, team.first != place[0], "i4")
        for key in problem.keys([REPORT], [place], problem.plan.blocks_of(team)):
            add_report(state[key], sums, touching)
        state.put(SUMS(*place, team.first), sums)
        state.put(TOUCHING(*place, team.first), touching)
    if not problem.loss.several_labels:
        rows["total"] = sum(state[key]["total"] for key in problem.keys([SUMS], [place]))
    return rows


def _layers(
    state: TaskState, place: Place, problem: Problem, size: int
) -> tuple[np.ndarray, np.ndarray]:
    return added_layers((state[key] for key in problem.keys([LAYERS], [place])), size)
