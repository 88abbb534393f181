"""The scheduler's page, on real schedulers and in a real browser."""

import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import pytest
from distributed import Client, LocalCluster
from playwright.sync_api import expect, sync_playwright

import xcdask
from tests.conftest import Cluster
from tests.problems import text_like
from xcdask._display import scheduler
from xcdask._display.status import Status

X, y = text_like(300, 20)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class Preloaded(Cluster):
    def _start(self, role, *options):
        preload = ["--preload", "xcdask.dashboard"] * (role == "scheduler")
        return super()._start(role, *options, *preload)


def read(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read().decode()


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    options["scheduler_kwargs"] = {"http_prefix": "/behind/proxy", "dashboard": False}
    options |= {"protocol": "tcp", "n_workers": 1, "threads_per_worker": 2}
    with LocalCluster(**options) as local, Client(local) as own:
        yield own


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_gap_falls_in_a_browser(tmp_path):
    seen = threading.Event()

    def hold(record):
        if record["pass"] == 3:
            seen.wait(120)

    with Preloaded(tmp_path) as cluster, sync_playwright() as play, ThreadPoolExecutor(1) as pool:
        cluster.add_worker()
        browser = play.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        expect.set_options(timeout=120_000)
        root = cluster.client.dashboard_link.removesuffix("status")
        page.goto(f"{root}xcdask")
        expect(page.locator("main")).to_contain_text("No fit has run")

        def fact(name):
            return page.locator(f"dt:text-is('{name}') + dd")

        model = xcdask.WestonWatkinsSVC(n_blocks=4, random_state=0, callbacks=[hold])
        fit = pool.submit(model.fit, X, y)
        try:
            page.wait_for_function(  # three passes, of which the first is drawn twice
                "document.querySelector('polyline')?.points.length === 4", timeout=120_000
            )
            early = float(fact("gap").inner_text().split()[1])
            expect(page.locator("rect")).to_have_count(4)
            expect(fact("threads")).to_have_text("1 on 1 worker")
        finally:
            seen.set()
        fit.result()
        expect(page.locator("section")).to_contain_text("converged")
        late = fact("gap").inner_text().split()[0]
        assert late == f"{model.duality_gap_:.3g}" and float(late) < early / 2
        heights = page.evaluate("[...document.querySelector('polyline').points].map(p => p.y)")
        assert heights[0] < heights[3] < heights[-1]
        assert all(url.startswith(root) for url in requests)
        browser.close()


def test_a_fit_adds_the_page_and_links_to_it(client, monkeypatch):
    shown = []
    monkeypatch.setattr("xcdask._display.terminal.Bar.__call__", lambda _, s: shown.append(s))
    xcdask.OneVsRestSVC(verbose=True).fit(X, y)
    link, load = shown[-1].link, shown[-1].load
    assert re.search("OneVsRestSVC.*converged", read(link))
    assert "OneVsRestSVC" in read(link.replace("/xcdask", "/behind/proxy/xcdask?cards"))
    assert (load.threads, load.n_workers) == (2, 1) and load.most_bytes > 1e7


def test_the_page_is_bounded_and_escaped_and_notices_silence(client, monkeypatch):
    status = Status("<b>long & slow</b>", 0.05, "scanning", True, 1.0, 1, [], "", [], [])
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
    client.cluster.scheduler.handlers["xcdask_report"] = lambda **_: 1 / 0
    assert xcdask.OneVsRestSVC().fit(X, y).duality_gap_ <= 0.05
    assert "A display of the fit failed: ZeroDivisionError" in caplog.text
