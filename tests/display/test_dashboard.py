"""The scheduler's page, on real schedulers and in a real browser."""

import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote
from urllib.request import ProxyHandler, build_opener

import pytest
from distributed import Client, LocalCluster
from playwright.sync_api import expect, sync_playwright

import xcdask
from tests.conftest import Cluster
from tests.problems import text_like
from xcdask._display import scheduler
from xcdask._display.status import Status

pytestmark = pytest.mark.slow

X, y = text_like(300, 20)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


PREFIX = "/user/someone/proxy/8787/"
HELD_FIT = """
import sys, time, distributed, xcdask
from tests.problems import text_like
with distributed.Client(scheduler_file=sys.argv[1]):
    hold = lambda record: print(flush=True) or time.sleep(300)
    xcdask.WestonWatkinsSVC(C=30, callbacks=[hold]).fit(*text_like(300, 20))
"""


def read(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read().decode()


def colour(card):
    return card.evaluate("card => getComputedStyle(card).borderLeftColor")


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    options["scheduler_kwargs"] = {"http_prefix": "/behind/proxy", "dashboard": False}
    options |= {"protocol": "tcp", "n_workers": 1, "threads_per_worker": 2}
    with LocalCluster(**options) as local, Client(local) as own:
        yield own


@contextmanager
def proxy_of(root):
    """As JupyterHub's: it strips its prefix, and knows nothing outside it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = read(root + self.path.removeprefix(PREFIX)) if "xcdask" in self.path else ""
            self.send_response(200 if self.path.startswith(PREFIX) else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    """A scheduler with Dask's whole dashboard, its log, and a browser."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    folder, options = tmp_path_factory.mktemp("preloaded"), ["--preload", "xcdask.dashboard"]
    with (
        open(folder / "log", "w") as log,
        Cluster(folder, options, log) as cluster,
        sync_playwright() as play,
        play.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET) as browser,
    ):
        expect.set_options(timeout=120_000)
        yield cluster, folder / "log", browser


def test_the_log_and_the_dashboard_lead_to_the_page(preloaded):
    cluster, log, browser = preloaded
    page, address = browser.new_page(), cluster.client.dashboard_link.replace("status", "xcdask")
    assert address in log.read_text()
    page.goto(cluster.client.dashboard_link)
    link = page.locator("a[href$='xcdask']")
    assert link.evaluate("link => link.href") == address
    page.goto(f"{address}/")
    expect(page.locator("h1")).to_have_text("xcdask fits")


def test_two_clients_and_a_worker_that_comes_late_behind_a_proxy(preloaded):
    cluster, _, browser = preloaded
    page, requests, seen = browser.new_page(), [], threading.Event()
    page.on("request", lambda request: requests.append(request.url))
    hold = lambda record: seen.wait(300) and None  # noqa: E731
    model = xcdask.WestonWatkinsSVC(n_blocks=4, random_state=0, callbacks=[hold])
    command = [sys.executable, "-c", HELD_FIT, cluster.file]

    ours, theirs = (page.locator("section", has_text=re.compile(rf"C = {C}\b")) for C in (1, 30))

    def fact(name):
        return ours.locator(f"dt:text-is('{name}') + dd")

    with (
        proxy_of(cluster.client.dashboard_link.removesuffix("status")) as root,
        ThreadPoolExecutor(1) as pool,
    ):
        page.goto(f"{root}xcdask")
        expect(page.locator("main")).to_contain_text("No fit has run")
        fit = pool.submit(model.fit, X, y)
        try:
            expect(ours).to_contain_text("waiting for workers")
            worker = cluster.add_worker()
            expect(fact("pass")).to_have_text("1")
            expect(fact("threads")).to_have_text("1 on 1 worker")
            assert unquote(ours.locator("img").last.get_attribute("src")).count("<rect") == 8
            cwd = Path(__file__).parents[2]
            cluster.processes.append(other := subprocess.Popen(command, cwd=cwd))
            expect(theirs).to_contain_text("WestonWatkinsSVC")
            assert theirs.bounding_box()["y"] < ours.bounding_box()["y"]
            fact("classes").select_text()
            other.kill()
            expect(theirs).to_contain_text("died")
            expect(ours).not_to_contain_text("died")
            assert ours.bounding_box()["y"] < theirs.bounding_box()["y"]
            colours = {colour(ours), colour(theirs)}
            assert (
                page.evaluate("getSelection().toString()").strip() == fact("classes").inner_text()
            )
            worker.kill()
            expect(ours).to_contain_text("waiting for workers")
        finally:
            cluster.add_worker()
            seen.set()
        fit.result()
        expect(ours).to_contain_text("converged")
        assert fact("gap").inner_text().split()[0] == f"{model.duality_gap_:.3g}"
        assert len({*colours, colour(ours)}) == 3
        assert re.search(r"\d\d:\d\d:\d\d", fact("as of").inner_text())
        page.set_viewport_size({"width": 320, "height": 700})
        chart = ours.locator("img").bounding_box()
        assert 200 < chart["width"] < 320 - chart["x"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        assert all(url.startswith((root, "data:")) for url in requests)
        page.close()


def test_a_fit_adds_the_page_and_links_to_it(client, monkeypatch):
    shown = []
    monkeypatch.setattr("xcdask._display.terminal.Bar.__call__", lambda _, s: shown.append(s))
    xcdask.OneVsRestSVC(verbose=True).fit(X, y)
    link, load = shown[-1].link, shown[-1].load
    assert re.search("OneVsRestSVC.*converged", read(link))
    assert "OneVsRestSVC" in read(link.replace("/xcdask", "/behind/proxy/xcdask?cards"))
    assert (load.threads, load.n_workers) == (2, 1) and load.most_bytes > 1e7


def test_the_page_is_bounded_and_escaped_and_notices_silence(client, monkeypatch):
    status = Status("<b>long & slow</b>", 0.05, "scanning", True, 1.0, 1, [], "", [])
    report = scheduler.Reporter(client)
    for number in range(2 * scheduler.MOST_FITS):
        report(status)
        scheduler.Reporter(client)(replace(status, title=f"fit {number}", running=False))
    titles = re.findall("<b>(.*?)</b>", read(status.link))
    assert titles[:3] == ["&lt;b&gt;long &amp; slow&lt;/b&gt;", "fit 39", "fit 38"]
    assert len(titles) == scheduler.MOST_FITS
    assert "no word" not in read(status.link)
    monkeypatch.setattr(scheduler, "_SILENCE", 0)
    assert read(status.link).count("no word from its client") == 1


def test_a_fit_goes_on_if_the_scheduler_refuses_reports(client, caplog):
    client.cluster.scheduler.handlers["xcdask"] = lambda **_: 1 / 0
    assert xcdask.OneVsRestSVC().fit(X, y).duality_gap_ <= 0.05
    assert "A display of the fit failed: ZeroDivisionError" in caplog.text
