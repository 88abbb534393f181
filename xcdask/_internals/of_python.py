"""The moment at exit when pools of threads still work, which is before `atexit` hooks run."""

import concurrent.futures.thread  # noqa: F401  (its hook must be registered before ours)
import threading
from collections.abc import Callable


def before_pools_end(function: Callable[[], None]) -> None:
    """Call this then."""
    threading._register_atexit(function)  # type: ignore[attr-defined]
