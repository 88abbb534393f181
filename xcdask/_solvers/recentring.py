"""Correct the one direction in which the rows' multipliers would settle very slowly.

Adding one vector u to every class, and u·x_i to every row's level, changes no margin. All that
tells of it is a mismatch A_i − τ_i that is spread thinly over all rows, so with many rows a class
the levels would take hundreds of passes to shed it. But the mismatch shows u directly, as the mean
of the weights, which is zero at the optimum:

    drift = Σ_i (A_i − τ_i) x_i / Σ_c (1 / β_c) = −u

So after each pass every level moves by a share of drift·x_i.
"""

from functools import partial

import numpy as np

from .._graph.ledger import Desk, Job, Key, Ledger
from .._plan import Plan
from .._teams import Team
from . import keys
from .seat import Seat, load_gains

_SHARE = 0.6  # the weights follow the levels with a lag, so three times a full step diverges


def mismatch_key(team: Team) -> Key:
    """Σ (A_i − τ_i) x_i over a team's rows."""
    return "mismatch", team.first


def mismatch(seat: Seat, n_columns: int) -> np.ndarray:
    """The same sum over one slab."""
    return (seat.state["total"] - seat.state["own"]).astype("f4") @ seat.slab.rows.matrix(n_columns)


def find_drift(ledger: Ledger, plan: Plan) -> None:
    """Replace the teams' mismatches by the drift."""
    parts = [mismatch_key(team) for team in plan.teams]
    ledger.run("recentre", [Job(partial(_sum, parts=parts, plan=plan), [keys.GAINS, *parts])])


def recentre(seat: Seat, give: float) -> None:
    """Move a slab's levels by the last pass's drift."""
    if keys.DRIFT in seat.desk:
        (drift,) = seat.desk[keys.DRIFT]
        seat.state["level"] += _SHARE * give * (seat.slab.rows.matrix(len(drift)) @ drift)


def _sum(desk: Desk, parts: list[Key], plan: Plan) -> None:
    total = sum(desk.take(key)[0] for key in parts)
    desk.put(keys.DRIFT, [total / np.sum(1 / load_gains(desk, plan.n_classes))])
