"""Which columns of X each column of a table fills, and the raw rows that its cells give.

A column of texts fills two parts of `n_buckets` columns, one with the counts of its words and
pairs of words, and one with those of its character n-grams. After all of those, a column of vectors
fills one column for each number, and one more that is 1 where the cell is empty. A single number is
a vector of width 1. Last come an encoder's vectors of the first column of texts, in the same form.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import pairwise, zip_longest
from numbers import Integral
from operator import add
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._utils.messages import Argument, Message
from ..csr import row_cuts
from . import cells, folding, terms
from .encoder import Encoder
from .given import by_column

Lengths = tuple[int, int] | None
Cells = Sequence[Sequence[Any]]
"""The cells of each column: first those of texts, and then those of numbers."""

Encode = Callable[[Sequence[str]], np.ndarray]

ENCODED = "(encoder)"
N_BUCKETS = 2**21
_SHORT_TEXT, _SHORT_NGRAMS = 30, (3, 4)  # words, on average; and the n-grams of such texts
_COUNTED = 600  # characters of a text, for that average: a few long ones do not outweigh the rest
_LONGEST_NGRAM = 16
_PASSAGE = 2**17  # characters of one text that are cut at once
_BATCH_TERMS = 2**19  # about as many are cut at once


class TextColumn(NamedTuple):
    """A column of texts. A list of them has no name."""

    name: str | None
    word_pairs: bool
    char_ngrams: Lengths


class Survey(NamedTuple):
    """What settles a layout. It does not depend on the order of the rows."""

    words: np.ndarray  # (columns of texts, 2): how many there are, and in how many texts
    widths: np.ndarray  # (columns of numbers,)

    def plus(self, other: "Survey") -> "Survey":
        """That of the rows of both."""
        return Survey(self.words + other.words, np.maximum(self.widths, other.widths))


class Recipe(NamedTuple):
    """What was asked for. A survey of the table settles the rest."""

    text: Sequence[Any]
    numbers: Sequence[str] = ()
    word_pairs: bool | Literal["auto"] = "auto"
    char_ngrams: Lengths | Literal["auto"] = "auto"
    n_buckets: int = N_BUCKETS

    @property
    def names(self) -> list[Any]:
        """Those of the table's columns."""
        return [*self.text, *self.numbers]

    def checked(self) -> "Recipe":
        """The same in plain types, or a `ValueError`."""
        text, numbers, pairs, n_buckets = *self[:3], self.n_buckets
        if not (isinstance(n_buckets, Integral) and 1 <= n_buckets <= 2**30):
            raise ValueError(f"n_buckets must be a whole number from 1 to 2**30, not {n_buckets!r}")
        if pairs != "auto" and not isinstance(pairs, bool | np.bool_):
            raise ValueError(f"word_pairs must be 'auto', True or False, not {pairs!r}")
        lengths: Any = self.char_ngrams
        match lengths:
            case [Integral(), Integral()] if 1 <= lengths[0] <= lengths[1] <= _LONGEST_NGRAM:
                lengths = int(lengths[0]), int(lengths[1])
            case _ if lengths not in ("auto", None):
                cause = (
                    f" must be 'auto', None, or two lengths in order, from 1 to {_LONGEST_NGRAM}"
                )
                raise ValueError(Message(Argument("char_ngrams"), f"{cause}: {lengths!r}"))
        return Recipe(tuple(text), tuple(numbers), pairs, lengths, int(n_buckets))

    def survey(self, table: np.ndarray) -> Survey:
        """Of some cells."""
        columns, counts = by_column(table), []
        for name, column in zip(self.text, columns, strict=False):
            starts = [text[:_COUNTED] for text in cells.texts(column, name)]
            some = (starts[at : at + 1024] for at in range(0, len(starts), 1024))
            n_words = np.concatenate([[], *(np.diff(terms.words(each).indptr) for each in some)])
            counts.append((n_words.sum(), np.count_nonzero(n_words)))
        widths = map(cells.vector_width, columns[len(self.text) :], self.numbers)
        return Survey(np.array(counts), np.fromiter(widths, int))

    def layout(self, survey: Survey) -> "Layout":
        """A short text has too few words to go by. A long one has enough, and would be slow."""
        texts = []
        for name, (n_words, n_texts) in zip(self.text, survey.words.tolist(), strict=True):
            is_short, (pairs, lengths) = n_words <= _SHORT_TEXT * n_texts, self[2:4]
            if lengths == "auto":
                lengths = _SHORT_NGRAMS if is_short else None
            texts.append(TextColumn(name, is_short if pairs == "auto" else bool(pairs), lengths))
        numbers = map(NumberColumn, self.numbers, np.maximum(survey.widths, 1).tolist())
        return Layout(tuple(texts), tuple(numbers), self.n_buckets, folding.VERSION)


class NumberColumn(NamedTuple):
    """A column of numbers, or of vectors."""

    name: str
    width: int


