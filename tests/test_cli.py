import gzip
import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from distributed import LocalCluster
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

import xcdask
from tests.problems import same_weights, text_like
from xcdask._cli import app
from xcdask._cli.algorithms import ALGORITHMS
from xcdask._cli.messages import in_flags
from xcdask._estimators.base import BaseSVC
from xcdask._utils.messages import Argument, Either, Message

X, y = text_like(200, 8, 300, length=8)
X = (5 * X).ceil()
CLEAN = "7 1:2 3:0.5\n12 2:1\n7 1:6e-05 4:3\n"
COMMAND = [sys.executable, "-c", "from xcdask._cli import app; app()"]


def run(line, input=None):
    result = CliRunner().invoke(app, line, input, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def refusal(line, input=None):
    result = CliRunner().invoke(app, line, input, catch_exceptions=False)
    assert result.exit_code in (1, 2) and not result.stdout
    assert result.stderr.startswith("xcdask: error: ") and result.stderr.count("\n") == 1
    return result.stderr


def write(name, text):
    Path(name).write_text(text, "utf-8")


@pytest.fixture(scope="module")
def clean_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    write(folder / "clean.svm", CLEAN)
    run(["train", str(folder / "clean.svm"), str(folder / "model")])
    return folder / "model"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, clean_model):
    monkeypatch.chdir(tmp_path)
    write("clean.svm", CLEAN)
    Path("clean-model").symlink_to(clean_model)
    dump_svmlight_file(X.toarray(), y, "counts.svm")


def test_a_whole_day():
    lines = Path("counts.svm").read_bytes().splitlines(keepends=True)
    Path("a-1.svm.gz").write_bytes(gzip.compress(b"".join(lines[:50])))
    Path("a-2.svm.gz").write_bytes(gzip.compress(b"".join(lines[50:100])))
    Path("b.svm").write_bytes(b"".join(lines[100:150]))
    run("convert a-*.svm.gz b.svm train --n-features 300")
    facts = json.loads(run("info train --json").stdout)
    assert (facts["rows"], facts["columns"], facts["classes"]) == (150, 300, 8)

    trained = run("train train model --tfidf --intercept -C 2 --seed 0 --progress")
    assert "gap = " in trained.stderr and trained.stdout == run("info model").stdout
    tfidf = xcdask.TfidfTransformer(sublinear_tf=True, drop_unseen=True).fit(X[:150])
    model = xcdask.WestonWatkinsSVC(C=2, fit_intercept=True, random_state=0)
    assert same_weights(xcdask.load("model")[-1], model.fit(tfidf.transform(X[:150]), y[:150]))

    labels, scores = model.predict_top_k(tfidf.transform(X), k=3)
    assert run("predict model counts.svm").stdout.split() == labels[:, 0].astype(str).tolist()
    table = np.loadtxt(run("predict model counts.svm --top-k 3 --scores").stdout.splitlines())
    np.testing.assert_array_equal(table[:, ::2], labels)
    np.testing.assert_allclose(table[:, 1::2], scores, atol=1e-5)
    figures = json.loads(run("evaluate model counts.svm --json --progress").stdout)
    assert figures == xcdask.metrics.evaluate(model, tfidf.transform(X), y)
    assert "top_2_accuracy" in run("evaluate model train --top-k 2").stdout


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_estimator_has_an_algorithm(name):
    public = {
        each for each in xcdask.__all__ if BaseSVC in getattr(getattr(xcdask, each), "__mro__", ())
    }
    assert {algorithm.estimator for algorithm in ALGORITHMS.values()} == public
    line = f"train clean.svm model --algorithm {name}"
    if "hierarchy" in ALGORITHMS[name].parameters:
        assert "needs --hierarchy" in refusal(line)
        write("tree.txt", "1 7\n1 12\n")
        line += " --hierarchy tree.txt"
    assert run(line).stderr == ""
    assert type(xcdask.load("model")).__name__ == ALGORITHMS[name].estimator


