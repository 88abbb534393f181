"""The memory limit: the same optimum, within the measured peak."""

import json
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.conftest import ESTIMATORS, TOURNAMENTS
from tests.problems import same_weights, text_like

pytestmark = pytest.mark.slow

MEASURE = """
import json, sys, xcdask
from benchmarks.measure import measured
from tests.conftest import ESTIMATORS
parameters = json.loads(sys.argv[4])
make = lambda limit: ESTIMATORS[sys.argv[3]](memory_limit=limit, random_state=0, **parameters)
X, y = xcdask.from_zarr(sys.argv[1] + "/small.zarr")
make("auto").fit(X, y).score(X, y)  # compiling and imports are no part of the limit
X, y = xcdask.from_zarr(sys.argv[1] + "/large.zarr")
model = make(sys.argv[2])
accuracy, cost = measured(lambda: model.fit(X, y).score(X, y))
print(json.dumps([cost.added_bytes, accuracy, int((model.coef_ != 0).sum())]))
"""


def measure(X, y, folder, limit, name, **parameters):
    """In a new process: the bytes that a fit and its score add, the accuracy, and the weights."""
    xcdask.to_zarr(*text_like(), folder / "small.zarr")
    xcdask.to_zarr(X, y, folder / "large.zarr")
    command = [sys.executable, "-W", "ignore", "-c", MEASURE, folder, limit, name]
    root = Path(__file__).parents[2]
    return json.loads(subprocess.check_output([*command, json.dumps(parameters)], cwd=root))


def test_a_block_that_is_taken_in_runs_has_the_same_optimum(tournament, tmp_path, monkeypatch):
    monkeypatch.setattr(xcdask._planning.planner, "_LARGEST_BLOCK", 10**6)
    X, y = text_like(600, 200, 20_000, length=30)
    limited = {"memory_limit": "60MB", "n_blocks": 1, "C": 0.3}
    model = tournament(**limited).fit(X, y)
    parts = model._fitted.weights.blocks
    assert len(parts) > len(model.plan_.blocks)
    assert max(part.nbytes for part in parts) <= 1.01 * model.plan_.block_bytes
    with pytest.warns(ConvergenceWarning):
        tournament(**limited, checkpoint=tmp_path, max_iter=2).fit(X, y)
    assert same_weights(tournament(**limited, checkpoint=tmp_path).fit(X, y), model)
    monkeypatch.undo()
    free = tournament(C=0.3).fit(X, y)
    assert model.dual_objective_ <= free.primal_objective_
    assert free.dual_objective_ <= model.primal_objective_
    assert np.mean(model.predict(X) == free.predict(X)) > 0.99


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - TOURNAMENTS.keys()))
def test_the_others_reach_the_same_optimum_in_slabs_and_pieces(name, monkeypatch):
    estimator = partial(ESTIMATORS[name], n_blocks=1)
    X, y = text_like(2500, 60, 5000, length=40)
    free = estimator(random_state=0).fit(X, y)
    for size in ("_LARGEST_BLOCK", "_LARGEST_SLAB"):
        monkeypatch.setattr(xcdask._planning.planner, size, 10**6)
    model = estimator(random_state=0, memory_limit="62MB").fit(X, y)
    assert model.plan_.teams[0].n_slabs > 1
    assert (
        max(block.nbytes for block in model._fitted.weights.blocks)
        <= 1.01 * model.plan_.block_bytes
    )
    assert model.dual_objective_ <= free.primal_objective_
    assert free.dual_objective_ <= model.primal_objective_
    assert np.mean(model.predict(X) == free.predict(X)) > 0.99


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    "name, n_classes", [("weston-watkins", 100), ("schatten-4", 30), ("hierarchical", 16)]
)
def test_the_peak_stays_under_the_limit_with_a_class_of_a_third_of_the_rows(
    name, n_classes, tmp_path
):
    X, y = text_like(130_000, n_classes, 20_000, length=80, giant=1 / 3)
    added, accuracy, n_weights = measure(X, y, tmp_path, "75MB", name, max_iter=2)
    assert 8 * X.nnz > 75e6 and n_weights > 0
    assert added < 75e6
    assert accuracy > 0.99


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_peak_stays_under_the_limit_to_the_end_of_a_fit_whose_weights_outgrow_it(tmp_path):
    X, y = text_like(2500, 500, 60_000, length=200)
    added, accuracy, n_weights = measure(X, y, tmp_path, "75MB", "weston-watkins")
    assert 8 * n_weights > 75e6 > added
    assert accuracy > 0.99


@pytest.mark.parametrize("C", [1, 300])  # the second has a proximal term
def test_blocks_that_step_their_own_copies_of_rows_give_the_same_weights(C, monkeypatch, tmp_path):
    X, y = text_like(500, 120, 300)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        make = partial(xcdask.CrammerSingerSVC, C=C, n_blocks=24, random_state=0, max_iter=8)
        held, copies = make().fit(X, y), []
        monkeypatch.setattr("xcdask._planning.plan.Plan.resident_bytes", 0)
        monkeypatch.setattr("xcdask._solvers.tournament.working_set._MOST_SHARE", 0.9)
        count = [lambda _: copies.extend(tmp_path.glob("*/excerpt-*"))]
        assert same_weights(make(work_dir=tmp_path, callbacks=count).fit(X, y), held)
    assert copies


def test_schatten_states_its_eigen_decomposition_and_refuses_one_that_cannot_fit():
    X, y = text_like(6000, 3000)
    size = f"{len(set(y)):,}"
    assert f"{size} × {size} eigen-decomposition" in str(xcdask.SchattenSVC().plan(X, y))
    with pytest.raises(ValueError, match=f"floor .* a {size} × {size} eigen-decomposition takes"):
        xcdask.SchattenSVC(memory_limit="200MB").fit(X, y)


def test_the_plan_prints_before_a_fit():
    text = str(xcdask.WestonWatkinsSVC(n_blocks=6, memory_limit="1GB").plan(*text_like()))
    lines = {line[:15].strip(): line[15:] for line in text.splitlines()}
    assert lines["blocks"].startswith("6, in 2 teams") and lines["tasks a round"].startswith("6,")
    assert lines["memory"].endswith("of 1,000 MB")
    assert {"slabs", "disk"} <= lines.keys()
