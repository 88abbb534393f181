"""A real Jupyter kernel."""

import re
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote

import pytest
from jupyter_client.manager import start_new_kernel

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PRELUDE = """
import time, xcdask
from functools import partial
from tests.problems import same_weights, text_like
from xcdask._display import progress, ticker

class Clock:  # of the displays: it moves only when a test says so
    now = 0
    monotonic = perf_counter = lambda: Clock.now

progress.time, ticker.time, ticker._PATIENCE = Clock, Clock, 300

def take(seconds, at, then_wait=0):
    def callback(record):
        if record["pass"] == at:
            Clock.now += seconds
            for _ in range(100 * then_wait):
                time.sleep(0.01)
    return callback

X, y = text_like(300, 20)
svc = partial(xcdask.WestonWatkinsSVC, random_state=0, n_blocks=4, tol=1e-3)
expected = svc(verbose=False).fit(X, y)
"""


@pytest.fixture(scope="module")
def run():
    """Runs a cell, and returns its outputs. It is interrupted once one of them matches `until`."""
    manager, client = start_new_kernel(cwd=ROOT)

    def run_cell(code, until=None):
        outputs = []

        def take(message):
            nonlocal until
            if message["msg_type"] not in ("status", "execute_input"):
                outputs.append(message["content"] | {"kind": message["msg_type"]})
            if until and re.search(until, str(message["content"].get("data"))):
                until = None
                manager.interrupt_kernel()

        client.execute_interactive(code, output_hook=take, timeout=300, stop_on_error=False)
        return outputs

    with ExitStack() as stack:
        stack.callback(manager.shutdown_kernel, now=True)
        stack.callback(client.stop_channels)
        assert run_cell(PRELUDE) == []
        yield run_cell


def test_a_short_fit_shows_only_its_result(run):
    (output,) = run("svc(tol=0.5, callbacks=[take(1.5, at=1)]).fit(X, y)")
    assert output["kind"] == "execute_result" and "converged" in output["data"]["text/html"]


def test_a_long_fit_is_shown_live_and_an_interrupt_leaves_a_checkpoint(run, tmp_path):
    fit = f"model = svc(checkpoint={str(tmp_path)!r}, callbacks=callbacks).fit(X, y)"
    first, *updates, error = run(
        f"callbacks = [take(2, at=8, then_wait=200)]; {fit}", until="pass 8"
    )
    assert error["ename"] == "KeyboardInterrupt"
    assert first["kind"] == "display_data"
    assert {(each["kind"], each["transient"]["display_id"]) for each in updates} == {
        ("update_display_data", first["transient"]["display_id"])
    }
    assert re.search(
        r"(?s)MB in this process.*cores.*<polyline.*<rect", unquote(first["data"]["text/html"])
    )
    last = re.search(r"pass (\d+).*interrupted", updates[-1]["data"]["text/plain"])

    run(f"seen = []; callbacks = [seen.append]; {fit}")
    (output,) = run("print(seen[0]['pass'], same_weights(model, expected))")
    resumed_at, same = output["text"].split()
    assert int(resumed_at) >= int(last[1]) > 1 and same == "True"


def test_the_stop_button_spares_a_local_cluster_and_the_cell_then_goes_on(run, tmp_path):
    """A kernel's interrupt goes to its whole process group, which the workers are in."""
    loopback = 'host="127.0.0.1", dashboard_address="127.0.0.1:0"'
    run(f"import distributed; client = distributed.Client(n_workers=1, {loopback})")
    fit = f"model = svc(tol=0.05, checkpoint={str(tmp_path)!r}, verbose=True, callbacks=callbacks)"
    try:
        link, *_, error = run(
            f"callbacks = [take(2, at=2, then_wait=200)]; {fit}.fit(X, y)", until="pass 2"
        )
        assert error["ename"] == "KeyboardInterrupt"
        assert "/xcdask" in link["data"]["text/html"] and not link.get("transient")
        *_, last = run(f"callbacks = []; {fit}.fit(X, y)")
        assert re.search("resumed after 1.*converged", last["data"]["text/plain"])
    finally:
        run("client.close()")


def test_a_short_fit_says_that_it_was_resumed_and_as_of_when(run, tmp_path):
    fit = f"model = svc(tol=0.5, checkpoint={str(tmp_path)!r}).fit(X, y)"
    assert run(fit) == []
    assert re.search(r"(?s)resumed after.*as of.*\d\d:\d\d", run(fit)[-1]["data"]["text/html"])


STOP = """
import os, signal
def stop(*_):
    os.killpg(0, signal.SIGINT)  # as the button does
    time.sleep(300)
def workers():
    time.sleep(2)  # in which they would have closed
    print(len(client.run(os.getpid, on_error="ignore")))
"""


@pytest.mark.parametrize(
    "cell",
    [
        "xcdask._io.readers.svmlight.pump = stop; xcdask.read_svmlight('README.md')",
        "model = svc(); model._training = stop; model.fit(X, y)",
        "svc(tol=0.5).fit(X, y); client.restart(); stop()",
    ],
)
def test_the_stop_button_spares_workers_at_any_time(run, cell):
    loopback = 'host="127.0.0.1", dashboard_address="127.0.0.1:0"'
    run(f"import distributed; client = distributed.Client(n_workers=1, {loopback})")
    try:
        run(STOP + "import xcdask._io.readers.svmlight")
        assert run(cell)[-1]["ename"] == "KeyboardInterrupt"
        assert run("workers()")[0]["text"].strip() == "1"
    finally:
        run("client.close()")
