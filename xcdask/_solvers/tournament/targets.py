"""What a slab asks of the blocks in a round. The kernels of steps have the notation."""

import numpy as np

from ..._kernels import rank_steps, steps
from ..._kernels.layers import Projection
from ..._kernels.queue import Rules
from ..._kernels.slab_sets import SlabFacts, SlabSets
from .state import Aim

# ρ_i for each m_i. A power of 1 does as well on text, but worse on dense rows.
_RHOS = (0.3 * np.maximum(np.arange(1024), 1) ** -0.75).astype("f4")
_SOFTENING = np.float32(0.6)  # ρ_i falls as 1 / τ_i q_i, once that is over the inverse of this
_BOLD_PASSES = 30


def for_one_label(
    rows: np.ndarray, facts: SlabFacts, touching: np.ndarray, rules: Rules, stiffness: float
) -> tuple[Aim, np.ndarray]:
    """From the rows' ROW_STATE and m_i. Also returns their penalties, ρ_i q_i."""
    own, squares = rows["own"].copy(), np.float32(rules.proximal_step) * facts.squares
    penalties = np.float32(stiffness) * _rho(touching, own * squares) * squares
    targets, pulls = np.empty(len(rows), steps.TARGET), np.empty(len(rows), steps.PULL)
    targets["value"] = rows["multiplier"] + penalties * (rows["total"] - own)
    targets["slope"], targets["square"] = touching * penalties, squares
    targets["sample_weight"] = facts.sample_weights
    pulls["own"], pulls["least"] = own, rows["least"]
    return Aim(targets, pulls), penalties


def for_label_sets(
    rows: np.ndarray,
    facts: SlabFacts,
    layers: tuple[np.ndarray, np.ndarray],
    rules: Rules,
    stiffness: float,
    number: int,
) -> tuple[Aim, np.ndarray]:
    """The same for each pull, from the layers and how many blocks share each, in a pass."""
    sets, (totals, touching) = facts.sets, layers
    owners, n_labels = sets.place_rows, np.diff(sets.indptr)
    firsts = sets.indptr[owners]
    players = touching[firsts] + 1  # no two pulls touch one target, so they all count as one
    squares = rules.proximal_step * facts.squares[owners].astype("f8")
    # A row's labels must share one penalty, or the projection would not be the best handing.
    mean_pulls = sets.row_sums(rows["own"])[owners] / n_labels[owners]
    penalties = stiffness * _rho(players, mean_pulls * squares) * squares
    handing, slopes = handed(rows, totals, penalties[sets.places], sets), players * penalties
    mismatch = handing.point - sets.by_place(rows["own"])
    targets = sets.by_place(rows["multiplier"]) + penalties * mismatch
    pushes, sizes = (
        np.empty(len(owners), rank_steps.PUSH),
        np.bincount(handing.pools)[handing.pools],
    )
    # A pool's labels share a change to its layers, unless that breaks the pool up. Counting on that
    # can make steps swing to and fro, so a fit that lasts counts on it less and less.
    sharing = sizes ** min(_BOLD_PASSES / max(number, 1), 1.0)
    pushes["target"], pushes["slope"] = targets[handing.order], slopes / sharing
    pushes["begin"], pushes["end"] = handing.pools - firsts, handing.pools + sizes - firsts
    pulls = np.empty(len(owners), rank_steps.PULL)
    pulls["target"], pulls["slope"] = targets[sets.places], slopes[sets.places]
    pulls["own"], pulls["least"] = rows["own"], rows["least"]
    pulls["most"] = (facts.label_weights * (rules.budget - rules.box * (n_labels - 1)))[sets.rows]
    return Aim(pushes, pulls), penalties[sets.places]


def handed(
    rows: np.ndarray, layers: np.ndarray, penalties: np.ndarray, sets: SlabSets
) -> Projection:
    """The way to hand the layers to the labels that is best for the augmented Lagrangian."""
    return Projection.of(sets.by_place(rows["own"] - rows["multiplier"] / penalties), layers, sets)


def _rho(touching: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """ρ_i, for each m_i and τ_i q_i."""
    return _RHOS.take(touching, mode="clip") / np.maximum(_SOFTENING * sizes, 1)
