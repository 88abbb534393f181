"""The page of fits on a scheduler's dashboard, and the reports that clients send to it."""

import os
import socket
import time
import uuid
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urljoin

from tornado import web

from .._internals.of_distributed import add_page, report
from .card import card
from .html import render
from .status import Load, Point, Status, duration

MOST_FITS = 20
_SILENCE = 15  # seconds without a report, after which a fit's client may be stuck
_TIMEOUT = 2  # seconds


class Reporter:
    """Sends a fit's status to the scheduler, and adds to it the workers' load and the link."""

    def __init__(self, client: Any) -> None:
        self._client, self._fit = client, uuid.uuid4().hex
        self._process = f"process {os.getpid()} on {socket.gethostname()}"
        self._installed = False
        self._link: str | None = None

    def __call__(self, status: Status) -> None:
        client = self._client
        if not self._installed:
            client.run_on_scheduler(install)
            self._installed = True
            self._link = urljoin(client.dashboard_link, "xcdask")
        status.link = self._link
        about = {"fit": self._fit, "source": (client.id, self._process), "fields": vars(status)}
        status.load = Load(*report(client, "xcdask", _TIMEOUT, **about))


def install(dask_scheduler: Any) -> None:
    """Add the page to a scheduler, unless it is there."""
    board = Board(dask_scheduler)
    # The scheduler does not keep its `--dashboard-prefix`, so any will do. This application comes
    # last, and gets only the requests that no other wants.
    routes: Any = [
        (r"(?:/.*)?/xcdask", _Page, {"board": board}),
        (r"(?:/.*)?/xcdask/", web.RedirectHandler, {"url": "../xcdask"}),
    ]
    add_page(dask_scheduler, "xcdask", web.Application(routes), board.receive)


class _Report(NamedTuple):
    status: Status
    heard: float
    client_id: str
    process: str


class Board:
    """The last report of each recent fit."""

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._fits: dict[str, _Report] = {}

    def receive(self, fit: str, source: tuple[str, str], fields: dict[str, Any]) -> tuple[Any, ...]:
        """Keep a report, and answer with the load."""
        curve, load = [Point(*point) for point in fields["curve"]], self._load()
        status = replace(Status(**fields), curve=curve, load=load)
        self._fits[fit] = _Report(status, time.monotonic(), *source)
        if len(self._fits) > MOST_FITS:
            ranks = {n: (self._as_known(r).running, r.heard) for n, r in self._fits.items()}
            del self._fits[min(ranks, key=ranks.__getitem__)]
        return tuple(load)

    def cards(self) -> str:
        """Those that are running first, and then the newest."""
        known = {fit: self._as_known(self._fits[fit]) for fit in reversed(self._fits)}
        fits = sorted(known, key=lambda fit: not known[fit].running)
        cards = {fit: card(known[fit], self._fits[fit].process) for fit in fits}
        return render("cards.html", cards=cards)

    def _as_known(self, last: _Report) -> Status:
        status, silence = last.status, time.monotonic() - last.heard
        if status.running and last.client_id not in self._scheduler.clients:
            return replace(status, running=False, stage="died: the scheduler has lost its client")
        if status.running and silence > _SILENCE:
            stage = f"no word from its client for {duration(silence)}"
            return replace(status, running=False, stage=stage)
        return status

    def _load(self) -> Load:
        workers = self._scheduler.workers.values()
        # Workers that share a process each report the whole of it.
        processes = {(each.host, each.pid): each.metrics for each in workers}.values()
        return Load(
            sum(metrics.get("cpu", 0) for metrics in processes) / 100,
            sum(each.nthreads for each in workers),
            max((metrics.get("memory", 0) for metrics in processes), default=0),
            len(workers),
        )


class _Page(web.RequestHandler):
    def initialize(self, board: Board) -> None:
        self._board = board

    def get(self) -> None:
        cards = self._board.cards()
        self.write(cards if "cards" in self.request.arguments else render("page.html", cards=cards))
