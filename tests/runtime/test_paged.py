"""A paged matrix reads back whole, however it is written, cut into pages and taken."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from xcdask._kernels.arrays import Csr
from xcdask._planning.teams import Run, runs_within
from xcdask._runtime.keys import Kind
from xcdask._runtime.paged import Reader, Writer
from xcdask._runtime.resident import Allowance
from xcdask._runtime.task_state import Room, TaskState

KEY, N_LINES = Kind("lines", Csr)(), 30
cuts = st.sets(st.integers(0, N_LINES)).map(lambda inner: sorted(inner | {0, N_LINES}))


class Counted:
    def __init__(self, page):
        self.page, self.n_reads = page, 0

    def load(self):
        self.n_reads += 1
        return self.page.load()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from([0, 0.05, 0.6]), st.integers(1, 80), st.booleans(), cuts, cuts)
def test_lines_come_back_and_each_page_is_read_once(density, page, is_pattern, written, taken):
    matrix = Csr.of(sp.random_array((N_LINES, 9), density=density, format="csr", dtype="f4", rng=0))
    matrix = matrix._replace(data=matrix.data[: 0 if is_pattern else None])
    state = TaskState({}, None, Room(None, *[Allowance("ample", 10**9)] * 3, 0, False))
    writer = Writer(state, KEY, page)
    for begin, end in pairwise(written):
        writer.write(matrix.between(begin, end))
    writer.close()
    assert all(len(each.indices) <= page for each in state.each(KEY))
    pages, first = [*map(Counted, state.pages(KEY))], taken[len(taken) // 3]
    reader = Reader(pages, Run(100 + first, N_LINES - first), 100)
    for begin, end in pairwise(taken[len(taken) // 3 :]):
        for _ in range(2):
            lines = reader.take(Run(100 + begin, end - begin))
            assert all(map(np.array_equal, lines, matrix.between(begin, end)))
    assert max(each.n_reads for each in pages[:-1] or pages) <= 1 and pages[-1].n_reads <= 2


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 20), min_size=1), st.integers(1, 40))
def test_runs_cover_the_classes_and_are_as_long_as_there_is_room_for(sizes, room):
    runs, sizes = [*runs_within(Run(0, len(sizes)), np.array(sizes), room)], np.array(sizes)
    assert [c for run in runs for c in range(len(sizes))[run.classes]] == [*range(len(sizes))]
    assert all(sizes[run.classes].sum() <= room or run.n_classes == 1 for run in runs)
    assert all(sizes[run.first : run.classes.stop + 1].sum() > room for run in runs[:-1])
