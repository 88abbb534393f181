"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from .._internals.of_numba import keep_compiled
from .._utils import sizes

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
# A kernel's code depends on its callees' files too.
_FILES = [*sorted(_HERE.glob("*.py")), Path(sizes.__file__)]
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()[:12]

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},  # enough for SIMD; the other flags break NaN checks
    "_nrt": False,  # no allocation, hence no atomic reference counts around each call
    "no_cfunc_wrapper": True,
}


def inner(function: Function, **options: Any) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, numba.njit(**_OPTIONS, **options, no_cpython_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """The same, for one that is too small to repay passing its many arrays."""
    return inner(function, forceinline=True)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code for later processes."""
    compiled = numba.njit(**_OPTIONS)(function)
    keep_compiled(compiled, _SOURCES)
    return cast(Function, compiled)
