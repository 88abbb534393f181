"""The thread on which fsspec runs the clients of object stores."""

import threading

import fsspec.asyn


def in_io_thread() -> bool:
    """Whether this is it."""
    return threading.current_thread() in fsspec.asyn.iothread
