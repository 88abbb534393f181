"""CPython's hooks for the exit and for a fork."""

import concurrent.futures.thread  # noqa: F401  (its hook must be registered before ours)
import sys
import threading
from collections.abc import Callable
from functools import cached_property

_LOCKS = type(threading.Lock()), type(threading.RLock())


def before_pools_end(function: Callable[[], None]) -> None:
    """Call this at exit, while pools of threads still work. `atexit` would be too late."""
    threading._register_atexit(function)  # type: ignore[attr-defined]


def unlock(*packages: str) -> None:
    """In a forked child, free these packages' global locks, whose holders did not come along.

    Up to Python 3.11, each `cached_property` has one, for all the instances of its class.
    """
    modules = [each for name, each in [*sys.modules.items()] if name.partition(".")[0] in packages]
    values = [value for module in modules for value in getattr(module, "__dict__", {}).values()]
    members = (
        each for kind in values if issubclass(type(kind), type) for each in vars(kind).values()
    )
    values += [
        vars(each).get("lock") for each in members if issubclass(type(each), cached_property)
    ]
    for value in values:
        if type(value) in _LOCKS:
            value._at_fork_reinit()