def test_options_reach_the_estimator():
    run(
        "train clean.svm model --algorithm top-k -k 2 --tol 0.2 --max-iter 99 --seed 0 --n-blocks 2"
        " --class-weight 7=2,12=0.5 --memory-limit 1GB --checkpoint passes --work-dir work"
    )
    expected = xcdask.TopKSVC(
        k=2, tol=0.2, max_iter=99, random_state=0, n_blocks=2, class_weight={7: 2, 12: 0.5}
    )
    assert xcdask.load("model").get_params() == expected.get_params() | {"verbose": False}
    assert Path("passes/zarr.json").exists() and Path("work").is_dir()


def test_lists_are_searched():
    dump_svmlight_file(scipy.sparse.csr_matrix(X.toarray()), y, "rows.svm")
    report = run(
        "train rows.svm model --tfidf -C 0.001,1 --gamma 0,0.5 --scoring macro_f1 --seed 0"
    )
    (chosen,) = [line for line in report.stderr.splitlines() if line.endswith("(chosen)")]
    assert report.stderr.count("validation macro_f1") == 4
    assert chosen.startswith(f"C {xcdask.load('model')[-1].C:g}, ")
    assert "write a fraction as 0.5" in refusal("train rows.svm other -C 0,5")
    assert "needs a list" in refusal("train rows.svm other --scoring coverage")
    assert "not a number" in refusal("train rows.svm other -C 1,,2")


@pytest.mark.slow
def test_training_and_predicting_on_a_scheduler():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        run(f"train clean.svm model --tfidf --scheduler {cluster.scheduler_address}")
        assert any("count-columns" in name for name in cluster.scheduler.task_prefixes)
        there = f"model clean.svm --scheduler {cluster.scheduler_address}"
        assert run(f"predict {there}").stdout == "7\n12\n7\n"
        assert "top-k" in cluster.scheduler.task_prefixes
        assert json.loads(run(f"evaluate {there} --json").stdout)["accuracy"] == 1
        assert "count-labels" in cluster.scheduler.task_prefixes
    assert run("predict model clean.svm").stdout == "7\n12\n7\n"


@pytest.mark.parametrize("text", ["7 1:1\n12 2:1\n", "7 1:1 900:4\n12 2:1 5000000000:9\n"])
def test_test_data_may_be_narrower_or_wider(text):
    write("test.svm", text)
    run("convert test.svm test.zarr")
    for data in ("test.svm", "test.zarr"):
        assert run(f"predict clean-model {data}").stdout == "7\n12\n"
        assert json.loads(run(f"evaluate clean-model {data} --json").stdout)["accuracy"] == 1


def test_only_prediction_takes_rows_without_labels():
    write("rows.svm", " 1:1 3:2\n2:1\n")
    run("convert rows.svm rows.zarr --no-labels")
    for data, message in [("rows.svm", "rows.svm:1"), ("rows.zarr", "no labels")]:
        assert run(f"predict clean-model {data}").stdout == "7\n12\n"
        assert message in refusal(f"train {data} model")
        assert message in refusal(f"evaluate clean-model {data}")


def test_labels_stay_as_they_are_written():
    write("words.svm", "économie 1:1\n=1+1 2:1\n007 3:1\n<b> 4611686018427387903:1\n")
    run("train words.svm model --tfidf --class-weight =1+1=2")
    assert run("predict model words.svm").stdout == "économie\n=1+1\n007\n<b>\n"
    write("digits.svm", "007 3:1\n7 3:1\n")
    assert json.loads(run("evaluate model digits.svm --json").stdout)["accuracy"] == 0.5
    assert "pass --text-labels" in refusal("convert digits.svm digits.zarr")
    run("convert clean.svm digits.zarr")
    assert "--text-labels" in refusal("evaluate model digits.zarr")

    write("versions.svm", "1.1 1:1\n1.2 2:1\n")
    assert "--text-labels" in refusal("train versions.svm other")
    write("versions.svm", "1.1 1:1\n1.10 2:1\n")
    run("train versions.svm other --text-labels")
    assert run("predict other versions.svm").stdout == "1.1\n1.10\n"


