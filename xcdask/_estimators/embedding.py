"""Encode each distinct text of a table once, in Dask tasks, and keep the vectors in work files."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from tqdm import tqdm

from .._display.notebook import in_kernel
from .._io.folders import Folder
from .._io.lazy import chunk_refs, lazy_array, unique
from .._io.tables import cells
from .._io.tables.encoder import Encoder
from .._io.temporary import rows_folder
from .._runtime.reductions import each_chunk
from .._utils.hashing import digests
from .._utils.memory import limit_for, release_memory
from .._utils.messages import Argument, Message

_TASK_TEXTS = 512
_COPIES, _TASK_BYTES = 2.5, 100 * 10**6  # of an encoder's files, as it starts; and for a batch
_TEXT_BYTES = 50  # to find the distinct ones


@dataclass(frozen=True)
class KeptVectors:
    """It stands in for `Encoder.encode`, for the texts that it was made of."""

    folder: Folder
    width: int

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        self.folder.check_visible()
        keys, files, lines = (self._mapped(name) for name in ("keys", "files", "lines"))
        at = np.searchsorted(keys[:-1], wanted := digests(texts))
        if (keys[at] != wanted).any():
            raise ValueError("The texts must be read more than once, but they changed: store them")
        vectors, order = np.empty((len(texts), self.width), "f4"), np.argsort(files[at])
        numbers, starts = np.unique(files[at][order], return_index=True)
        for number, rows in zip(numbers, np.split(order, starts[1:]), strict=False):
            vectors[rows] = self._mapped(number)[lines[at[rows]]]
        return vectors

    def _mapped(self, name: Any) -> np.ndarray:
        return np.load(Path(self.folder.path, f"{name}.npy"), "r")


def kept_vectors(
    encoder: Encoder, table: da.Array, memory_limit: int | str, verbose: bool | str
) -> KeptVectors:
    """Those of the first column of some cells."""
    limit, floor = limit_for(memory_limit), _COPIES * encoder.n_bytes + _TASK_BYTES
    found = each_chunk("find-texts", _distinct, [table])
    floor += _TEXT_BYTES * sum(len(keys) for keys, _ in found)
    if floor > limit:
        cause = f" is {limit / 1e6:,.0f} MB, but the encoder needs {floor / 1e6:,.0f} MB"
        raise ValueError(Message(Argument("memory_limit"), cause))
    keys, firsts = np.unique(np.concatenate([keys for keys, _ in found]), return_index=True)
    bounds, order = np.cumsum([0, *(len(rows) for _, rows in found)]), np.argsort(firsts)
    owned = np.split(firsts[order], np.searchsorted(firsts[order], bounds[1:-1]))
    jobs = [
        (chunk, rows[own[at : at + _TASK_TEXTS] - start])
        for chunk, (_, rows), own, start in zip(
            chunk_refs(table), found, owned, bounds, strict=False
        )
        for at in range(0, len(own), _TASK_TEXTS)
    ]
    sizes, (files, lines) = [len(rows) for _, rows in jobs], np.empty((2, len(keys)), "i4")
    files[order] = np.repeat(np.arange(len(jobs)), sizes)
    lines[order] = np.arange(len(keys)) - np.repeat(np.cumsum([0, *sizes[:-1]]), sizes)
    with rows_folder() as folder, _progress(folder, len(keys), len(jobs), verbose):
        encode = partial(_encode, replace(encoder), folder)  # a copy, which ends with the tasks
        calls = [(encode, number, *job) for number, job in enumerate(jobs)]
        tasks = lazy_array(unique("encode"), calls, sizes, np.empty(0), [table])
        each_chunk("encoded", bool, [tasks], 1 + int(limit - floor) // _TASK_BYTES)
        for name, array in {"keys": keys, "files": files, "lines": lines}.items():
            np.save(Path(folder.path, name), array)
    del encode, calls, tasks
    release_memory()
    return KeptVectors(folder, encoder.width)


def _texts(table: np.ndarray) -> list[str]:
    return cells.texts((table[:, 0] if table.ndim > 1 else table).tolist(), None)


def _distinct(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their hashes, and a row of each."""
    return np.unique(digests(_texts(table)), return_index=True)


def _encode(
    encoder: Encoder, folder: Folder, number: int, table: np.ndarray, rows: np.ndarray
) -> None:
    folder.check_visible()
    vectors = encoder.encode(_texts(table[rows]))
    with (folder / f"{number}.npy").drafted() as file:
        np.save(file, vectors)


@contextmanager
def _progress(folder: Folder, n_texts: int, n_files: int, verbose: bool | str) -> Iterator[None]:
    """By the files that have appeared, which works on any scheduler."""
    hidden = None if verbose == "auto" and not in_kernel() else not verbose  # None: but a terminal
    over = threading.Event()
    bar = tqdm(desc="encoding", total=n_texts, unit=" texts", disable=hidden, leave=False, delay=1)

    def follow() -> None:
        while not (bar.disable or over.wait(0.5)):
            n_done = sum(name.endswith(".npy") for name in folder.entries())
            bar.update(min(n_texts * n_done // n_files, n_texts) - bar.n)

    (thread := threading.Thread(target=follow, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        bar.close()
