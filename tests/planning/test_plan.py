import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xcdask._planning.plan import Needs, Shape, Workers
from xcdask._planning.planner import make_plan
from xcdask._planning.teams import divided, fair_teams

MB = 10**6


def skewed(n_classes, n_columns=100_000):
    rows = 1 + 50_000 // np.arange(1, n_classes + 1)
    return Shape(rows, 60 * rows, n_columns, 500)


def classes_of(runs):
    return [c for first, count in runs for c in range(first, first + count)]


@pytest.mark.parametrize("one_team", [False, True])
@settings(derandomize=True, deadline=None)
@given(st.integers(2, 3000), st.integers(65, 5000), st.integers(1, 64), st.integers(0, 40))
def test_blocks_cover_the_classes_within_the_limit(one_team, n_classes, limit, threads, n_blocks):
    workers = Workers(threads, threads, limit * MB, shared_memory=True)
    plan = make_plan(skewed(n_classes), Needs(one_team), workers, n_blocks or None)
    for runs in (sorted(run for team in plan.teams for run in team.runs), plan.blocks):
        firsts, sizes = np.array(runs).T
        assert firsts.tolist() == [0, *np.cumsum(sizes)[:-1]] and sizes.sum() == n_classes
        assert sizes.min() >= 1
    for team in plan.teams:
        assert team.n_slabs >= 1
        assert classes_of(plan.blocks_of(team)) == classes_of(team.runs)
    assert len(plan.blocks) >= min(n_blocks, n_classes)
    assert 1 <= plan.concurrency <= threads
    assert 0 <= plan.spare_bytes < limit * MB


@pytest.mark.parametrize("n_teams", [2, 4, 8])
@pytest.mark.parametrize("order", [np.sort, np.flip, np.random.default_rng(0).permutation])
def test_teams_are_alike_in_size_and_in_classes_however_labels_are_numbered(order, n_teams):
    sizes = order(1 + 50_000 // np.arange(10, 5000))
    teams = [classes_of(runs) for runs in fair_teams(sizes, n_teams)]
    assert max(sizes[team].sum() for team in teams) < 1.2 * sizes.sum() / n_teams
    assert max(map(len, teams)) < 1.2 * len(sizes) / n_teams


def test_classes_of_like_size_make_one_run_a_team():
    assert fair_teams(np.ones(3000), 3) == [((first, 1000),) for first in (0, 1000, 2000)]


def test_halves_keep_every_class():
    shape = skewed(9)
    (block,) = make_plan(shape, Needs(), Workers(1, 1, 10_000 * MB, True), 1).blocks
    left, right = divided(block, shape.weight_counts, 2)
    assert (left.first, right.first, left.n_classes + right.n_classes) == (0, left.n_classes, 9)


def test_less_memory_makes_more_teams_and_never_many_blocks():
    shape = Shape(np.full(100_000, 10), np.full(100_000, 400), 500_000, 100)
    ample, kept, short = (
        make_plan(shape, Needs(), Workers(1, 1, limit * MB, True), None)
        for limit in (9000, 700, 200)
    )
    assert len(ample.blocks) == 1 and len(kept.blocks) <= 2
    assert kept.keeps_slabs and not kept.stores_weights
    assert short.stores_weights and {team.n_slabs for team in short.teams} == {1}
    assert len(short.blocks) < 2 * len(short.teams) < 30 and short.spare_bytes < 20 * MB


def test_one_thread_reads_each_slab_once_for_each_team_however_skewed_the_classes():
    plan = make_plan(skewed(20_000), Needs(), Workers(1, 1, 150 * MB, True), None)
    assert len(plan.blocks) == len(plan.teams) > 2


def test_the_floor_that_a_refusal_names_is_enough():
    shape = skewed(100, n_columns=5_000_000)
    with pytest.raises(ValueError, match="below this fit's floor") as refusal:
        make_plan(shape, Needs(), Workers(2, 2, 100 * MB, True), None)
    floor = int(str(refusal.value).split("floor of ")[1].split()[0])
    assert make_plan(shape, Needs(), Workers(2, 2, floor * MB, True), None).concurrency == 1
    with pytest.raises(ValueError, match="floor"):
        make_plan(shape, Needs(), Workers(2, 2, (floor - 1) * MB, True), None)


def test_more_workers_make_more_blocks_but_no_more_teams_or_slabs():
    few, many = (
        make_plan(skewed(5000), Needs(), Workers(n, 2, 8000 * MB, False, n // 2), None)
        for n in (2, 256)
    )
    assert len(few.blocks) <= 3 and len(many.blocks) == 256 and many.teams == few.teams


def test_so_many_blocks_that_a_pass_would_be_all_tasks_are_refused():
    workers = Workers(2, 2, 1000 * MB, True)
    with pytest.raises(ValueError, match="n_blocks=1000000 would plan 50,000 tasks"):
        make_plan(skewed(50_000), Needs(), workers, 10**6)
    assert len(make_plan(skewed(9), Needs(), workers, 10**6).blocks) == 9
