"""The live display of a notebook. It is plain HTML, so it needs no widgets or extension."""

import sys
from dataclasses import replace
from typing import Any

import psutil

from .card import card
from .html import render
from .status import Load, Status


def in_kernel() -> bool:
    """Whether a Jupyter kernel runs this process."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Output:
    """One output of the running cell, replaced at each call."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._process = psutil.Process()
        self._process.cpu_percent()  # each call measures from the one before

    def __call__(self, status: Status) -> None:
        from IPython.display import display

        if status.load is None and status.local_threads:
            busy, resident = self._process.cpu_percent() / 100, self._process.memory_info().rss
            status = replace(status, load=Load(busy, status.local_threads, resident, None))
        views = {"text/html": card(status), "text/plain": f"{status.title}: {status.summary}"}
        if self._handle is None:
            if link := status.link:  # an output of its own: one that is replaced misses clicks
                display({"text/html": render("link.html", link=link), "text/plain": link}, raw=True)
            self._handle = display(views, raw=True, display_id=True)
        else:
            self._handle.update(views, raw=True)
