"""Which writers are at work in a folder, on any file system: object stores have no locks.

A writer puts down a claim, a small file that it keeps changing, and then looks for others. Of two
that start together, at least one sees the other. A claim is void if its process is known to have
died, or else once it has stopped changing.
"""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from .._utils import interrupts
from .._utils.processes import TOKEN, maker_has_died
from .folders import Folder
from .retries import retried

CLAIM = re.compile(f"claim-({TOKEN})")
_BEAT, _SILENCE = 2.0, 30.0  # seconds: between two changes, and without one before a claim is void


class Claim:
    """That of the writer with this token."""

    def __init__(self, folder: Folder, token: str) -> None:
        self._folder, self._name = folder, f"claim-{token}"

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Put the claim down, keep it changing, and take it away at the end."""
        over = threading.Event()
        beats = threading.Thread(target=self._beat, args=[over], name="xcdask-claim", daemon=True)
        beats.start()
        try:
            self._folder.write(self._name, [b"0"])
            yield
        finally:
            over.set()
            beats.join()
            with suppress(OSError):  # it will be void soon enough
                self._folder.delete([self._name])

    def stands(self) -> bool:
        """False once another writer has taken it for void."""
        return self._folder.exists(self._name)

    def others(self) -> list[str]:
        """The tokens of the other claims."""
        names = set(self._folder.entries()) - {self._name}
        return sorted(found[1] for name in names if (found := CLAIM.fullmatch(name)))

    def is_void(self, token: str) -> bool:
        """Whether another claim's writer is gone for good, having left it behind.

        Unless its process has died on this machine, the claim has to be watched.
        """
        first, deadline = self._read(token), time.monotonic() + _SILENCE
        while first is not None and not maker_has_died(token) and time.monotonic() < deadline:
            time.sleep(_BEAT / 4)
            interrupts.check()
            if self._read(token) != first:
                return False
        return first is not None

    def remove(self, token: str) -> None:
        """Take another claim away."""
        self._folder.delete([f"claim-{token}"])

    def _read(self, token: str) -> bytes | None:
        try:
            return retried(self._folder.fs.cat_file)(f"{self._folder.path}/claim-{token}")
        except FileNotFoundError:
            return None

    def _beat(self, over: threading.Event) -> None:
        for number in count(1):
            if over.wait(_BEAT):
                return
            with suppress(OSError):
                if self.stands():
                    self._folder.write(self._name, [b"%d" % number])
