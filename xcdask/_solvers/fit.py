"""A fit under way, and what the outer loop asks of a solver."""

import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._kernels.columns import ColumnMap
from .._model.linear import Model, panels_fit
from .._planning.plan import Needs, Plan, Shape
from .._planning.teams import Block
from .._runtime.fit_state import FitState, Parcels
from .._runtime.keys import Key, Kind
from .certificate import Certificate
from .events import Listener
from .state import SHARED, WEIGHTS


class RowFacts(NamedTuple):
    """What is known of the rows once they are in slabs."""

    mass: float  # Σ s_i
    rival_mass: float  # Σ s_i times the classes that are not its labels, if it has any
    empty_masses: np.ndarray  # for each class, Σ s_i over rows without values, which no slab holds
    faint: float  # Σ s_i ‖x_i‖ over those of them that have values, too small to square
    mean_square: float  # of the lengths of the others
    fingerprint: int  # tells one training set from another, however it is cut up
    checksums: list[int]  # of the slabs, which did that in checkpoints of versions 1 and 2

    @property
    def empty_mass(self) -> float:
        """Over all the classes."""
        return float(self.empty_masses.sum())


@dataclass
class Fit:
    """Everything that a solver works on. All that it must remember is in `state`."""

    state: FitState
    plan: Plan
    shape: Shape
    rows: RowFacts
    classes: np.ndarray
    columns: ColumnMap
    seed: int
    listener: Listener

    def owner(self, key: Key[Any]) -> Hashable:
        """Whose bundle a value belongs in: that of its block, if it has one, or else its own."""
        if key.kind.numbers[-1:] not in [("block",), ("pack",)]:
            return key
        return self.plan.blocks[bisect_right(self.plan.blocks, (key.numbers[-1], math.inf)) - 1]

    def model(self, scale: np.ndarray) -> Model:
        """The weights as they are, each vector times its `scale`."""
        blocks = tuple(only for (only,) in self.state.parcels(WEIGHTS).values())
        return Model(
            blocks,
            self.state.read(SHARED()) if SHARED() in self.state else np.empty(0, "f4"),
            scale,
            self.columns,
            self.classes,
            self.plan.block_bytes,
            panels_fit(blocks, self.columns, len(scale), self.plan.resident_bytes),
            self.plan.concurrency,
        )


Relayout = Callable[[Fit, Sequence[Block], Parcels], None]


class Turn(NamedTuple):
    """A pass to be played."""

    number: int
    searches: bool
    gap: float  # an estimate, from the passes before


class Review(NamedTuple):
    """A look at the duality gap, after a pass."""

    number: int
    gap: float  # an estimate, from the passes before
    tol: float  # no certificate is needed if a better estimate is over this


class Solver(Protocol):
    """An optimisation problem and its steps."""

    @property
    def C(self) -> float:
        """The weight of the loss."""

    @property
    def kinds(self) -> tuple[Kind[Any], ...]:
        """The state that it keeps between passes, which is what a checkpoint holds."""

    @property
    def relayout(self) -> Relayout | None:
        """Takes over state that was saved in other blocks and slabs. Without it, those are kept."""

    @property
    def certificate_searches(self) -> bool:
        """Whether `certify` finds new duals. Then only the first pass is asked to."""

    def needs(self, shape: Shape) -> Needs:
        """What the plan must allow for."""

    def start(self, fit: Fit) -> None:
        """Add what the first pass needs to the state, which holds the slabs."""

    def resume(self, fit: Fit) -> None:
        """Make again whatever follows from the state of its `kinds`, which has been restored."""

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Take over the state that a fit of the same data at another C left."""

    def play_pass(self, fit: Fit, turn: Turn) -> tuple[float, float]:
        """Step every dual of the working set once, after looking for more if the pass `searches`.

        Returns a residual that shrinks with the duality gap, and the size to compare it with.
        """

    def certify(self, fit: Fit, review: Review) -> Certificate | float:
        """Bound the optimum, or give an unbiased estimate of the gap. Leaves the weights alone."""

    def model(self, fit: Fit, certificate: Certificate) -> Model:
        """The weights that the last certificate is for."""