def test_a_row_number_is_warned_of_and_can_be_dropped():
    write("rows.svm", "".join(f"{i % 2} 0:{i + 100} {1 + i % 2}:1\n" for i in range(30)))
    (warning,) = run("convert rows.svm rows.zarr").stderr.splitlines()
    assert warning.startswith("xcdask: warning: Column 0") and "--ignore-features 0 " in warning
    for data in ("rows.svm", "rows.zarr"):
        assert run(f"train {data} model --ignore-features 0,9 --overwrite").stderr == ""
        assert set(xcdask.load("model").coef_.indices) == {1, 2}


@pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_stops_short_warns_and_is_saved():
    (warning,) = run("train counts.svm model --max-iter 1 --tol 1e-5").stderr.splitlines()
    assert "--tol 1e-05" in warning and xcdask.load("model").n_iter_ == 1


@pytest.mark.parametrize(
    "line, message",
    [
        ("train", "DATA"),
        ("tarin", "No such command"),
        ("train clean.svm model --speed 9", "--speed"),
        ("train clean.svm model -k 3", "'-k': it is for top-k, not weston-watkins"),
        ("train clean.svm model --algorithm svm", "crammer-singer"),
        ("train missing.svm model -C 0", "-C must be positive"),
        ("train missing.svm model --memory-limit lots", "--memory-limit must be"),
        ("train clean.svm model --memory-limit 1MB", "--memory-limit is"),
        ("train clean.svm model --class-weight even", "--class-weight"),
        ("train clean.svm model --class-weight 8=2", "--class-weight names 8"),
        ("train clean.svm model --ignore-features x", "--ignore-features"),
        ("train missing.svm model", "No file matches missing.svm"),
        ("train . model", "is a folder"),
        ("train bad.svm model", "bad.svm:2: '2:0,5'"),
        ("convert bad.svm model", "bad.svm:2: '2:0,5'"),
        ("train several.svm model", "--multilabel first"),
        ("train several.svm model --multilabel first", "at least two classes"),
        ("train clean-model model", "is a model store, not a data store"),
        ("train clean.svm clean-model model", "cannot be read together"),
        ("predict model clean.svm", "no store"),
        ("predict clean.svm clean-model", "not an xcdask model store"),
        ("predict clean-model clean.svm --top-k 0", "--top-k"),
        ("info clean.svm", "not an xcdask"),
        # DATA is missing in these, so the refusal comes before any of it is read.
        ("train missing.svm clean-model", "pass --overwrite"),
        ("train missing.svm clean.svm --overwrite", "never overwritten"),
        ("train missing.svm clean.svm/model", "clean.svm/model"),
        ("train missing.svm model --checkpoint model/passes", "must be outside"),
        ("convert missing.svm clean-model --overwrite", "is a model store"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(line, message):
    write("bad.svm", "7 1:1\n12 2:0,5\n")
    write("several.svm", "7,12 1:1\n")
    assert message in refusal(line)
    assert not Path("model").exists() and Path("clean.svm").read_text() == CLEAN


def test_the_users_own_words_are_not_taken_for_parameters():
    words = "/data/tol/max_iter.svm:2: 'C k=1 tol' isn't it, nor tol=3 or checkpoint=. "
    assert in_flags(ValueError(words)) == words
    message = Message(words, "Raise ", Argument("tol", 0.1), Either(".", "!"))
    error = pickle.loads(pickle.dumps(ValueError(message)))  # as from a worker
    assert (str(error), in_flags(error)) == (f"{words}Raise tol=0.1.", f"{words}Raise --tol 0.1!")


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--tfidf" in result.stdout and "typer" in imported
    assert not imported & {"numpy", "dask", "sklearn", "numba", "zarr"}


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "predict", "clean-model", "clean.svm"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.slow
def test_ctrl_c_ends_quietly_and_leaves_nothing():
    line = "train counts.svm model --tol 1e-30 --max-iter 9999999 --progress --work-dir work"
    with subprocess.Popen(
        [*COMMAND, *line.split()],
        stderr=subprocess.PIPE,
        # A test run that was started in the background ignores SIGINT, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            seen = b""
            while b"pass " not in seen and process.poll() is None:
                seen += process.stderr.read1()
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert not Path("model").exists() and not list(Path("work").iterdir())
