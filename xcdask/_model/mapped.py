"""Arrays in a file that is mapped into memory, so that a row reads only its own columns of it."""

import mmap
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any

import dask
import numpy as np


def mapped(groups: Iterable[Iterable[Any]]) -> list[list[Any]]:
    """The same groups of named tuples, such as panels. Their file has no name, and so goes with
    them, even if we are killed.
    """
    with tempfile.TemporaryFile(dir=dask.config.get("temporary-directory", None)) as file:
        written = [list(map(partial(_write, file), group)) for group in groups]
        file.write(b"\0")  # so that an empty last array lies inside the file
        file.flush()
        whole = mmap.mmap(file.fileno(), 0)  # writable, or numba would compile for another type
    return [[read(whole) for read in group] for group in written]


def _write(file: IO[bytes], fields: Any) -> Callable[[mmap.mmap], Any]:
    """Returns the way to find it in the mapped file."""
    places = {}
    for name, array in fields._asdict().items():
        if isinstance(array, np.ndarray):
            file.write(bytes(-file.tell() % mmap.PAGESIZE))
            places[name] = array.shape, array.dtype, file.tell()
            file.write(array.ravel().view("u1").data)
    rest = fields._replace(**dict.fromkeys(places))
    return lambda whole: rest._replace(
        **{name: np.ndarray(shape, dtype, whole, at) for name, (shape, dtype, at) in places.items()}
    )
