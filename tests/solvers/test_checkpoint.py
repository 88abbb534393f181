"""Nothing is lost when something dies."""

import json
import shutil
import signal
import subprocess
import sys
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import zarr
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.problems import same_weights, text_like

pytestmark = pytest.mark.slow

X, y = text_like()
SETTINGS = {"random_state": 0, "n_blocks": 3, "tol": 0.02}


def fit(X=X, y=y, **parameters):
    return xcdask.WestonWatkinsSVC(**SETTINGS | parameters).fit(X, y)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def undisturbed():
    return fit()


@pytest.fixture
def checkpoint(tmp_path):
    """Of a fit that stopped after five passes."""
    with pytest.warns(ConvergenceWarning):
        fit(checkpoint=tmp_path / "checkpoint", max_iter=5)
    return tmp_path / "checkpoint"


def start_client(tmp_path, preamble=""):
    program = f"""
import xcdask, tests.problems
{preamble}
model = xcdask.WestonWatkinsSVC(
    **{SETTINGS}, checkpoint={str(tmp_path / "checkpoint")!r}, work_dir={str(tmp_path / "work")!r}
).fit(*tests.problems.text_like())
"""
    root = Path(__file__).parents[2]
    return subprocess.Popen([sys.executable, "-c", program], cwd=root, stderr=subprocess.PIPE)


def test_going_on_gives_the_same_weights_even_without_a_seed(estimator, tmp_path):
    estimator = partial(estimator, tol=0.003, C=10 if "Lee" in str(estimator) else 1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator(random_state=np.random.RandomState(0), max_iter=1, checkpoint=tmp_path).fit(X, y)
    resumed = estimator(random_state=None, checkpoint=tmp_path).fit(X, y)
    assert same_weights(resumed, estimator().fit(X, y))
    assert resumed.n_iter_ > 1 and len(list(tmp_path.glob("pass-*"))) == 1
    again = estimator(random_state=None, checkpoint=tmp_path).fit(X, y)
    assert same_weights(again, resumed) and again.n_iter_ == resumed.n_iter_


# The client kills itself when about to touch a file, or step a block, for the nth time.
KILL = """
import itertools, os, signal, sys
count = itertools.count(1)
def hook(event, args):
    if event == {event!r} and {path!r} in str(args[0]) and next(count) == {nth}:
        os.kill(os.getpid(), {signal})
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
sys.addaudithook(hook)
from xcdask._solvers.tournament.match import Match
play = Match.__call__
Match.__call__ = lambda *args: sys.audit("step", "block") or play(*args)
"""


@pytest.mark.parametrize(
    "event, path, nth, passes_saved",
    [
        ("os.rename", "checkpoint/zarr.json.", 1, 0),  # making the checkpoint's folder
        ("step", "block", 21, 2),  # in a round
        ("open", "pass-000000004-", 9, 3),  # among a generation's chunks
        ("os.rename", "pass-000000004-", 1, 3),  # just before its manifest counts
        ("os.remove", "pass-000000003-", 1, 4),  # before the old one is dropped
        ("shutil.rmtree", "pass-000000003-", 1, 4),  # with the old one half dropped
    ],
)
def test_kill_9(tmp_path, undisturbed, event, path, nth, passes_saved):
    client = start_client(tmp_path, KILL.format(event=event, path=path, nth=nth, signal=9))
    client.communicate(timeout=120)
    assert client.returncode == -signal.SIGKILL
    whole = [int(p.parent.name.split("-")[1]) for p in tmp_path.glob("checkpoint/*/manifest.json")]
    assert max(whole, default=0) == passes_saved
    resumed = fit(checkpoint=tmp_path / "checkpoint", work_dir=tmp_path / "work")
    assert same_weights(resumed, undisturbed)
    assert sorted(path.name[:5] for path in tmp_path.glob("checkpoint/*")) == ["pass-", "zarr."]
    assert not list(tmp_path.glob("work/*"))


def test_a_finished_checkpoint_keeps_nothing_of_killed_writers(checkpoint):
    before, (last,) = contents(checkpoint), checkpoint.glob("pass-*")
    shutil.copytree(last, checkpoint / "pass-000000004-00")  # killed before it dropped this
    shutil.copytree(next(last.glob("duals-*")), last / "duals-0-00")  # a task ran twice
    with pytest.warns(ConvergenceWarning):
        fit(checkpoint=checkpoint, max_iter=5)
    assert contents(checkpoint) == before


def test_ctrl_c_removes_the_work_files_and_keeps_the_checkpoint(tmp_path, undisturbed):
    in_a_write = KILL.format(event="open", path="pass-000000002-", nth=3, signal=2)
    client = start_client(tmp_path, in_a_write)
    assert b"KeyboardInterrupt" in client.communicate(timeout=120)[1]
    assert not list((tmp_path / "work").iterdir())
    assert list(tmp_path.glob("checkpoint/*/manifest.json"))
    assert same_weights(fit(checkpoint=tmp_path / "checkpoint"), undisturbed)


def test_a_write_that_fails_leaves_the_last_checkpoint(tmp_path, checkpoint, undisturbed):
    before = contents(checkpoint)
    largest = max(map(len, before.values()))
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({largest // 2},) * 2)"
    errors = start_client(tmp_path, limit).communicate(timeout=120)[1]
    assert b"File too large" in errors and b"_export" in errors
    assert contents(checkpoint) == before
    assert not list((tmp_path / "work").iterdir())
    assert same_weights(fit(checkpoint=checkpoint), undisturbed)


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"C": 2}, "C=1.0, not 2.0"),
        ({"random_state": 1}, "random_state=0"),
        ({"class_weight": {0: 2}}, "other data"),
        ({"X": X * 1.0001}, "other data"),
        ({"X": X[:, ::-1]}, "other data"),
        ({"y": y + 1}, "other data"),
        ({"y": np.roll(y, 1)}, "other data"),
    ],
)
def test_another_fit_s_checkpoint_is_refused_and_left(checkpoint, change, reason):
    before = contents(checkpoint)
    with pytest.raises(ValueError, match=reason):
        fit(checkpoint=checkpoint, **change)
    assert contents(checkpoint) == before


