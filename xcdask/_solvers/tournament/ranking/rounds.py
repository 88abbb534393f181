"""A round: the slabs set their rows' targets, the blocks step, and the multipliers move."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...._kernels.layers import Projection
from ...._kernels.open_class import class_squares
from ...._kernels.rank_steps import PULL, PUSH, RankLeg, step_ranks
from ...._kernels.slab_sets import SlabSets
from ...._kernels.targets import rho
from ...._planning.teams import Block
from ...._runtime.fit_state import Job
from ...._runtime.keys import Kind
from ...._runtime.task_state import TaskState
from ...fit import Fit
from ...state import WEIGHTS
from ..match import Outcome
from ..proximal import dual_sizes
from ..recentring import DRIFT
from ..state import DUALS, Place, load_duals
from .state import LAYERS, PULLS, Problem, Pulls, put_duals

FIRST_ROUNDS = 2  # before the first pass, and numbered up to 0
_PACE = 0.8  # multiplier steps in a pass
_DRIFT_SHARE = 0.6  # see `recentring`
_STIFFNESS = 3  # ρ over that for one label a row: many more duals are at a bound, and do not yield
_BOLD_PASSES = 30


class _Targets(NamedTuple):
    pulls: np.ndarray  # PULL, in order of class
    pushes: np.ndarray  # PUSH
    penalties: np.ndarray  # float64 (places,): ρ_i q_i


_TARGETS = Kind("targets", _Targets, ("team", "slab"), travels=True)
_OWN = Kind("own pulls", np.ndarray, ("team", "slab", "block"), travels=True)
_MISMATCH = Kind("mismatch", np.ndarray, ("team", "slab"), travels=True)  # Σ (A − τ) x_i


def add_round(
    fit: Fit, problem: Problem, step: float, number: int
) -> tuple[list[Outcome], list[tuple[float, float]]]:
    """Add the jobs. Once they have run, the lists hold each block's outcome, and each slab's Σ τ
    and loss at W = 0.
    """
    state, aim = fit.state, partial(_aim, step=step, number=number)
    state.add("merge", problem.slab_jobs(aim, [DRIFT, LAYERS], [PULLS, _TARGETS]))
    play = partial(_play, step=step, seed=[fit.seed, number + FIRST_ROUNDS])
    jobs = problem.block_jobs(play, [_TARGETS], [WEIGHTS, DUALS, LAYERS, _OWN])
    played = partial(fit.listener.block_played, number, 0)
    outcomes = state.add("pair-update", jobs, then=played)
    sums = state.add(
        "merge", problem.slab_jobs(_merge, [_TARGETS, LAYERS, _OWN], [PULLS, _MISMATCH])
    )
    drift = Job(partial(_drift, problem=problem), problem.keys([_MISMATCH]), [DRIFT()])
    state.add("recentre", [drift])
    state.forget(_TARGETS, _OWN, _MISMATCH)
    return outcomes, sums


def _handed(pulls: Pulls, layers: np.ndarray, penalties: np.ndarray, sets: SlabSets) -> Projection:
    """The way to hand the layers to the labels that is best for the augmented Lagrangian."""
    return Projection.of(pulls.own - pulls.multipliers / penalties, layers, sets)


def _aim(state: TaskState, place: Place, problem: Problem, step: float, number: int) -> None:
    rows, pulls = problem.rows(state, place), state[PULLS(*place)]
    slab, sets, owners = rows.slab, rows.sets, rows.sets.place_rows
    if (drift := state.get(DRIFT())) is not None:
        shifts = np.float32(_DRIFT_SHARE * step) * (slab.rows.matrix(len(drift)) @ drift)
        pulls = pulls._replace(multipliers=pulls.multipliers + shifts[owners])
    layers, touching = problem.added_layers(state, place, LAYERS, len(owners))
    firsts = sets.indptr[owners]
    players = touching[firsts] + 1  # no two pulls touch one target, so they all count as one
    squares = step * slab.squares[owners].astype("f8")
    # A row's labels must share one penalty, or the projection would not be the best handing.
    mean_pulls = np.bincount(owners, pulls.own)[owners] / np.diff(sets.indptr)[owners]
    penalties = _STIFFNESS * rho(players, mean_pulls * squares) * squares
    handed = _handed(pulls, layers, penalties, sets)
    targets, slopes = (
        pulls.multipliers + penalties * (handed.point - pulls.own),
        players * penalties,
    )
    pushes, sizes = np.empty(len(owners), PUSH), np.bincount(handed.pools)[handed.pools]
    # A pool's labels share a change to its layers, unless that breaks the pool up. Counting on that
    # can make steps swing to and fro, so a fit that lasts counts on it less and less.
    sharing = sizes ** min(_BOLD_PASSES / max(number, 1), 1.0)
    pushes["target"], pushes["slope"] = targets[handed.order], slopes / sharing
    pushes["begin"], pushes["end"] = handed.pools - firsts, handed.pools + sizes - firsts
    by_class = np.empty(len(owners), PULL)
    most = rows.boxes * (problem.plan.n_classes - slab.labels)
    by_class["target"], by_class["slope"] = targets[sets.places], slopes[sets.places]
    by_class["own"] = pulls.own[sets.places]
    by_class["least"], by_class["most"] = pulls.least[sets.rows], most[sets.rows]
    state.put(PULLS(*place), pulls)
    state.put(_TARGETS(*place), _Targets(by_class, pushes, penalties))


def _play(
    state: TaskState, block: Block, problem: Problem, step: float, seed: list[int]
) -> Outcome:
    plan, rng = problem.plan, np.random.default_rng([*seed, block.first])
    weights, residual, sizes, crowded = state[WEIGHTS(block.first)], 0.0, np.zeros(2), False
    for place in (problem.places[n] for n in rng.permutation(len(problem.places))):
        rows, targets = problem.rows(state, place), state[_TARGETS(*place)]
        starts, duals = rows.sets.starts(*block), load_duals(state, place, block)
        pulls = targets.pulls[starts[0] : starts[-1]].copy()
        leg = RankLeg(
            *rows, duals, starts, pulls, targets.pushes.view("u1").copy().view(PUSH), step
        )
        stepped = step_ranks(weights, leg, plan.n_columns, plan.block_entries, rng)
        state.put(_OWN(*place, block.first), pulls["own"].copy())
        put_duals(state, place, block, stepped.duals, rows)
        weights, residual = stepped.weights, residual + stepped.residual
        sizes += dual_sizes(stepped.duals, rows.slab)
        crowded |= stepped.full or len(stepped.duals.data) > plan.duals_entries
        del rows, targets, duals, leg, stepped  # before the next slab is read
    state.put(WEIGHTS(block.first), weights)
    return Outcome(residual, sizes, class_squares(weights), crowded)


def _merge(state: TaskState, place: Place, problem: Problem) -> tuple[float, float]:
    slab, sets, _ = rows = problem.rows(state, place)
    own, owners = problem.by_place(state, problem.keys([_OWN], place), sets), sets.place_rows
    pulls, penalties = state[PULLS(*place)]._replace(own=own), state[_TARGETS(*place)].penalties
    layers, _ = problem.added_layers(state, place, LAYERS, len(own))
    mismatch = _handed(pulls, layers, penalties, sets).point - own
    moved = np.maximum(pulls.multipliers + _PACE * penalties * mismatch, pulls.least[owners])
    state.put(PULLS(*place), pulls._replace(multipliers=moved.astype("f4")))
    by_row = np.bincount(owners, mismatch, len(slab.labels)).astype("f4")
    state.put(_MISMATCH(*place), by_row @ slab.rows.matrix(problem.plan.n_columns))
    return float(own.sum(dtype="f8")), rows.at_zero(problem.plan.n_classes)


def _drift(state: TaskState, problem: Problem) -> None:
    """See `recentring`."""
    total = np.zeros(problem.plan.n_columns, "f4")
    for key in problem.keys([_MISMATCH]):
        total += state[key]
    state.put(DRIFT(), total / np.float32(problem.plan.n_classes))
