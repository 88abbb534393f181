"""Try again after an I/O error that may pass, such as a dropped connection."""

import errno
import time
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from .._utils import interrupts

P = ParamSpec("P")
T = TypeVar("T")

_WAITS = (0.1, 0.5, 2.0)  # seconds
# A damaged store's error is a ValueError too.
_LASTING = (FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError, ValueError)
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}


def retried(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that is safe to repeat."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        for wait in _WAITS:
            try:
                return function(*args, **kwargs)
            except OSError as error:
                lasts = isinstance(error, _LASTING) or error.errno in _NO_ROOM
                if lasts or getattr(error, "was_retried", False):
                    raise
            time.sleep(wait)
            interrupts.check()
        try:
            return function(*args, **kwargs)
        except OSError as error:
            vars(error)["was_retried"] = True  # so that callers that retry too do not multiply it
            raise

    return call
