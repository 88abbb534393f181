"""A `ServingModel` answers as the estimator that was saved."""

import shutil
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import xcdask
from tests.problems import text_like

X, y = text_like(300, 20)
TEXTS = [f"w{label} " + " ".join(f"t{j}" for j in X[[i]].indices) for i, label in enumerate(y)]
SETS = [{int(label), int(label) // 3} for label in y]
FRAME = pd.DataFrame(X[:, :6].toarray(), columns=list("abcdef"))
PARENTS = {int(label): 100 + int(label) % 4 for label in y}


def svc():
    return xcdask.WestonWatkinsSVC(random_state=0)


def after(first):
    return xcdask.Pipeline([("first", first), ("svc", svc())])


CASES = {
    "rows": (svc(), X, y),
    "named columns": (svc(), FRAME, y),
    "counts": (after(xcdask.TfidfTransformer(sublinear_tf=True, norm="l1")), abs(X) * 9, y),
    "texts": (after(xcdask.TextVectorizer()), TEXTS, y.astype(str)),
    "a table": (after(xcdask.TextVectorizer(numbers="a")), FRAME[["a"]].assign(name=TEXTS), y),
    "ranked sets": (svc(), X, SETS),
    "sets": (xcdask.OneVsRestSVC(fit_intercept=True), X, SETS),
    "a taxonomy": (xcdask.TopDownSVC(hierarchy=PARENTS), X, y),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_the_same_answers_even_when_the_store_has_gone(case, tmp_path):
    model, rows, labels = CASES[case]
    sure = model.fit(rows, labels).calibrate(rows, labels)
    sure.save(tmp_path / "model")
    serving = xcdask.ServingModel(tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    assert serving.classes_.tolist() == sure.classes_.tolist()
    for some in (rows, rows[:1]):
        assert serving.predict(some).tolist() == sure.predict(some).tolist()
        for options in ({"k": 1000}, {"k": 2, "probabilities": True}):
            found, expected = (each.predict_top_k(some, **options) for each in (serving, sure))
            np.testing.assert_array_equal(found[0], expected[0])
            np.testing.assert_allclose(found[1], expected[1], atol=1e-6)
    assert len(serving.predict(rows[:0])) == 0


def test_what_it_cannot_answer_is_refused(tmp_path):
    svc().fit(FRAME, y).save(tmp_path / "model")
    serving = xcdask.ServingModel(tmp_path / "model")
    for call, message in [
        (lambda: serving.predict(FRAME[list("bacdef")]), "in the same order"),
        (lambda: serving.predict(X), "expecting 6 features"),
        (lambda: serving.predict(da.ones((3, 6))), "use xcdask.load"),
        (lambda: serving.predict_top_k(FRAME, 0), "an integer, 1 or more"),
        (lambda: serving.predict_top_k(FRAME, probabilities=True), "calibrate"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_it_imports_nothing_that_only_training_needs(tmp_path):
    after(xcdask.TextVectorizer()).fit(TEXTS, y).save(tmp_path / "model")
    program = (
        "import sys, xcdask; print(*xcdask.ServingModel(sys.argv[1]).predict(sys.argv[2:]));"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, tmp_path / "model", TEXTS[0]]
    answer, *modules = subprocess.check_output(command, text=True).split()
    assert answer == str(y[0])
    assert not {"sklearn", "pandas", "dask.array", "distributed", "xcdask._solvers"} & set(modules)


FORKS = """
import multiprocessing, sys, threading, xcdask
texts, stop = sys.argv[2:] * 300, threading.Event()

def answer():
    return [len(model.predict(some)) for model in models for some in (texts, texts[:1])]

def keep_answering():
    while not stop.is_set():
        answer()

models = xcdask.load(sys.argv[1], memory_limit="70MB"), xcdask.ServingModel(sys.argv[1])
expected = answer()
(thread := threading.Thread(target=keep_answering, daemon=True)).start()
for _ in range(10):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(answer).get(120) == expected
stop.set()
thread.join()
"""


@pytest.mark.slow
def test_a_forked_child_answers_whatever_its_parent_was_doing(tmp_path):
    after(xcdask.TextVectorizer()).fit(TEXTS, y).save(tmp_path / "model")
    subprocess.run([sys.executable, "-c", FORKS, tmp_path / "model", TEXTS[0]], check=True)


HELD = """
import os, signal, sys, threading, dask._expr, dask.array, dask.tokenize, xcdask
from functools import cached_property
model, held = xcdask.load(sys.argv[1]), threading.Event()

def hold():
    kinds = [each for each in vars(dask._expr).values() if isinstance(each, type)]
    members = [member for kind in [*kinds, dask.array.Array] for member in vars(kind).values()]
    locks = [m.lock for m in members if isinstance(m, cached_property) and hasattr(m, "lock")]
    for lock in (*locks, dask.tokenize.tokenize_lock, dask.config.config_lock):
        lock.acquire()
    held.set()
    threading.Event().wait()

threading.Thread(target=hold, daemon=True).start()
held.wait()
if not os.fork():
    signal.alarm(120)
    print(len(model.predict(["text"] * 300)), flush=True)
else:
    os.wait()
os._exit(0)
"""


@pytest.mark.slow
def test_a_forked_child_inherits_no_lock_that_dask_holds(tmp_path):
    after(xcdask.TextVectorizer()).fit(TEXTS, y).save(tmp_path / "model")
    assert subprocess.check_output([sys.executable, "-c", HELD, tmp_path / "model"]) == b"300\n"
