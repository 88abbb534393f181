"""A slab's tasks: add up what the blocks report of its rows, and move their multipliers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._kernels.arrays import ROW_STATE
from ..._kernels.pairs import TEAM_SUMS, Report, add_report
from ..._planning.teams import Team
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Keys
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from .state import OWN_REPORT, REPORT, ROWS, SUMS, TOUCHING, OwnReport, Place, copy_rows, places

_PACE = 1.4  # multiplier steps in a pass of two rounds or more. At one a round, they can oscillate

_Reports = dict[int, list[Key[Report]]]  # by the team of their blocks


def start_rows(fit: Fit, budget: float) -> None:
    """Add the jobs that make the rows' state, for W = 0.

    `budget` is the sum of a row's duals if all are at their bounds: infinite if they cannot all be.
    """
    jobs = [
        Job(partial(_start, place=p, budget=budget), [SLAB(*p)], [ROWS(*p)], ROWS(*p))
        for p in places(fit)
    ]
    fit.state.add("start", jobs)


def after_match(fit: Fit, team: Team, rivals: Team) -> list[Job]:
    """For each of a team's slabs, once its blocks and those of its rivals have been stepped."""
    teams, jobs = [each.first for each in fit.plan.teams], []
    for place in places(fit, team):
        reports = _reports(fit, place, [rivals])
        own = [OWN_REPORT(*place, block.first) for block in fit.plan.blocks_of(team)]
        call = partial(_merge, place=place, reports=reports, own=own, teams=teams)
        reads: Keys = [
            ROWS(*place),
            *own,
            *reports[rivals.first],
            *(SUMS(*place, t) for t in teams),
        ]
        writes = [ROWS(*place), SUMS(*place, rivals.first), TOUCHING(*place, rivals.first)]
        jobs.append(Job(call, reads, writes, ROWS(*place)))
    return jobs


def recount(fit: Fit) -> None:
    """Add the jobs that take in every block's report, after the working set has changed."""
    jobs = []
    for place in places(fit):
        reports = _reports(fit, place, fit.plan.teams)
        call = partial(_merge, place=place, reports=reports, own=[], teams=list(reports))
        reads: Keys = [ROWS(*place), *(key for keys in reports.values() for key in keys)]
        writes = [ROWS(*place), *(kind(*place, t) for kind in (SUMS, TOUCHING) for t in reports)]
        jobs.append(Job(call, reads, writes, ROWS(*place)))
    fit.state.add("merge", jobs)


def _reports(fit: Fit, place: Place, teams: Sequence[Team]) -> _Reports:
    return {t.first: [REPORT(*place, b.first) for b in fit.plan.blocks_of(t)] for t in teams}


def _start(state: TaskState, place: Place, budget: float) -> None:
    slab = state[SLAB(*place)]
    rows = np.zeros(len(slab.labels), ROW_STATE)
    # 1 is the least own score that clears rivals of zero weights. At small C that is out of reach,
    # and every dual belongs at its bound: a multiplier between 0 and 1 puts it there at once.
    reach = slab.sample_weights.astype("f8") * slab.squares
    rows["multiplier"] = np.clip(budget * reach, 0.5, 1) if budget < np.inf else 1
    rows["least"] = -np.inf
    state.put(ROWS(*place), rows)


def _merge(
    state: TaskState, place: Place, reports: _Reports, own: list[Key[OwnReport]], teams: list[int]
) -> float:
    """Returns Σ τ_i."""
    rows = copy_rows(state[ROWS(*place)])
    for team, keys in reports.items():
        # Away from home, the row's own block is among the other team's, and touches it too.
        sums, touching = np.zeros(len(rows), TEAM_SUMS), np.full(len(rows), team != place[0], "i4")
        for key in keys:
            add_report(state[key], sums, touching)
        state.put(SUMS(*place, team), sums)
        state.put(TOUCHING(*place, team), touching)
    rows["total"] = sum(state[SUMS(*place, team)]["total"] for team in teams)
    if own:
        rows["own"], penalties, _ = np.concatenate([state[key] for key in own], axis=1)
        moved = rows["multiplier"] + _PACE / max(len(teams), 2) * penalties * (
            rows["total"] - rows["own"]
        )
        rows["multiplier"] = np.maximum(moved, rows["least"])
    state.put(ROWS(*place), rows)
    return float(rows["own"].sum(dtype="f8"))
