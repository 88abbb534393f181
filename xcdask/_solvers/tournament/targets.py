"""What a slab asks of the blocks in a round. The kernels of steps have the notation."""

import numpy as np

from ..._kernels import rank_steps, steps
from ..._kernels.layers import Projection
from ..._kernels.queue import Rules
from ..._kernels.slab_sets import SlabFacts, SlabSets
from ..tuning import TUNING
from .state import Aim


def for_one_label(
    rows: np.ndarray, facts: SlabFacts, touching: np.ndarray, rules: Rules, n_slabs: int
) -> tuple[Aim, np.ndarray]:
    """From the ROW_STATE and m_i of one of a team's slabs. Also returns the penalties, ρ_i q_i."""
    own, squares = rows["own"].copy(), np.float32(rules.proximal_step) * facts.squares
    penalties = _rho(TUNING.tie, touching, own * squares) * squares
    penalties *= _crowding(facts.sets.labels, n_slabs)
    targets, pulls = np.empty(len(rows), steps.TARGET), np.empty(len(rows), steps.PULL)
    targets["value"] = moved_multipliers(rows, penalties)
    targets["slope"], targets["square"] = touching * penalties, squares
    targets["sample_weight"] = facts.sample_weights
    pulls["own"], pulls["least"] = own, rows["least"]
    return Aim(targets, pulls), penalties


def for_label_sets(
    rows: np.ndarray,
    facts: SlabFacts,
    layers: tuple[np.ndarray, np.ndarray],
    rules: Rules,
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
    penalties = _rho(TUNING.tie_of_label_sets, players - 1, mean_pulls * squares) * squares
    handing, slopes = handed(rows, totals, penalties[sets.places], sets), players * penalties
    mismatch = handing.point - sets.by_place(rows["own"])
    targets = sets.by_place(rows["multiplier"]) + penalties * mismatch
    pushes = np.empty(len(owners), rank_steps.PUSH)
    sizes = np.bincount(handing.pools)[handing.pools]
    # A pool's labels share a change to its layers, unless that breaks the pool up. Counting on that
    # can make steps swing to and fro, so a fit that lasts counts on it less and less.
    sharing = sizes ** min(TUNING.bold_passes / max(number, 1), 1.0)
    pushes["target"], pushes["slope"] = targets[handing.order], slopes / sharing
    pushes["begin"], pushes["end"] = handing.pools - firsts, handing.pools + sizes - firsts
    pulls = np.empty(len(owners), rank_steps.PULL)
    pulls["target"], pulls["slope"] = targets[sets.places], slopes[sets.places]
    pulls["own"], pulls["least"] = rows["own"], rows["least"]
    pulls["most"] = (facts.label_weights * (rules.budget - rules.box * (n_labels - 1)))[sets.rows]
    return Aim(pushes, pulls), penalties[sets.places]


def moved_multipliers(rows: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Each by so much of its row's mismatch, but not under its least own score."""
    return np.maximum(rows["multiplier"] + rates * (rows["total"] - rows["own"]), rows["least"])


def handed(
    rows: np.ndarray, layers: np.ndarray, penalties: np.ndarray, sets: SlabSets
) -> Projection:
    """The way to hand the layers to the labels that is best for the augmented Lagrangian."""
    return Projection.of(sets.by_place(rows["own"] - rows["multiplier"] / penalties), layers, sets)


def _rho(tie: float, touching: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """ρ_i, for each m_i and τ_i q_i.

    A multiplier moves by ρ_i times the row's mismatch, which is about as large as its duals. Those
    are tiny in a large class of alike rows, and huge where classes overlap. So ρ_i falls as they
    grow, and the multipliers of both kinds of row move at a useful pace. It also falls as more
    blocks share the row, which keeps their steps long. A row with many rivals has both causes, and
    its multiplier would lag far behind if they were multiplied.
    """
    others = np.maximum(touching - 1, 0).astype("f4")
    falls = np.sqrt(sizes + TUNING.least_size) * np.sqrt(1 + sizes / TUNING.large_size)
    return tie / (falls + TUNING.sharing * others)


def _crowding(labels: np.ndarray, n_slabs: int) -> np.ndarray:
    """A factor of ρ_i, which grows as the root of the size of the row's class.

    The rows of a large class can all be out by a little, and that adds up in its weights. Their
    multipliers shed such an error at a rate of about ρ over the class's size, whereas a larger ρ
    shortens every other step.
    """
    return np.sqrt(1 + n_slabs * np.bincount(labels)[labels] / TUNING.crowd)
