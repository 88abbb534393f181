from itertools import combinations_with_replacement

from hypothesis import given, settings
from hypothesis import strategies as st

from xcdask._planning.schedule import rounds

block_counts = given(st.integers(1, 70))
seeded = settings(derandomize=True, deadline=None)


@seeded
@block_counts
def test_every_pair_meets_once(n):
    met = sorted(tuple(sorted(match)) for matches in rounds(n) for match in matches)
    assert met == list(combinations_with_replacement(range(n), 2))


@seeded
@block_counts
def test_no_block_plays_twice_in_a_round(n):
    for matches in rounds(n):
        players = [block for match in matches for block in set(match)]
        assert len(players) == len(set(players)) >= n - 1
