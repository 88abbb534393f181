"""Which columns of X each column of a table fills, and the raw rows that its cells give.

A column of texts fills two parts of `n_buckets` columns, one with the counts of its words and
pairs of words, and one with those of its character n-grams. After all of those, a column of vectors
fills one column for each number, and one more that is 1 where the cell is empty. A single number is
a vector of width 1.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..csr import csr_view, row_cuts
from . import cells, terms

Lengths = tuple[int, int] | None
Cells = Sequence[Sequence[Any]]
"""The cells of each column: first those of texts, and then those of numbers."""

N_BUCKETS = 2**21
SAMPLE_ROWS = 1000  # the first of a table, from which its layout is told
_SHORT_TEXT, _SHORT_NGRAMS = 30, (3, 4)  # words, on average; and the n-grams of such texts
_BATCH_TERMS = 2**19  # about as many are cut at once


class TextColumn(NamedTuple):
    """A column of texts. A list of them has no name."""

    name: str | None
    word_pairs: bool
    char_ngrams: Lengths


class Recipe(NamedTuple):
    """What was asked for. A sample of the table settles the rest."""

    text: Sequence[Any]
    numbers: Sequence[str] = ()
    word_pairs: bool | Literal["auto"] = "auto"
    char_ngrams: Lengths | Literal["auto"] = "auto"
    n_buckets: int = N_BUCKETS

    @property
    def names(self) -> list[Any]:
        """Those of the table's columns."""
        return [*self.text, *self.numbers]

    def layout(self, sample: Cells) -> "Layout":
        """For a table that starts with these cells."""
        sample = [column[:SAMPLE_ROWS] for column in sample]
        numbers = (
            NumberColumn(name, cells.vector_width(column, name))
            for name, column in zip(self.numbers, sample[len(self.text) :], strict=True)
        )
        texts = map(self._text_column, self.text, sample)
        return Layout(tuple(texts), tuple(numbers), int(self.n_buckets))

    def _text_column(self, name: str | None, sample: Sequence[Any]) -> TextColumn:
        """A short text has too few words to go by. A long one has enough, and would be slow."""
        n_words = np.diff(terms.words([text[: 2**12] for text in cells.texts(sample, name)]).indptr)
        is_short = bool(n_words.sum() <= _SHORT_TEXT * np.count_nonzero(n_words))
        pairs, lengths = self.word_pairs, self.char_ngrams
        if lengths == "auto":
            lengths = _SHORT_NGRAMS if is_short else None
        lengths = lengths and (int(lengths[0]), int(lengths[1]))
        return TextColumn(name, is_short if pairs == "auto" else bool(pairs), lengths)


class NumberColumn(NamedTuple):
    """A column of numbers, or of vectors."""

    name: str
    width: int


class Layout(NamedTuple):
    """All that is needed to turn cells into raw rows."""

    texts: tuple[TextColumn, ...]
    numbers: tuple[NumberColumn, ...]
    n_buckets: int

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> "Layout":
        """The inverse of `as_json`."""
        texts = (TextColumn(name, pairs, n and tuple(n)) for name, pairs, n in facts["texts"])
        numbers = (NumberColumn(*each) for each in facts["numbers"])
        return cls(tuple(texts), tuple(numbers), facts["n_buckets"])

    def as_json(self) -> dict[str, Any]:
        """As stores hold it."""
        return self._asdict()

    @property
    def names(self) -> list[Any]:
        """Those of the table's columns."""
        return [column.name for column in self.texts + self.numbers]

    @property
    def text_width(self) -> int:
        """How many columns of X come before the numbers."""
        return 2 * self.n_buckets * len(self.texts)

    @property
    def width(self) -> int:
        """How many columns X has."""
        return self.text_width + sum(column.width + 1 for column in self.numbers)

    def recipe(self) -> Recipe:
        """One that would give this layout again. What differs among the columns stays "auto"."""
        pairs, lengths = ({column[field] for column in self.texts} for field in (1, 2))
        settings: Any = [each.pop() if len(each) == 1 else "auto" for each in (pairs, lengths)]
        text, numbers = self.names[: len(self.texts)], self.names[len(self.texts) :]
        return Recipe(tuple(text), tuple(numbers), settings[0], settings[1], self.n_buckets)

    def renamed(self, names: Sequence[Any]) -> "Layout":
        """The same, for a table whose columns have other names."""
        rest = iter(names)
        return self._replace(
            texts=tuple(column._replace(name=next(rest)) for column in self.texts),
            numbers=tuple(column._replace(name=next(rest)) for column in self.numbers),
        )

    def batches(self, table: Cells) -> Iterator[sp.csr_array]:
        """The raw rows, in order, a few megabytes at a time. Raises `CellError`."""
        columns = [cells.texts(each, c.name) for c, each in zip(self.texts, table, strict=False)]
        vectors = [
            cells.vectors(each, *column)
            for column, each in zip(self.numbers, table[len(columns) :], strict=True)
        ]
        sizes = np.full(len(table[0]), self.width - self.text_width + 1)
        for (_, pairs, lengths), texts in zip(self.texts, columns, strict=True):
            letters = np.fromiter(map(len, texts), "i8", len(texts))
            sizes += (1 + pairs) * letters // 6
            sizes += letters * (lengths[1] - lengths[0] + 1) if lengths else 0
        for start, stop in pairwise(row_cuts(np.append(0, sizes.cumsum()), _BATCH_TERMS)):
            parts = [*self._counts([texts[start:stop] for texts in columns])]
            parts += [sp.csr_array(values[start:stop]) for values in vectors]
            yield sp.hstack(parts, format="csr")

    def terms(self, columns: Sequence[Sequence[str]]) -> Iterator[terms.Terms | None]:
        """Those of each part in turn, for the texts of each column. None for a part not in use."""
        for (_, pairs, lengths), texts in zip(self.texts, columns, strict=True):
            words = terms.words(texts)
            yield terms.with_pairs(words) if pairs else words
            yield lengths and terms.ngrams(words, *lengths)

    def _counts(self, columns: Sequence[Sequence[str]]) -> Iterator[sp.csr_array]:
        for part in self.terms(columns):
            if part is None:
                yield sp.csr_array((len(columns[0]), self.n_buckets), dtype="f4")
                continue
            indices = part.columns(self.n_buckets).astype("i4")
            counts = csr_view(np.ones(len(indices), "f4"), indices, part.indptr, self.n_buckets)
            counts.sum_duplicates()
            yield counts
