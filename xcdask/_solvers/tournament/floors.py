"""What each row asks of a search, and how low its own score may sink until the next one.

A row knows only the rivals that it has listed. If its own score sank to 1 plus the scores of the
others, thousands of margins would be violated at once, and all those pairs would need duals. So a
search leaves each row a *least* own score, and its τ is raised to meet that.
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.rescoring import FLOORS as FLOORS_TYPE
from ..._kernels.screening import Shortlists
from ..._runtime.keys import Keys, Kind
from ..._runtime.task_state import TaskState
from ..tuning import TUNING
from .slabs import load_facts
from .state import BY_SLAB, ROWS, SUMS, Place, Problem, copy_records
from .tallies import Floors

_NO_FLOOR = 1e30  # of a row without labels, which has no rivals


class Quotas(NamedTuple):
    """For each row of a slab, as int32."""

    sizes: np.ndarray  # of its short list
    n_boxes: np.ndarray  # how many duals at their bound it would take to make up its τ


class Limits(NamedTuple):
    """For each row of a part of a slab."""

    ceilings: np.ndarray  # of the scores of its unlisted rivals
    least: np.ndarray

    @classmethod
    def of(cls, found: Shortlists, n_boxes: np.ndarray, problem: Problem) -> "Limits":
        """At the optimum, a rival with a dual below its bound scores at most the own less 1.

        So that is no less than a score which more rivals reach than can be at their bound. A row
        that lists too few to tell may sink by a share of its floor, as a crowd may lie just below.
        """
        n_classes, depths = problem.plan.n_classes, TUNING.depth + n_boxes
        if problem.n_worst:  # then no crowd can add to a row's loss
            return cls(found.ceilings, np.full(len(depths), -np.inf, "f4"))
        known = depths <= np.minimum(np.diff(found.lists.indptr), TUNING.most_depth * n_classes)
        reached = found.ceilings - found.slack
        least = np.where(known, 1 + reached - TUNING.caution * np.abs(reached), -np.inf)
        return cls(found.ceilings, least.astype("f4"))


FLOORS = Kind("floors", Floors, BY_SLAB, travels=True)
QUOTAS = Kind("quotas", Quotas, BY_SLAB, travels=True)
LIMITS = Kind("limits", Limits, (*BY_SLAB, "part"), travels=True)
CEILINGS = Kind("ceilings", np.ndarray, BY_SLAB, travels=True)


def put_floors(state: TaskState, place: Place, problem: Problem, own_scores: Keys) -> int:
    """Put a slab's FLOORS and QUOTAS. Returns the room that its short lists take."""
    rows, facts = state[ROWS(*place)], load_facts(state, place)
    sets, scores = facts.sets, np.concatenate([state[key] for key in own_scores])
    # A rival that scores over its row's multiplier less 1 would get a dual, if it were stepped.
    weakest, lowest = np.full((2, len(facts.squares)), _NO_FLOOR, "f4")
    np.minimum.at(weakest, sets.rows, scores)
    np.minimum.at(lowest, sets.rows, rows["multiplier"] - np.float32(1))
    floors = np.empty(len(weakest), FLOORS_TYPE)
    floors["loss"] = weakest - np.float32(1)
    floors["working_set"] = lowest - np.minimum(TUNING.near_share * np.abs(lowest), TUNING.near)
    state.put(FLOORS(*place), Floors(floors, sets.by_place(scores - weakest[sets.rows])))

    n_active = sum(state[key]["active"] for key in problem.keys([SUMS], [place]))
    # Quotas grow with the rivals that a row has, or that its τ shows it to lack. At small C, or
    # with nothing in it but the intercept, a row can need thousands.
    n_boxes = sets.row_sums(rows["own"]) / facts.sample_weights / problem.box
    n_lacking = sets.row_sums(rows["own"] - rows["total"]) / facts.sample_weights / problem.box
    sizes = np.fmax(TUNING.growth * n_active, TUNING.rivals_a_box * n_lacking) + TUNING.new_rivals
    sizes = np.minimum(sizes, problem.plan.n_classes).astype("i4")
    state.put(QUOTAS(*place), Quotas(sizes, np.fmin(n_boxes, sizes).astype("i4")))
    return int(sizes.sum(dtype="i8"))


def put_limits(state: TaskState, place: Place, problem: Problem, limits: Keys) -> None:
    """Take the LIMITS of a slab's parts into its CEILINGS and its ROWS."""
    rows = copy_records(state[ROWS(*place)])
    ceilings, least = np.concatenate([state[key] for key in limits], axis=1)
    rows["least"] = least[load_facts(state, place).sets.rows]
    state.put(ROWS(*place), rows)
    state.put(CEILINGS(*place), ceilings.copy())
