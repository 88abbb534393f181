"""The texts that people have coded, always alike, kept as hashes."""

from typing import Any, NamedTuple

import numpy as np

from .._io.tables import cells
from .._io.tables.given import by_column
from .._io.tables.heading import spelling
from .._utils.hashing import digests, first_of_each

FORGOTTEN = -1


class Remembered(NamedTuple):
    """A class for each of some texts."""

    keys: np.ndarray  # int64, ascending
    classes: np.ndarray  # their places; or, while they are counted, any numbers that stand for them

    @classmethod
    def agreed(cls, *parts: tuple[np.ndarray, np.ndarray]) -> "Remembered":
        """Each text once, as FORGOTTEN if it has several classes."""
        keys, classes = map(np.concatenate, zip(*parts, strict=True))
        keys, classes = keys[order := np.argsort(keys, kind="stable")], classes[order]
        if not len(firsts := np.flatnonzero(first_of_each(keys))):
            return cls(keys, classes)
        least, most = (each.reduceat(classes, firsts) for each in (np.minimum, np.maximum))
        return cls(keys[firsts], np.where(least == most, least, FORGOTTEN))

    def recall(self, keys: np.ndarray) -> np.ndarray:
        """The class of each text, or FORGOTTEN."""
        if not len(self.keys):
            return np.full(len(keys), FORGOTTEN)
        at = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[at] == keys, self.classes[at], FORGOTTEN)

    def first(self, classes: np.ndarray, keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each row's label, or its ranked labels, with a remembered one put first."""
        recalled = self.recall(keys)
        ranked = labels if labels.ndim > 1 else labels[:, None]
        (ranked,) = promoted(classes[recalled], recalled != FORGOTTEN, ranked)
        return ranked.reshape(labels.shape)


def text_keys(table: np.ndarray, n_texts: int) -> np.ndarray:
    """A hash of each row's texts, apart from case and spacing. It is 0 if they are empty."""
    columns = (map(spelling, cells.texts(each, None)) for each in by_column(table)[:n_texts])
    return digests("\t".join(row).rstrip() for row in zip(*columns, strict=True)).view("i8")


def promoted(firsts: np.ndarray, rows: np.ndarray, ranked: np.ndarray, *beside: Any) -> list[Any]:
    """Where `rows` is true, move this label to the front, and the values beside the rest along."""
    ranks, is_it = np.arange(ranked.shape[1]), ranked == firsts[:, None]
    was_at = np.where(is_it.any(axis=1), is_it.argmax(axis=1), ranks[-1])
    order = ranks - (rows[:, None] & (ranks <= was_at[:, None]))
    moved = [np.take_along_axis(each, order, 1) for each in (ranked, *beside)]
    moved[0][rows, 0] = firsts[rows]
    return moved
