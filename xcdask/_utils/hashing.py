"""Random numbers that do not depend on how the rows are chunked."""

import hashlib
from collections.abc import Iterable
from functools import cache

import numpy as np
import scipy.sparse as sp

KEYS = 2**62  # keys are below this
_NO_GROUP = ("None", "nan", "<NA>", "NaT")


def row_hashes(row_numbers: np.ndarray, seed: int) -> np.ndarray:
    """A random number below 2³² for each row."""
    return (_mixed(row_numbers.astype("u8") + np.uint64(seed)) >> np.uint64(32)).astype("i8")


def row_keys(rows: sp.csr_array, seed: int) -> np.ndarray:
    """A random key for each row, which its copies share."""
    entries = _mixed(_mixed(rows.indices.astype("u8")) + rows.data.view("u4"))
    sums = np.diff(np.append(np.uint64(0), entries.cumsum())[rows.indptr])  # which wrap around
    return _keys(sums, seed)


def unit_keys(own_keys: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """A random key for each row's group; or, where that is empty, the row's own."""
    names = (str(int(g) if isinstance(g, float) and g.is_integer() else g) for g in groups.tolist())
    hashes = digests("" if name in _NO_GROUP else name for name in map(str.strip, names))
    return np.where(hashes > 0, _keys(hashes, seed), own_keys)


def digests(texts: Iterable[str]) -> np.ndarray:
    """A uint64 for each, which no release may change, as models store them. It is 0 for no text."""

    @cache
    def hashed(text: str) -> int:
        digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
        return int.from_bytes(digest) if text else 0

    return np.fromiter(map(hashed, texts), "u8")


def first_of_each(*columns: np.ndarray) -> np.ndarray:
    """For rows that are in order, whether each differs from the one before it."""
    differs = np.any([each[1:] != each[:-1] for each in columns], axis=0)
    return np.append(True, differs)[: len(columns[0])]


def _keys(hashes: np.ndarray, seed: int) -> np.ndarray:
    return (_mixed(hashes + np.uint64(seed)) >> np.uint64(2)).astype("i8")


def _mixed(numbers: np.ndarray) -> np.ndarray:
    for _ in range(3):
        numbers = (numbers ^ (numbers >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return numbers
