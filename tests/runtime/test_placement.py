from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from xcdask._runtime.placement import Placement


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 100), st.lists(st.integers(1, 8), min_size=1, max_size=9))
def test_a_layer_is_spread_by_threads_and_stays_put(n_jobs, counts):
    placement, threads = Placement(), {f"worker {n}": count for n, count in enumerate(counts)}
    homes = placement.spread(range(n_jobs), threads)
    for worker, load in Counter(homes).items():
        assert load <= n_jobs * threads[worker] / sum(counts) + 1
    assert placement.spread(range(n_jobs), threads) == homes


def test_only_its_share_moves_to_a_new_worker_or_from_a_lost_one():
    placement = Placement()
    two = placement.spread(range(12), {"a": 1, "b": 1})
    three = placement.spread(range(12), {"a": 1, "b": 1, "c": 1})
    assert [new for old, new in zip(two, three, strict=True) if old != new] == ["c"] * 4
    left = placement.spread(range(12), {"b": 1, "c": 1})
    assert [old for old, new in zip(three, left, strict=True) if old != new] == ["a"] * 4