def test_other_folders_and_newer_formats_are_refused(tmp_path, checkpoint):
    with pytest.raises(ValueError, match="not a checkpoint"):
        fit(checkpoint=tmp_path)
    group = json.loads((checkpoint / "zarr.json").read_text())
    group["attributes"]["xcdask"]["version"] += 1
    (checkpoint / "zarr.json").write_text(json.dumps(group))
    with pytest.raises(ValueError, match="newer xcdask"):
        fit(checkpoint=checkpoint)


@pytest.mark.parametrize(
    "pattern, damage",
    [
        *product(["*/state-*/c.0", "*/duals-*/c.0"], ["short", "altered", "missing"]),
        *product(["*/manifest.json"], ["short", "altered"]),
    ],
)
def test_damage_is_named(checkpoint, pattern, damage):
    path = next(checkpoint.glob(pattern))
    data = path.read_bytes()
    if damage == "missing":
        path.unlink()
    else:
        path.write_bytes(data[:-9] if damage == "short" else data.replace(b"5", b"6", 1))
    with pytest.raises(OSError, match=str(path)):
        fit(checkpoint=checkpoint)


def test_zarr_reads_what_we_write(checkpoint):
    (generation,) = checkpoint.glob("pass-*")
    chunk = next(generation.glob("duals-*/c.0"))
    array = zarr.open_group(checkpoint, mode="r")[f"{generation.name}/{chunk.parent.name}"]
    assert array[:].tobytes() == chunk.read_bytes()[:-4]


def test_every_file_of_a_checkpoint_is_put_on_the_disk(tmp_path, synced):
    xcdask.WestonWatkinsSVC(checkpoint=tmp_path, tol=0.5).fit(X, y)
    files = [path for path in tmp_path.glob("*/**/*") if path.is_file()]
    files = [path for path in files if path.name != "zarr.json"]  # which a resume never reads
    assert len(files) > 3 and {path.stat().st_ino for path in files} <= synced
