"""A fit under way, and what the outer loop asks of a solver."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from .._graph.ledger import Ledger
from .._plan import Needs, Plan, Shape
from .certificate import Certificate
from .progress import Progress
from .regroup import Regrouped


@dataclass
class Fit:
    """Everything that a solver works on. All that it must remember is in the ledger."""

    ledger: Ledger
    plan: Plan  # changes when a block is split
    shape: Shape
    rows: Regrouped
    seed: int
    progress: Progress


class Solver(Protocol):
    """An optimisation problem and its steps. A dataclass, whose fields are the problem's."""

    certificate_scans: ClassVar[bool]  # it finds new duals, so the pass after it need not

    @property
    def C(self) -> float:
        """The weight of the loss."""

    def needs(self, shape: Shape) -> Needs:
        """What the plan must allow for."""

    def start(self, fit: Fit) -> None:
        """Put what the first pass needs in the ledger, which holds the slabs."""

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """Take over what a fit of the same data at another C left in the ledger."""

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Step every active dual once, after looking for new ones if the pass `scans`.

        Returns a residual that shrinks with the duality gap, and the size to compare it with.
        """

    def certify(self, fit: Fit) -> Certificate:
        """Bound the optimum. Leaves the weights alone."""
