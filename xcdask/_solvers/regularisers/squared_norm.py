"""R(W) = ½ Σ_c ‖w_c‖² for the tournament, and the hooks by which other regularisers differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.open_class import class_squares
from ..._planning.plan import Needs, Plan, Shape
from ..._planning.teams import Block
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit


@dataclass(frozen=True)
class SquaredNorm:
    """The regulariser. V stands for the weights that the duals add up to."""

    kinds: ClassVar[tuple[Kind[Any], ...]] = ()  # the state that it keeps between passes
    stores_V: ClassVar[bool] = True  # the blocks hold V alone, unless a proximal term delays it
    favours_centring: ClassVar[bool] = True  # taking their mean from all the v_c never raises R*

    def needs(self, shape: Shape) -> Needs:
        """What the plan must allow for."""
        return Needs()

    def start(self, fit: Fit) -> None:
        """Put its state, for W = 0."""

    def shrink(self, fit: Fit, factor: float) -> None:
        """The weights and the duals have been multiplied by this, for a smaller C."""

    def scales(self, fit: Fit) -> np.ndarray:
        """For each class, w_c over the vector that is stored for it."""
        return np.ones(fit.plan.n_classes, "f4")

    def before_pass(self, fit: Fit, number: int) -> None:
        """Change the weights or their scales, before the losses are stepped."""

    def after_pass(self, fit: Fit, squares: np.ndarray) -> float:
        """Take note of each stored vector's squared norm, and return about R*(V)."""
        return squares.sum() / 2

    def summarise(self, state: TaskState, block: Block, plan: Plan, V: Iterable[Csr]) -> Any:
        """In a certificate's task: what `values` needs to know of a block, given in runs."""
        return np.concatenate([*map(class_squares, map(Weights.of, V))])

    def values(
        self, fit: Fit, summaries: Sequence[Any], squares: np.ndarray
    ) -> tuple[float, float]:
        """R*(V) and R(W), exactly. The stored vectors have these squared norms."""
        return np.concatenate(summaries).sum() / 2, squares.sum() / 2