class Layout(NamedTuple):
    """All that is needed to turn cells into raw rows."""

    texts: tuple[TextColumn, ...]
    numbers: tuple[NumberColumn, ...]
    n_buckets: int
    folding: int = 1  # the version of the rules for what a word is. Older stores do not say
    encoder: Encoder | None = None

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> "Layout":
        """The inverse of `as_json`."""
        texts = (TextColumn(name, pairs, n and tuple(n)) for name, pairs, n in facts["texts"])
        numbers = (NumberColumn(*each) for each in facts["numbers"])
        encoder = Encoder(**facts["encoder"]) if facts.get("encoder") else None
        return cls((*texts,), (*numbers,), facts["n_buckets"], facts.get("folding", 1), encoder)

    def as_json(self) -> dict[str, Any]:
        """As stores hold it."""
        columns = {"texts": [*map(list, self[0])], "numbers": [*map(list, self[1])]}
        return self._asdict() | columns | {"encoder": self.encoder and self.encoder.as_json()}

    @property
    def vectors(self) -> tuple[NumberColumn, ...]:
        """The columns of numbers, and the encoder's."""
        encoded = [NumberColumn(ENCODED, self.encoder.width)] if self.encoder else []
        return *self.numbers, *encoded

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
        return self.text_width + sum(column.width + 1 for column in self.vectors)

    def recipe(self) -> Recipe:
        """One that would give this layout again. What differs among the columns stays "auto"."""
        pairs, lengths = ({column[field] for column in self.texts} for field in (1, 2))
        settings: Any = [each.pop() if len(each) == 1 else "auto" for each in (pairs, lengths)]
        text, numbers = self.names[: len(self.texts)], self.names[len(self.texts) :]
        return Recipe(tuple(text), tuple(numbers), settings[0], settings[1], self.n_buckets)

    def unnamed(self) -> Any:
        """All that it says, but for the names of its columns."""
        return [column[1:] for column in self.texts + self.numbers], *self[2:]

    def batches(self, table: Cells, encode: Encode | None = None) -> Iterator[sp.csr_array]:
        """The raw rows, in order, a few megabytes at a time. Raises `CellError`.

        `encode` stands in for the encoder.
        """
        columns = [cells.texts(each, c.name) for c, each in zip(self.texts, table, strict=False)]
        vectors = [
            cells.vectors(each, *column)
            for column, each in zip(self.numbers, table[len(columns) :], strict=True)
        ]
        sizes = np.full(len(table[0]), self.width - self.text_width + 1)
        for (_, pairs, lengths), texts in zip(self.texts, columns, strict=True):
            letters = np.fromiter(map(len, texts), "i8", len(texts))
            # Chinese has two words for each letter, where English has one for six.
            is_ascii = np.fromiter(map(str.isascii, texts), bool, len(texts))
            sizes += (1 + pairs) * np.where(is_ascii, letters // 6, 2 * letters)
            sizes += (2 - is_ascii) * letters * (lengths[1] - lengths[0] + 1) if lengths else 0
        for start, stop in pairwise(row_cuts(np.append(0, sizes.cumsum()), _BATCH_TERMS)):
            parts = [
                part
                for column, texts in zip(self.texts, columns, strict=True)
                for part in self._counts(column, texts[start:stop])
            ]
            parts += [sp.csr_array(values[start:stop]) for values in vectors]
            if self.encoder:
                texts = columns[0][start:stop]
                encoded = (encode or self.encoder.encode)(texts).reshape(-1, self.encoder.width)
                is_empty = np.array([not text.strip() for text in texts], bool)[:, None]
                parts.append(sp.csr_array(np.hstack([encoded * ~is_empty, is_empty])))
            yield sp.hstack(parts, format="csr")

    def terms(self, column: TextColumn, texts: Sequence[str]) -> Iterator[terms.Terms | None]:
        """Those of each of a column's two parts. None for a part that is not in use."""
        words = terms.words(texts, self.folding)
        yield terms.with_pairs(words) if column.word_pairs else words
        yield column.char_ngrams and terms.ngrams(words, *column.char_ngrams)

    def _counts(self, column: TextColumn, texts: Sequence[str]) -> list[sp.csr_array]:
        """Long texts go a passage at a time, since cutting takes many times their memory."""

        def count(passages: Sequence[str]) -> list[sp.csr_array]:
            none = sp.csr_array((len(texts), self.n_buckets), dtype="f4")
            found = self.terms(column, passages)
            return [none if part is None else part.counts(self.n_buckets) for part in found]

        if max(map(len, texts), default=0) <= _PASSAGE:
            return count(texts)
        each = map(count, zip_longest(*map(_passages, texts), fillvalue=""))
        return reduce(lambda sums, more: [*map(add, sums, more)], each)


def _passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = start + _PASSAGE
        if stop < len(text) and (space := text.rfind(" ", start + _PASSAGE // 2, stop)) > 0:
            stop = space
        yield text[start : (start := stop)]
