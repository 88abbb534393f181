"""Generated sets of any size, in which class sizes and words follow Zipf's law."""

from pathlib import Path
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

import xcdask

CHUNK_WORDS, TOPIC_WORDS = 480_000, 400


class Recipe(NamedTuple):
    """A kind of set. A tenth of a row's words come from its class's own vocabulary."""

    n_classes: int = 200
    n_columns: int = 20_000
    row_words: int = 120
    skew: float = 1.0  # the exponent of the class sizes

    @property
    def chunk_rows(self) -> int:
        """Rows are made a chunk at a time."""
        return CHUNK_WORDS // self.row_words

    def labels(self, number: int) -> np.ndarray:
        """A chunk's labels. The first rows go through the classes in turn, so that all occur."""
        shares = np.arange(1, self.n_classes + 1) ** -self.skew
        rng, rows = np.random.default_rng([0, number]), np.arange(self.chunk_rows)
        drawn = rng.choice(self.n_classes, len(rows), p=shares / shares.sum())
        rows += number * len(rows)
        return np.where(rows < self.n_classes, rows, drawn)

    def rows(self, number: int) -> sp.csr_array:
        """A chunk's rows, of length 1."""
        rng, shape = np.random.default_rng([1, number]), (self.chunk_rows, self.row_words)
        words = (self.n_columns ** rng.random(shape)).astype("i8")
        ranks = (TOPIC_WORDS ** rng.random((shape[0], shape[1] // 10))).astype("i8")
        places = self.labels(number)[:, None] * TOPIC_WORDS + ranks
        words[:, : ranks.shape[1]] = places * 2_654_435_761 % self.n_columns
        entries = np.repeat(np.arange(shape[0]), shape[1]), words.ravel()
        rarity = np.log1p(words.ravel()).astype("f4")
        return normalize(sp.csr_array((rarity, entries), (shape[0], self.n_columns)))

    def write(self, folder: Path, n_rows: int) -> None:
        """Make train.zarr, and test.zarr from the chunk after it."""
        n_chunks, shape = -(-n_rows // self.chunk_rows), (self.chunk_rows, self.n_columns)
        for name, chunks in (("train", range(n_chunks)), ("test", [n_chunks])):
            X = [da.from_delayed(dask.delayed(self.rows)(n), shape, "f4") for n in chunks]
            y = [da.from_delayed(dask.delayed(self.labels)(n), shape[:1], "i8") for n in chunks]
            xcdask.to_zarr(da.concatenate(X), da.concatenate(y), folder / f"{name}.zarr")
