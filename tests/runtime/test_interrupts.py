"""Ctrl-C and SIGTERM end the work, however long its tasks are, and leave no files."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import xcdask
from tests.problems import text_like
from xcdask._utils.interrupts import interruptible

pytestmark = pytest.mark.slow

# Its scan never ends, as if there were no end of classes, and says when it has begun.
ENDLESS = """
import itertools, pathlib
from xcdask._model import scan
real = scan.all_scores
def endless(rows, panels, affine):
    pathlib.Path({began!r}).touch()
    return real(rows, itertools.cycle(panels), affine)
"""
CLIENT = """
import contextlib, signal, distributed, xcdask, tests.problems
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
X, y = tests.problems.text_like()
model = xcdask.OneVsRestSVC(work_dir={work!r}, tol=0.5)  # whose certificate always scans
if {predicts}:
    model.fit(X, y)
scan.all_scores = endless
file = {scheduler!r}
with distributed.Client(scheduler_file=file) if file else contextlib.nullcontext():
    try:
        model.predict(X) if {predicts} else model.fit(X, y)
    finally:
        import gc, time; time.sleep(0.3); gc.collect()  # as a notebook would live on
"""


def interrupted(folder, number, predicts=False, scheduler=None):
    began, work = folder / "began", folder / "work"
    program = ENDLESS.format(began=str(began))
    program += CLIENT.format(work=str(work), predicts=predicts, scheduler=scheduler)
    root = Path(__file__).parents[2]
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=root, stderr=subprocess.PIPE
    ) as client:
        try:
            while not began.exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    client.wait(0.05)
            client.send_signal(number)
            assert b"never retrieved" not in client.communicate(timeout=60)[1]
        finally:
            client.kill()
    assert not list(work.iterdir())
    return client.returncode


@pytest.mark.parametrize(
    "number, status, predicts",
    [(signal.SIGINT, -2, False), (signal.SIGTERM, 143, False), (signal.SIGINT, -2, True)],
)
def test_on_threads(tmp_path, number, status, predicts):
    assert interrupted(tmp_path, number, predicts) == status


@pytest.mark.parametrize("number, status", [(signal.SIGINT, -2), (signal.SIGTERM, 143)])
def test_a_worker_is_free_again(tmp_path, cluster, number, status):
    preload = ENDLESS.format(began=str(tmp_path / "began")) + "scan.all_scores = endless"
    cluster.add_worker("--preload", preload)
    assert interrupted(tmp_path, number, scheduler=cluster.file) == status
    assert cluster.client.submit(abs, -1).result(timeout=60) == 1


def test_a_signal_that_falls_in_a_finaliser_is_not_lost():
    class Parcel:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    hook = sys.unraisablehook
    with pytest.raises(SystemExit, match="143"), interruptible():
        Parcel()
        time.sleep(300)
    assert sys.unraisablehook is hook


def test_a_program_s_own_handler_is_left_alone():
    seen = []
    model = xcdask.WestonWatkinsSVC(callbacks=[lambda _: seen.append(signal.getsignal(15))])
    before = signal.signal(signal.SIGTERM, print)
    try:
        model.fit(*text_like(60, 3))
    finally:
        signal.signal(signal.SIGTERM, before)
    assert set(seen) == {print}
    model.fit(*text_like(60, 3))
    assert signal.getsignal(signal.SIGTERM) == before
