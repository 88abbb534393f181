"""Panels in a file that is mapped into memory, so that a row reads only its own columns of it."""

import mmap
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO

import dask
import numpy as np

from .._kernels.panels import Panel


def mapped_panels(blocks: Iterable[Iterable[Panel]]) -> list[list[Panel]]:
    """The same panels. Their file has no name, and so goes with them, even if we are killed."""
    with tempfile.TemporaryFile(dir=dask.config.get("temporary-directory", None)) as file:
        written = [list(map(partial(_write, file), block)) for block in blocks]
        file.write(b"\0")  # so that an empty last array lies inside the file
        file.flush()
        whole = mmap.mmap(file.fileno(), 0)  # writable, or numba would compile for another type
    return [[read(whole) for read in block] for block in written]


def _write(file: IO[bytes], panel: Panel) -> Callable[[mmap.mmap], Panel]:
    """Returns the way to find it in the mapped file."""
    classes, places = panel[:2], []
    for array in panel[2:]:
        file.write(bytes(-file.tell() % mmap.PAGESIZE))
        places.append((array.shape, array.dtype, file.tell()))
        file.write(array.ravel().view("u1").data)
    return lambda whole: Panel(
        *classes, *(np.ndarray(*place[:2], whole, place[2]) for place in places)
    )
