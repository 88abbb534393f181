"""Stores of every format version, and pickles of the first release, still open, whole.

Never rewrite one. For a new version, run `python -m tests.io.test_frozen NAME` to add one:
its name starts with `version` or with `sets`.
"""

import pickle
import shutil
import sys
import tarfile
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import xcdask
from tests.conftest import ESTIMATORS
from tests.problems import awkward
from tests.reference import assert_optimal
from xcdask._cli import app

FROZEN = Path(__file__).parents[1] / "frozen"
X, y = awkward()
SETTINGS = {"random_state": 0, "n_blocks": 2, "tol": 1e-3, "C": 2, "fit_intercept": True}
SETS = [tuple(sorted({int(y[i]), int(y[i // 2])}))[: i % 5] for i in range(len(y))]
TAKE_SETS = ["weston-watkins", "one-vs-rest-squared"]
TABLE = "sku,name,code\n007,cordless drill,01\n008,café table,NA\n"
COLUMNS = ["--text", "name", "--label", "code", "--id", "sku"]


def frozen(pattern):
    """The archives, and for each the names of the models in it: a later estimator is in none."""
    cases = []
    for archive in sorted(FROZEN.glob(f"{pattern}.tar.xz")):
        with tarfile.open(archive) as file:
            names = [Path(name).stem for name in file.getnames() if name.endswith(".npy")]
        cases += [(archive.name, name) for name in names]
    return cases


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    @cache
    def unpack(archive):
        folder = tmp_path_factory.mktemp("frozen")
        shutil.unpack_archive(FROZEN / archive, folder, filter="data")
        return folder

    return unpack


def test_the_first_release_is_all_there():
    assert (len(frozen("version-1")), len(frozen("pickles-1"))) == (12, 14)


@pytest.mark.parametrize("archive", sorted(dict(frozen("version-*"))))
def test_data(unpacked, archive):
    stores = unpacked(archive)
    rows, labels = xcdask.from_zarr(stores / "data.zarr")
    assert (rows.compute() != X).nnz == 0
    assert labels.compute().tolist() == [f"é{label}" for label in y]


@pytest.mark.parametrize("archive, name", frozen("version-*"))
def test_a_model_scores_as_it_did(unpacked, archive, name):
    stores = unpacked(archive)
    scores = xcdask.load(stores / f"{name}.zarr").decision_function(abs(X))
    np.testing.assert_allclose(scores, np.load(stores / f"{name}.npy"), atol=1e-4)


@pytest.mark.parametrize("archive, name", frozen("pickles-*"))
def test_a_pickle_scores_as_it_did_and_can_be_used_again(unpacked, archive, name):
    model = pickle.loads((unpacked(archive) / f"{name}.pickle").read_bytes())
    expected = np.load(unpacked(archive) / f"{name}.npy")
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.decision_function(abs(X)), expected, atol=1e-4)
    if hasattr(model, "plan_"):
        assert "blocks" in repr(model.plan_) and "blocks" in model.plan_._repr_html_()
    assert model.fit(abs(X), y).score(abs(X), y) > 1 / 7


@pytest.mark.parametrize("archive, name", [c for c in frozen("version-*") if c[1] != "tfidf"])
def test_a_checkpoint_goes_on_to_the_optimum(unpacked, archive, name):
    stores, passes = unpacked(archive), []
    model = ESTIMATORS[name](**SETTINGS, checkpoint=stores / name, callbacks=[passes.append])
    assert_optimal(model.fit(X, y), X, y)
    assert passes[0]["pass"] == 2


@pytest.mark.parametrize("archive, name", frozen("sets-*"))
def test_label_sets_and_probabilities(unpacked, archive, name):
    stores, passes = unpacked(archive), []
    rows, sets = xcdask.from_zarr(stores / "data.zarr")
    assert (rows.compute() != X).nnz == 0 and sets.compute().tolist() == SETS
    saved = xcdask.load(stores / f"{name}.zarr")
    np.testing.assert_allclose(saved.predict_proba(X), np.load(stores / f"{name}.npy"), atol=1e-4)
    serving = xcdask.ServingModel(stores / f"{name}.zarr")
    assert serving.predict(X).tolist() == saved.predict(X).tolist()
    model = ESTIMATORS[name](**SETTINGS, checkpoint=stores / name, callbacks=[passes.append])
    assert model.fit(X, SETS).primal_objective_ == pytest.approx(saved.primal_objective_, 1e-3)
    assert passes[0]["pass"] == 2


@pytest.mark.parametrize("archive", sorted(dict(frozen("sets-*"))))
def test_a_stored_table_still_trains(unpacked, archive, tmp_path):
    command("train", unpacked(archive) / "table.zarr", tmp_path / "model")
    assert xcdask.load(tmp_path / "model").predict(["table", "drill"]).tolist() == ["NA", "01"]


def command(*words):
    assert not CliRunner().invoke(app, list(map(str, words))).exit_code


def freeze_sets(folder):
    warnings.simplefilter("ignore")
    xcdask.to_zarr(X, SETS, folder / "data.zarr")
    (folder / "table.csv").write_text(TABLE, "utf-8")
    command("convert", folder / "table.csv", folder / "table.zarr", *COLUMNS)
    for name in TAKE_SETS:
        make = partial(ESTIMATORS[name], **SETTINGS)
        make(checkpoint=folder / name, max_iter=1, work_dir="memory://scratch").fit(X, SETS)
        (model := make().fit(X, SETS).calibrate(X, SETS)).save(folder / f"{name}.zarr")
        np.save(folder / f"{name}.npy", model.predict_proba(X))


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
        (freeze_sets if sys.argv[1].startswith("sets") else freeze)(Path(scratch))
        shutil.make_archive(str(FROZEN / sys.argv[1]), "xztar", scratch)
