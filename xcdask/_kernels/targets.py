"""What a block knows of the rows at the start of a round. `steps` has the notation."""

from typing import NamedTuple

import numpy as np

from .arrays import Slab
from .jit import kernel

# ρ_i for each m_i. A power of 1 does as well on text, but worse on dense rows.
_RHOS = (0.3 * np.maximum(np.arange(1024), 1) ** -0.75).astype("f4")
_SOFTENING = np.float32(0.6)  # ρ_i falls as 1 / τ_i q_i, once that is over the inverse of this

# A block's private copy of what it needs of a row: ζ_i, m_i ρ_i q_i, q_i and s_i.
_TARGET = np.dtype([("value", "f4"), ("slope", "f4"), ("square", "f4"), ("sample_weight", "f4")])


class Rules(NamedTuple):
    """The problem's bounds for a row of weight 1, and how fast the weights move."""

    box: float
    budget: float
    proximal_step: float  # 1 / κ: the share of a dual's change that the weights take at once
    stiffness: float  # a factor of every ρ_i


class Side(NamedTuple):
    """A slab, as a block sees it in a round."""

    slab: Slab
    targets: np.ndarray  # _TARGET (rows,), which steps change in place

    @classmethod
    def of(
        cls,
        slab: Slab,
        rows: np.ndarray,
        touching: np.ndarray,
        rules: Rules,
        chosen: slice = slice(None),
    ) -> "Side":
        """From the rows' ROW_STATE and m_i. Only the chosen rows may be stepped."""
        side, (begin, end, _) = cls(slab, np.empty(len(rows), _TARGET)), chosen.indices(len(rows))
        rhos = np.float32(rules.stiffness) * _RHOS
        _set_targets(side, rows, touching, rules.proximal_step, begin, end, rhos)
        return side


def rho(touching: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """ρ_i, for each m_i and τ_i q_i."""
    return _RHOS.take(touching, mode="clip") / np.maximum(_SOFTENING * sizes, 1)


@kernel
def _set_targets(
    side: Side,
    rows: np.ndarray,
    touching: np.ndarray,
    proximal_step: float,
    begin: int,
    end: int,
    rhos: np.ndarray,
) -> None:
    for i in range(begin, end):
        row, target, q = rows[i], side.targets[i], proximal_step * side.slab.squares[i]
        penalty = rhos[min(touching[i], len(rhos) - 1)] * q / max(_SOFTENING * row.own * q, 1)
        target.value = row.multiplier + penalty * (row.total - row.own)
        target.slope, target.square = touching[i] * penalty, q
        target.sample_weight = side.slab.sample_weights[i]
