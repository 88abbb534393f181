"""Which teams have met in the current pass."""

from collections import Counter
from collections.abc import Sequence

from .._planning.teams import Team

MOST_CELLS = 24  # along a side: beyond this, neighbouring teams share a cell


class MatchGrid:
    """Counts of matches, in a symmetric grid of teams by teams."""

    def __init__(self, teams: Sequence[Team]) -> None:
        side = min(len(teams), MOST_CELLS)
        self._line = {team.first: at * side // len(teams) for at, team in enumerate(teams)}
        self._sizes = list(Counter(self._line.values()).values())
        self.clear()

    def clear(self) -> None:
        """Begin a pass."""
        self._counts = [[0] * len(self._sizes) for _ in self._sizes]
        self.latest: list[tuple[int, int]] = []

    def add(self, matches: Sequence[tuple[Team, Team]]) -> None:
        """Count a round."""
        cells = set()
        for one, other in matches:
            a, b = self._line[one.first], self._line[other.first]
            for row, column in [(a, b)] if one == other else [(a, b), (b, a)]:
                self._counts[row][column] += 1
                cells.add((row, column))
        self.latest = sorted(cells)

    def shares(self) -> list[list[float]]:
        """The share of each cell's matches that have been played."""
        return [
            [count / (height * width) for count, width in zip(row, self._sizes, strict=True)]
            for row, height in zip(self._counts, self._sizes, strict=True)
        ]
