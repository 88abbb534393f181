"""Which classes play as one team, and which of those are in memory together."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

# A team may have this many classes more or fewer than its share, or this part of the share.
_FEW_CLASSES, _SLACK = 32, 0.1


class Run(NamedTuple):
    """Consecutive classes."""

    first: int
    n_classes: int

    @property
    def classes(self) -> slice:
        """Its place among all the classes."""
        return slice(self.first, self.first + self.n_classes)

    def within(self, whole: "Run") -> slice:
        """Its place among the classes of a longer run."""
        return slice(self.first - whole.first, self.first - whole.first + self.n_classes)

    def shared_with(self, other: "Run") -> "Run | None":
        """The classes that are in both, if there are any."""
        first, end = max(self.first, other.first), min(self.classes.stop, other.classes.stop)
        return Run(first, end - first) if first < end else None


class Block(Run):
    """A run of classes that one task steps."""

    __slots__ = ()


class Team(NamedTuple):
    """Runs of classes that play as one, and how many slabs hold their rows."""

    runs: tuple[Run, ...]  # in order
    n_slabs: int

    @property
    def first(self) -> int:
        """Its first class, by which it goes."""
        return self.runs[0].first


def consecutive_teams(sizes: np.ndarray, n_teams: int) -> list[tuple[Run, ...]]:
    """The one run of each of some teams that are alike in their size alone."""
    return [(Run(*part),) for part in divided(Run(0, len(sizes)), sizes, n_teams)]


def fair_teams(sizes: np.ndarray, n_teams: int) -> list[tuple[Run, ...]]:
    """The runs of teams that are alike both in their number of classes and in their size.

    Each team's blocks take half the workers, and a round waits for its slowest block. One
    run for each team will not do where labels are numbered by size. But with the classes in a
    circle, some arc has a fair share of both. Taking such arcs out in turn makes two cuts a team.
    """
    left, teams = np.arange(len(sizes)), []
    for n_shares in range(min(n_teams, len(sizes)), 1, -1):
        arc = _fair_arc(sizes[left], n_shares) % len(left)
        teams.append(np.sort(left[arc]))
        left = np.delete(left, arc)
    return sorted(map(_runs, [*teams, left]))


def _fair_arc(sizes: np.ndarray, n_shares: int) -> np.ndarray:
    n_classes, share, twice = len(sizes), sizes.sum() / n_shares, np.tile(sizes, 2)
    starts, before = np.arange(n_classes), np.cumsum(twice) - twice
    lengths = np.searchsorted(before + twice / 2, before[:n_classes] + share) - starts
    lengths = np.clip(lengths, 1, n_classes - n_shares + 1)
    held = (before[starts + lengths] - before[starts]) / sizes.mean()  # in classes of mean size
    errors = np.abs(np.array([lengths, held]) - n_classes / n_shares).max(axis=0)
    if errors[0] <= max(_FEW_CLASSES, _SLACK * n_classes / n_shares):
        start = 0  # which saves a cut
    elif sizes.max() >= share:
        start = int(sizes.argmax())  # it is a team by itself
    else:
        start = int(errors.argmin())
    return np.arange(start, start + lengths[start])


def _runs(classes: np.ndarray) -> tuple[Run, ...]:
    parts = np.split(classes, np.flatnonzero(np.diff(classes) > 1) + 1)
    return tuple(Run(int(part[0]), len(part)) for part in parts)


def total(values: np.ndarray, runs: tuple[Run, ...]) -> int:
    """The sum over some runs of a count for each class."""
    return sum(int(values[run.classes].sum()) for run in runs)


def runs_within(whole: Run, sizes: np.ndarray, room: int) -> Iterator[Run]:
    """Its classes, which have these sizes, in runs that each fit the room or are of one class."""
    ends, done = np.cumsum(sizes), 0
    while done < whole.n_classes:
        end = int(np.searchsorted(ends, ends[done] - sizes[done] + room, side="right"))
        yield Run(whole.first + done, count := max(end - done, 1))
        done += count


def divided(block: Run, sizes: np.ndarray, n_parts: int) -> tuple[Block, ...]:
    """A run as so many blocks of about equal size, or as one for each class."""
    ends, cuts = np.cumsum(sizes[block.classes]), [0]
    middles = ends - sizes[block.classes] / 2
    for remaining in range(min(n_parts, block.n_classes), 1, -1):
        done = ends[cuts[-1] - 1] if cuts[-1] else 0
        cut = int(np.searchsorted(middles, done + (ends[-1] - done) / remaining))
        cuts.append(min(max(cut, cuts[-1] + 1), block.n_classes - remaining + 1))
    return tuple(Block(block.first + a, b - a) for a, b in pairwise([*cuts, block.n_classes]))
