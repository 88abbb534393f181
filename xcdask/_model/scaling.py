"""A table's raw rows as rows of length 1, in which no column of the table swamps the rest.

Each part of a text (its words, its character n-grams) is weighted by sublinear TF-IDF and scaled to
length 1. A column of numbers or vectors is centred, and scaled so that its mean squared length is
its share: 1/16 for each number in a cell, up to 1, and no more than 1 for all such columns
together. A cell that is over three times the usual length is cut down to that. Then the row is
scaled to length 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._io.csr import csr_view
from .._io.tables.given import by_column
from .._io.tables.layout import Layout
from .._utils.tally import Tally
from .idf import IdfTable

_NUMBER_SHARE = 1 / 16
_LONGEST = 3
_ROUNDING = 1e-12  # a variance that is so small a part of the mean square is none


class Totals(NamedTuple):
    """What is counted of some chunks of raw rows."""

    heights: list[int]
    uses: Tally  # of each column of the texts
    sums: np.ndarray  # (2, the other columns): of the values, and of their squares

    @classmethod
    def of(cls, layout: Layout, rows: sp.csr_array) -> "Totals":
        """Those of one chunk."""
        is_text = rows.indices < layout.text_width
        columns, values = rows.indices[~is_text] - layout.text_width, rows.data[~is_text]
        width, values = layout.width - layout.text_width, values.astype("f8")
        sums = [np.bincount(columns, each, width) for each in (values, values**2)]
        return cls([rows.shape[0]], Tally.of_columns(rows.indices[is_text]), np.array(sums, "f8"))

    def plus(self, other: "Totals") -> "Totals":
        """Those of these chunks, and then of the other's."""
        uses = self.uses.plus(other.uses)
        return Totals(self.heights + other.heights, uses, self.sums + other.sums)


class Scaling(NamedTuple):
    """What a fit learns of the raw rows."""

    idf: IdfTable
    centres: np.ndarray  # float64, for each column after the texts'
    factors: np.ndarray  # likewise

    @classmethod
    def of(cls, layout: Layout, totals: Totals) -> "Scaling":
        """From the totals of all the training rows."""
        n_rows, uses = sum(totals.heights), totals.uses
        rarity = 1 + np.log((n_rows + 1) / (uses.sums[0] + 1))
        centres, factors = np.zeros((2, totals.sums.shape[1]))
        for columns, share in _number_columns(layout):
            sums, squares = totals.sums[:, columns]
            n_filled = max(n_rows - sums[-1], 1)
            means, mean_square = sums[:-1] / n_filled, squares[:-1].sum() / n_filled
            variance = mean_square - means @ means
            factor = np.sqrt(share / variance) if variance > _ROUNDING * mean_square else 0
            centres[columns][:-1], factors[columns] = means, factor
            factors[columns][-1] = np.sqrt(min(share, _NUMBER_SHARE))
        return cls(IdfTable(uses.keys, rarity, float(1 + np.log(n_rows + 1))), centres, factors)

    def apply(self, layout: Layout, rows: sp.csr_array) -> sp.csr_array:
        """The scaled rows. Terms that training never saw take their part of a row's length."""
        texts = rows[:, : layout.text_width] if layout.numbers else rows
        values = (1 + np.log(texts.data)) * self.idf.look_up(texts.indices)
        parts = _row_numbers(texts) * 2 * len(layout.texts) + texts.indices // layout.n_buckets
        scaled = csr_view(_unit(values, parts), texts.indices, texts.indptr, layout.text_width)
        if layout.numbers:
            numbers = self._numbers(layout, rows[:, layout.text_width :].toarray())
            scaled = sp.hstack([scaled, sp.csr_array(numbers)], format="csr")
        values = _unit(scaled.data, _row_numbers(scaled)).astype("f4")
        return csr_view(values, scaled.indices, scaled.indptr, layout.width)

    def _numbers(self, layout: Layout, raw: np.ndarray) -> np.ndarray:
        scaled = (raw - self.centres) * self.factors
        for columns, share in _number_columns(layout):
            values, is_filled = scaled[:, columns][:, :-1], 1 - raw[:, columns][:, -1:]
            excess = np.linalg.norm(values, axis=1, keepdims=True) / (_LONGEST * np.sqrt(share))
            values *= is_filled / np.maximum(excess, 1)
        return scaled


def row_batches(layout: Layout, scaling: Scaling, cells: np.ndarray) -> Iterator[sp.csr_array]:
    """The rows of some cells, a few megabytes at a time."""
    return (scaling.apply(layout, rows) for rows in layout.batches(by_column(cells)))


def scaled_rows(layout: Layout, scaling: Scaling, cells: np.ndarray) -> sp.csr_array:
    """The same, as one matrix."""
    return stacked([*row_batches(layout, scaling, cells)])


def stacked(batches: list[sp.csr_array]) -> sp.csr_array:
    """One under another. A single batch is not copied."""
    return batches[0] if len(batches) == 1 else sp.vstack(batches, format="csr")


def _number_columns(layout: Layout) -> list[tuple[slice, float]]:
    """Where each is, after the texts, and its share of the squared length."""
    widths = [column.width for column in layout.numbers]
    shares = [min(width * _NUMBER_SHARE, 1) for width in widths]
    stops = np.cumsum([width + 1 for width in widths])
    return [
        (slice(stop - width - 1, stop), share / max(sum(shares), 1))
        for stop, width, share in zip(stops, widths, shares, strict=True)
    ]


def _row_numbers(rows: sp.csr_array) -> np.ndarray:
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))


def _unit(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group of values at length 1."""
    return values / np.sqrt(np.bincount(groups, values**2))[groups]
