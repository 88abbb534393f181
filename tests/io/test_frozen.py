"""Stores of every format version, and pickles of every release, still open, whole.

Never rewrite one. For a new version, run `python -m tests.io.test_frozen NAME` to add one:
its name starts with `version`, `sets`, `pickles`, `tables` or `codes`.
"""

import pickle
import shutil
import subprocess
import sys
import tarfile
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from typer.testing import CliRunner

import xcdask
from tests.conftest import ESTIMATORS
from tests.problems import awkward
from tests.reference import assert_optimal
from tests.texts import TITLES, coded_texts, products
from xcdask._cli import app

pytestmark = pytest.mark.slow

FROZEN = Path(__file__).parents[1] / "frozen"
X, y = awkward()
SETTINGS = {"random_state": 0, "n_blocks": 2, "tol": 1e-3, "C": 2, "fit_intercept": True}
SETS = [tuple(sorted({int(y[i]), int(y[i // 2])}))[: i % 5] for i in range(len(y))]
TAKE_SETS = ["weston-watkins", "one-vs-rest-squared"]
TABLE = "sku,name,code\n007,cordless drill,01\n008,café table,NA\n"
COLUMNS = ["--text", "name", "--label", "code", "--id", "sku"]
# Texts whose terms differ between the versions of the format.
ODD = ["İLAÇ IŞIK", "ilaç ışık", "5㎏ a≠b", "5kg a=\u0338b", "1½ Acme™", "电钻 Straße"]
FRAME = products(60).assign(price=np.arange(60) ** 2 / 4, weight=np.arange(60) % 3)
FRAME.loc[: len(ODD) - 1, "name"] = ODD
SERVED = "memory://frozen/model.zarr"  # a pickle of version 2 names the store that it served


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


def test_importing_the_package_invents_no_modules():
    program = "import sys, xcdask; print(*(n for n in sys.modules if n.startswith('xcdask.')))"
    assert (
        subprocess.check_output([sys.executable, "-c", program])
        == b"xcdask._migrations xcdask._migrations.pickles xcdask._utils xcdask._utils.version\n"
    )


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


def test_a_checkpoint_with_the_rows_that_a_certificate_woke_goes_on(unpacked):
    """Version 2 of one-vs-rest, stopped after its second pass."""
    place, passes = unpacked("woken-2.tar.xz") / "one-vs-rest", []
    assert "woken" in next(place.glob("*/manifest.json")).read_text()
    model = ESTIMATORS["one-vs-rest"](**SETTINGS, checkpoint=place, callbacks=[passes.append])
    assert_optimal(model.fit(X, y), X, y)
    assert passes[0]["pass"] == 3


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


@pytest.mark.parametrize("archive", sorted(dict(frozen("tables-*"))))
def test_a_model_of_a_table_answers_as_it_did_however_it_was_kept(unpacked, archive, tmp_path):
    folder = unpacked(archive)
    fsspec.filesystem("memory").put(f"{folder}/model.zarr/", SERVED, recursive=True)
    models = [pickle.loads(path.read_bytes()) for path in sorted(folder.glob("*.pickle"))]
    assert len(models) == 2
    models[0].save(tmp_path / "again")
    models += [xcdask.load(folder / "model.zarr"), xcdask.ServingModel(tmp_path / "again")]
    for model in models:
        for each in (model, pickle.loads(pickle.dumps(model))):
            chances = each.predict_top_k(FRAME, probabilities=True)[1]
            np.testing.assert_allclose(chances, np.load(folder / "chances.npy"), atol=1e-4)
    fsspec.filesystem("memory").rm(SERVED, recursive=True)


@pytest.mark.parametrize("archive", sorted(dict(frozen("tables-*"))))
def test_a_stored_table_keeps_its_terms_weights_and_ids(unpacked, archive, tmp_path):
    folder = unpacked(archive)
    command("train", folder / "table.zarr", tmp_path / "model", "--seed", "0")
    for model in (folder / "model.zarr", tmp_path / "model"):
        for data in ("table.zarr", "table.csv"):
            output = tmp_path / "answers.parquet"
            command("predict", model, folder / data, "--scores", "--output", output, "--overwrite")
            answers = pd.read_parquet(output)
            assert answers["sku"].tolist() == FRAME["sku"].tolist()
            best = xcdask.load(model).decision_function(FRAME).max(axis=1)
            np.testing.assert_allclose(answers["score_1"], best, atol=1e-5)


@pytest.mark.parametrize("archive", sorted(FROZEN.glob("codes-*")), ids=lambda path: path.name)
def test_a_model_with_a_list_of_codes_answers_as_it_did(unpacked, archive):
    folder = unpacked(archive.name)
    expected = pd.read_parquet(folder / "answers.parquet")
    assert expected["remembered"].any() and expected["label_1"].str.len().nunique() == 3
    for model in xcdask.load(folder / "model.zip"), pickle.loads((folder / "pickle").read_bytes()):
        found = pd.DataFrame(xcdask.answer(model, expected["name"], precision=0.8))
        pd.testing.assert_frame_equal(found, expected[[*found]], check_dtype=False, atol=1e-4)


def test_an_earlier_calibration_has_no_rows_to_test_a_threshold_on(unpacked):
    with pytest.raises(ValueError, match="calibrate it again"):
        xcdask.load(unpacked("tables-2.tar.xz") / "model.zarr").threshold_for_precision(0.9)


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


def freeze_pickles(folder):
    warnings.simplefilter("ignore")
    rows, svc = abs(X), partial(xcdask.WestonWatkinsSVC, **SETTINGS)
    models = {name: each(**SETTINGS).fit(rows, y) for name, each in ESTIMATORS.items()}
    steps = [("tfidf", xcdask.TfidfTransformer(sublinear_tf=True)), ("svc", svc())]
    scoring = xcdask.metrics.scorer("macro_f1")
    models |= {
        "edited": svc().fit(rows, y).prune(0.01).normalize(0.5).add_prior(y),
        "sets": svc().fit(rows, SETS).calibrate(rows, SETS),
        "named": svc().fit(pd.DataFrame(rows.toarray()).rename(columns=str), y),
        "tfidf": xcdask.Pipeline(steps).fit(rows, y),
        "search": xcdask.ValidationSearch(svc(), [1, 2], scoring=scoring).fit(rows, y),
        "grid": GridSearchCV(svc(), {"C": [1]}, scoring=scoring, cv=2).fit(rows, y),
    }
    for name, model in models.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        np.save(folder / f"{name}.npy", model.decision_function(rows))


def freeze_tables(folder):
    FRAME.to_csv(folder / "table.csv", index=False)
    more = ["--numbers", "price", "--weight", "weight"]
    command("convert", folder / "table.csv", folder / "table.zarr", *COLUMNS, *more)
    command("train", folder / "table.zarr", SERVED, "--seed", "0")
    (model := xcdask.load(SERVED).calibrate(FRAME, FRAME["code"])).save(SERVED, overwrite=True)
    fsspec.filesystem("memory").get(SERVED, str(folder / "model.zarr"), recursive=True)
    (folder / "pipeline.pickle").write_bytes(pickle.dumps(model))
    (folder / "serving.pickle").write_bytes(pickle.dumps(xcdask.ServingModel(SERVED)))
    np.save(folder / "chances.npy", model.predict_top_k(FRAME, probabilities=True)[1])


def freeze_codes(folder):
    train, held, new = coded_texts(300), coded_texts(400, 1), coded_texts(40, 2)
    steps = [("text", xcdask.TextVectorizer(char_ngrams=None)), ("svc", xcdask.WestonWatkinsSVC())]
    codes = xcdask.CodeList(TITLES, levels=[1, 2])
    model = xcdask.Pipeline(steps).fit(train["name"], train["code"], codes=codes)
    model = model.calibrate(held["name"], held["code"]).remember(new["name"][:5], new["code"][:5])
    model.save(folder / "model.zip")
    (folder / "pickle").write_bytes(pickle.dumps(model))
    answers = xcdask.answer(model, new["name"], precision=0.8)
    new.assign(**answers).to_parquet(folder / "answers.parquet")


if __name__ == "__main__":
    makers = {"version": freeze, "sets": freeze_sets}
    makers |= {"pickles": freeze_pickles, "tables": freeze_tables, "codes": freeze_codes}
    with tempfile.TemporaryDirectory() as scratch:
        makers[sys.argv[1].partition("-")[0]](Path(scratch))
        shutil.make_archive(str(FROZEN / sys.argv[1]), "xztar", scratch)
