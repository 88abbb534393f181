"""The thread that refreshes the displays, so that a fit never waits for one or fails with it."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable

from .status import Status

INTERVAL = 0.5  # seconds
_PATIENCE = 3  # seconds that the end of a fit waits for its last state to be shown

Display = Callable[[Status], None]


class Ticker:
    """Gives each display the status at intervals, once its delay in seconds is over.

    A fit that was resumed is shown at once, since its user may expect a new one.
    """

    def __init__(self, status: Callable[[], Status], delays: dict[Display, float]) -> None:
        self._status, self._delays = status, delays
        self._began, self._over = time.monotonic(), threading.Event()
        self._failed: set[Display] = set()
        # Jupyter's kernel tells from the context which cell an output belongs to.
        run = contextvars.copy_context().run
        self._thread = threading.Thread(target=run, args=[self._run], name="xcdask", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Show the status one last time."""
        self._over.set()
        self._thread.join(_PATIENCE)

    def _run(self) -> None:
        while self._tick().running:
            self._over.wait(INTERVAL)

    def _tick(self) -> Status:
        status = self._status()
        for display, delay in self._delays.items():
            try:
                if time.monotonic() - self._began >= delay or status.resumed_after:
                    display(status)
            except Exception as error:
                if display not in self._failed:  # it is tried again, in case the fault passes
                    self._failed.add(display)
                    logging.getLogger("xcdask").warning("A display of the fit failed: %r", error)
        return status
