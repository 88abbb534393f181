"""Stores of every format version still open, whole.

Never rewrite one. For a new version, run `python -m tests.storage.test_frozen NAME` to add one.
"""

import shutil
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import xcdask
from tests.conftest import ESTIMATORS
from tests.problems import awkward
from tests.reference import assert_optimal

FROZEN = Path(__file__).parents[1] / "frozen"
X, y = awkward()
SETTINGS = {"random_state": 0, "n_blocks": 2, "tol": 1e-3, "C": 2, "fit_intercept": True}


@pytest.fixture(scope="module", params=sorted(FROZEN.glob("*.tar.xz")), ids=lambda path: path.name)
def stores(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    shutil.unpack_archive(request.param, folder, filter="data")
    return folder


def test_data(stores):
    rows, labels = xcdask.from_zarr(stores / "data.zarr")
    assert (rows.compute() != X).nnz == 0
    assert labels.compute().tolist() == [f"é{label}" for label in y]


@pytest.mark.parametrize("name", [*ESTIMATORS, "tfidf"])
def test_a_model_scores_as_it_did(stores, name):
    scores = xcdask.load(stores / f"{name}.zarr").decision_function(abs(X))
    np.testing.assert_allclose(scores, np.load(stores / f"{name}.npy"), atol=1e-4)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_checkpoint_goes_on_to_the_optimum(stores, name):
    passes = []
    model = ESTIMATORS[name](**SETTINGS, checkpoint=stores / name, callbacks=[passes.append])
    assert_optimal(model.fit(X, y), X, y)
    assert passes[0]["pass"] == 2


def freeze(folder):
    warnings.simplefilter("ignore")
    xcdask.to_zarr(X, [f"é{label}" for label in y], folder / "data.zarr")
    steps = [("tfidf", xcdask.TfidfTransformer()), ("svc", xcdask.WestonWatkinsSVC())]
    models = {"tfidf": xcdask.Pipeline(steps).fit(abs(X), y)}
    for name, estimator in ESTIMATORS.items():
        make = partial(estimator, **SETTINGS)
        make(checkpoint=folder / name, max_iter=1, work_dir="memory://scratch").fit(X, y)
        models[name] = make().fit(X, y).normalize(0.5)
    for name, model in models.items():
        model.save(folder / f"{name}.zarr")
        np.save(folder / f"{name}.npy", model.decision_function(abs(X)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch))
        shutil.make_archive(str(FROZEN / sys.argv[1]), "xztar", scratch)
