"""A table's raw rows as rows of length 1, in which no column of the table swamps the rest.

Each part of a text (its words, its character n-grams) is weighted by sublinear TF-IDF and scaled to
length 1. A column of numbers or vectors is centred, and scaled so that its mean squared length is
its share: 1/16 for each number in a cell, up to 1, and no more than 1 for all such columns
together. Outliers have no part in that mean or centre, and a cell that is over three times the
usual length is cut down to that. Then the row is scaled to length 1.

An encoder's vector is treated likewise, and then keeps only its principal components. A fit's time
grows with those, and its accuracy hardly does.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._io.tables.layout import Layout
from .._kernels.arrays import csr_view
from .._utils.tally import Tally, check_room
from .idf import IdfTable

_NUMBER_SHARE = 1 / 16
_LONGEST = 3
_COMPONENTS = 96
_USUAL, _OUTLIER = 0.9, 8  # it is so many times as far from the median as this share of the cells
_ROUNDING = 1e-12  # a variance that is so small a part of the mean square is none
_NONE = np.empty((0, 0))


class Totals(NamedTuple):
    """What is counted of some chunks of raw rows."""

    heights: list[int]
    uses: Tally  # of each column of the texts
    bins: list[Tally]  # for each column of numbers, by the size of a cell: see `_binned`
    moments: np.ndarray  # the sum of the outer products of the encoder's vectors

    @classmethod
    def of(cls, layout: Layout, rows: sp.csr_array) -> "Totals":
        """Those of one chunk."""
        raw = rows[:, layout.text_width :].toarray() if layout.vectors else np.empty(0)
        bins = [_binned(raw[:, columns]) for columns, _ in _number_columns(layout)]
        uses = Tally.of_columns(rows.indices[rows.indices < layout.text_width])
        encoded = raw[:, -layout.encoder.width - 1 : -1].astype("f8") if layout.encoder else _NONE
        return cls([rows.shape[0]], uses, bins, encoded.T @ encoded)

    def plus(self, other: "Totals", memory_limit: int) -> "Totals":
        """Those of these chunks, and then of the other's."""
        check_room(uses := self.uses.plus(other.uses), memory_limit)
        bins = [*map(Tally.plus, self.bins, other.bins)]
        return Totals(self.heights + other.heights, uses, bins, self.moments + other.moments)


class Scaling(NamedTuple):
    """What a fit learns of the raw rows."""

    idf: IdfTable
    centres: np.ndarray  # float64, for each column after the texts'
    factors: np.ndarray  # likewise
    axes: np.ndarray = _NONE  # (the encoder's width, components)

    @classmethod
    def of(cls, layout: Layout, totals: Totals) -> "Scaling":
        """From the totals of all the training rows."""
        n_rows, uses = sum(totals.heights), totals.uses
        rarity = 1 + np.log((n_rows + 1) / (uses.sums[0] + 1))
        centres, factors = np.zeros((2, layout.width - layout.text_width))
        for (columns, share), bins in zip(_number_columns(layout), totals.bins, strict=True):
            sums = _without_outliers(bins.sums).sum(axis=1)
            means, mean_square = sums[2:] / max(sums[0], 1), sums[1] / max(sums[0], 1)
            variance = mean_square - means @ means
            factor = np.sqrt(share / variance) if variance > _ROUNDING * mean_square else 0
            centres[columns][:-1], factors[columns] = means, factor
            factors[columns][-1] = np.sqrt(min(share, _NUMBER_SHARE))
        idf = IdfTable(uses.keys, rarity, float(1 + np.log(n_rows + 1)))
        axes = _principal_axes(totals.moments, totals.bins[-1].sums) if layout.encoder else _NONE
        return cls(idf, centres, factors, axes)

    def apply(self, layout: Layout, rows: sp.csr_array) -> sp.csr_array:
        """The scaled rows. Terms that training never saw take their part of a row's length."""
        texts = rows[:, : layout.text_width] if layout.vectors else rows
        values = (1 + np.log(texts.data)) * self.idf.look_up(texts.indices)
        parts = _row_numbers(texts) * 2 * len(layout.texts) + texts.indices // layout.n_buckets
        scaled = csr_view(_unit(values, parts), texts.indices, texts.indptr, layout.text_width)
        if layout.vectors:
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
        if layout.encoder:  # whose values came last
            components = values @ self.axes
            values[:], values[:, : components.shape[1]] = 0, components
        return scaled


def _principal_axes(moments: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Lengthened, so that they keep the whole variance."""
    count, _, *sums = bins.sum(axis=1)
    variances, axes = np.linalg.eigh(moments - np.outer(sums, sums) / max(count, 1))
    kept = variances[-_COMPONENTS:].sum()
    return axes[:, -_COMPONENTS:] * (np.sqrt(variances.sum() / kept) if kept > _ROUNDING else 0)


def _binned(raw: np.ndarray) -> Tally:
    """The count, the squares and the sum of the cells that are not empty, in bins of like size."""
    cells = raw[raw[:, -1] == 0, :-1].astype("f8")
    squares = (cells**2).sum(axis=1)
    # A float's leading bits. The bins of vectors are wide, since each holds a vector.
    sizes, dropped = (cells[:, 0], 45) if cells.shape[1] == 1 else (squares, 51)
    keys, bins = np.unique(sizes.view("i8") >> dropped, return_inverse=True)
    sums = np.zeros((len(keys), cells.shape[1] + 2))
    np.add.at(sums, bins, np.column_stack([np.ones(len(cells)), squares, cells]))
    return Tally(keys, sums.T)


def _without_outliers(bins: np.ndarray) -> np.ndarray:
    """Cells that equal the median set no scale, since they may be nearly all, as in a flag."""
    if bins.shape[1] < 2:
        return bins
    counts, squares, means = bins[0], bins[1] / bins[0], bins[2:] / bins[0]
    sizes = means[0] if len(means) == 1 else np.sqrt(squares)
    median = np.quantile(sizes, 0.5, weights=counts, method="inverted_cdf")
    away = (sizes - median) ** 2 + np.maximum(squares - sizes**2, 0)  # as a mean square
    differ = away > _ROUNDING * squares
    if not differ.any():
        return bins
    order = np.argsort(away[differ])
    below = counts[differ][order].cumsum()
    usual = away[differ][order][np.searchsorted(below, np.floor(_USUAL * below[-1]))]
    return bins[:, away <= _OUTLIER**2 * usual]


def _number_columns(layout: Layout) -> list[tuple[slice, float]]:
    """Where each is, after the texts, and its share of the squared length."""
    widths = [column.width for column in layout.vectors]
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
