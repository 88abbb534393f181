import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xcdask._plan import Shape, Workers, halves, make_plan

MB = 10**6


def skewed(n_classes, n_columns=100_000):
    rows = 1 + 50_000 // np.arange(1, n_classes + 1)
    return Shape(rows, 60 * rows, n_columns, 500)


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 3000), st.integers(65, 5000), st.integers(1, 64), st.integers(0, 40))
def test_blocks_cover_the_classes_within_the_limit(n_classes, limit, threads, n_blocks):
    workers = Workers(threads, threads, limit * MB, shared_memory=True)
    plan = make_plan(skewed(n_classes), workers, n_blocks or None)
    firsts, sizes, n_slabs = np.array(plan.blocks).T
    assert firsts.tolist() == [0, *np.cumsum(sizes)[:-1]] and sizes.sum() == n_classes
    assert sizes.min() >= 1 and n_slabs.min() >= 1
    assert len(plan.blocks) >= min(n_blocks, n_classes)
    assert 1 <= plan.concurrency <= threads
    assert plan.resident_bytes >= 0 and plan.peak_bytes <= limit * MB


def test_blocks_are_balanced_by_stored_values_not_by_classes():
    shape = skewed(2000)
    plan = make_plan(shape, Workers(2, 2, 10_000 * MB, True), None)
    sizes = np.add.reduceat(shape.class_entries, [block.first for block in plan.blocks])
    assert len(sizes) == 4 and sizes.max() < 1.2 * sizes.min()


def test_halves_keep_every_class():
    shape = skewed(9)
    (block,) = make_plan(shape, Workers(1, 1, 10_000 * MB, True), 1).blocks
    left, right = halves(block, shape)
    assert (left.first, right.first, left.n_classes + right.n_classes) == (0, left.n_classes, 9)


def test_the_floor_that_a_refusal_names_is_enough():
    shape = skewed(100, n_columns=5_000_000)
    with pytest.raises(ValueError, match="below this fit's floor") as refusal:
        make_plan(shape, Workers(2, 2, 100 * MB, True), None)
    floor = int(str(refusal.value).split("floor of ")[1].split()[0])
    assert make_plan(shape, Workers(2, 2, floor * MB, True), None).concurrency == 1
    with pytest.raises(ValueError, match="floor"):
        make_plan(shape, Workers(2, 2, (floor - 1) * MB, True), None)
