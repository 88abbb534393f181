"""R(W) = ½ Σ_c ‖w_c‖² for independent classes, and the hooks by which other regularisers differ."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._planning.plan import Needs
from ..._planning.teams import Block
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit


@dataclass(frozen=True)
class Uncoupled:
    """The regulariser. A class's task minimises its loss plus ½ ρ ‖w_c − its prior‖²."""

    kinds: ClassVar[tuple[Kind[Any], ...]] = ()  # the state that it keeps between passes
    sweeps: ClassVar[int] = 10  # over a slab, in a pass
    has_priors: ClassVar[bool] = False  # each class starts from a dense vector of its own, in cells
    sets_shared: ClassVar[bool] = False  # the vector that all classes share is its to choose

    def needs(self, needs: Needs) -> Needs:
        """What the plan must allow for, given what the loss needs."""
        return needs

    def stiffness(self, n_vectors: int) -> float:
        """2 R(W) / ‖w‖², when every vector is w."""
        return n_vectors

    def penalty(self, fit: Fit, C: float, form: int) -> float:
        """ρ."""
        return 1.0

    def rescale(self, fit: Fit, factor: float) -> None:
        """The offsets have been multiplied by this, for another C."""

    def before_pass(self, fit: Fit, rho: float) -> float:
        """Set the priors. Returns its share of the residual, over ρ."""
        return 0.0

    def after_block(self, state: TaskState, block: Block, total: np.ndarray) -> None:
        """In a block's task: take note of Σ_c d_c over its classes."""

    def after_pass(self, fit: Fit) -> None:
        """All blocks have been stepped."""

    def values(self, fit: Fit, rho: float) -> tuple[float, float]:
        """R*(V) and R(W), where there are priors. Without them, the classes' tasks count both."""
        return 0.0, 0.0
