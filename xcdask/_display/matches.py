"""Which blocks have played in the current pass."""

import numpy as np

from .._planning.plan import Plan
from .._planning.schedule import rounds
from .._planning.teams import Block

MOST_CELLS = 16  # for a team: beyond this, neighbouring blocks share a cell


class MatchGrid:
    """Rounds by blocks. Any thread may mark it, more than once, while another reads it."""

    def __init__(self, plan: Plan) -> None:
        teams = [plan.blocks_of(team) for team in plan.teams] if plan.teams[1:] else [plan.blocks]
        self._places = {block: at for at, block in enumerate(b for team in teams for b in team)}
        self._played = np.zeros((len(rounds(len(teams))), len(self._places)), bool)
        self._n_opponents = len(teams) - 1
        # More than two teams are drawn as two.
        second = sum(map(len, teams[: -(-len(teams) // 2)]))
        self._halves = [*filter(len, np.split(np.arange(len(self._places)), [second]))]

    def mark(self, round_number: int, block: Block) -> None:
        """A block has played its match of a round."""
        self._played[round_number, self._places[block]] = True

    def shares(self) -> list[list[list[float]]]:
        """The share played of each cell of each team: away, if there is such a round, and home."""
        away = [self._played[:-1].sum(axis=0) / self._n_opponents] if self._n_opponents else []
        cells = [np.array_split(half, min(len(half), MOST_CELLS)) for half in self._halves]
        return [
            [[round(float(row[cell].mean()), 2) for cell in team] for team in cells]
            for row in (*away, self._played[-1])
        ]
