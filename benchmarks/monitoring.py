"""What the displays add to a fit: `python -m benchmarks.monitoring`. Needs the `test` extra.

Two fits differ in time by more than the displays take. So this counts the displays' own work: the
CPU time of their thread and of the hooks, and the wait for the last refresh. For the scheduler's
page it adds what the client's event loop and the scheduler spend on as many reports.
"""

import time
import warnings
from ast import literal_eval
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stderr
from io import StringIO
from typing import Any
from unittest.mock import patch

import dask
from distributed import Client, LocalCluster
from jupyter_client.manager import run_kernel

import xcdask
from tests.problems import text_like
from xcdask._display.progress import Progress
from xcdask._display.scheduler import Reporter
from xcdask._display.ticker import Ticker

from .report import publish, publish_hardware

HOOKS = ["__init__", "begun", "pass_begun", "block_played", "certifying", "pass_played", "ended"]
FITS = {  # rows and classes, and parameters
    "long passes": ((30_000, 1_000, 20_000), {"tol": 1e-3, "n_blocks": 8}),
    "tiny passes": ((300, 20), {"tol": 1e-30, "max_iter": 1_500, "n_blocks": 2}),
    "48 blocks": ((3_000, 480), {"tol": 1e-30, "max_iter": 6, "n_blocks": 48}),
}


def measure(place: str, name: str, **options: Any) -> list[str]:
    """A line of the table."""
    warnings.simplefilter("ignore")  # some of the fits stop at max_iter
    sizes, parameters = FITS[name]
    X, y = text_like(*sizes)
    model = xcdask.WestonWatkinsSVC(random_state=0, **parameters | options)
    spent, statuses = [], []

    def timed(function: Callable[..., Any], clock: Callable[[], float]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            began = clock()
            result = function(*args)
            spent.append(clock() - began)
            if function.__name__ == "_tick":
                statuses.append(result)
            return result

        return call

    watched = [(Progress, hook, time.thread_time) for hook in HOOKS]
    watched += [(Ticker, "_tick", time.thread_time), (Progress, "close", time.perf_counter)]
    with ExitStack() as stack, redirect_stderr(StringIO()):
        xcdask.WestonWatkinsSVC(verbose=False).fit(*text_like(300, 20))  # load the kernels
        for owner, method, clock in watched:
            stack.enter_context(patch.object(owner, method, timed(getattr(owner, method), clock)))
        began = time.perf_counter()
        model.set_params(verbose=place != "scheduler").fit(X, y)
        seconds = time.perf_counter() - began
    if place == "scheduler":
        report, began = Reporter(Client.current()), time.perf_counter()
        for status in statuses:
            report(status)
        spent.append(time.perf_counter() - began)
    figures = f"{model.n_iter_:,}", f"{seconds:.1f}", f"{1e3 * sum(spent):.0f}"
    return [place, name, *figures, f"{sum(spent) / seconds:.2%}"]


def _lines() -> Iterator[list[str]]:
    with dask.config.set(scheduler="threads"):
        yield from (measure("terminal", name) for name in FITS)
    with run_kernel() as kernel:
        for name in FITS:
            reply = kernel.execute_interactive(
                f"from benchmarks.monitoring import measure; line = measure('notebook', {name!r})",
                user_expressions={"line": "line"},
                output_hook=lambda message: None,
            )
            yield literal_eval(reply["content"]["user_expressions"]["line"]["data"]["text/plain"])
    cluster = LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster):
        yield measure("scheduler", "long passes")
        yield measure("scheduler", "tiny passes", max_iter=100)


if __name__ == "__main__":
    publish("watching", "monitoring", "display|fit|passes|seconds|monitoring, ms|share", _lines())
    publish_hardware("watching", "monitoring")
