"""What a fit tells those who follow it."""

from collections.abc import Sequence
from typing import Any, Literal

from .._planning.plan import Plan
from .._planning.teams import Team

Record = dict[str, Any]  # an entry of `history_`
Outcome = Literal["converged", "stopped by a callback", "stopped short of tol"]


class Listener:
    """Hears every event, and does nothing. A display overrides these, and must return quickly."""

    def begun(self, plan: Plan, history: list[Record]) -> None:
        """The rows are shuffled. The history is that of a checkpoint, if there was one."""

    def pass_begun(self, number: int, scans: bool) -> None:
        """A pass is about to be played."""

    def round_played(self, matches: Sequence[tuple[Team, Team]]) -> None:
        """These teams have met."""

    def certifying(self) -> None:
        """A certificate is about to be made."""

    def pass_played(self, record: Record) -> None:
        """The history has a new entry."""

    def ended(self, record: Record, outcome: Outcome) -> None:
        """The last entry is now certified."""
