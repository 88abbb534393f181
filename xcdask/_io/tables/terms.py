"""Texts as counts of their terms, in hashed columns: words, pairs of them, and n-grams.

The loops are compiled, so that threads cut texts side by side.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._kernels.arrays import csr_view
from ..._kernels.jit import kernel
from .folding import FOLDINGS, GAP, LETTER, SIGN, VERSION, kind_of

_SPACE, _NEWLINE = b" \n"
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_KINDS = np.array([kind_of(chr(byte)) if byte < 128 else LETTER for byte in range(256)], "u1")
_LOWER = np.frombuffer(bytes(range(256)).lower(), "u1")


class Terms(NamedTuple):
    """The terms of some texts, in order and with repeats."""

    text: np.ndarray  # uint8: the words in UTF-8, with a space either side, and a line a text
    starts: np.ndarray  # where each term is in `text`
    stops: np.ndarray
    indptr: np.ndarray  # where each text's terms are in those

    def columns(self, n_buckets: int) -> np.ndarray:
        """The column of each term, below `n_buckets`."""
        _hash(self, n_buckets, 0, columns := np.empty(len(self.starts), "u4"))
        return columns.astype("i8")

    def counts(self, n_buckets: int) -> sp.csr_array:
        """How often each text has each column."""
        n_texts = len(self.indptr) - 1
        keys = np.empty(len(self.starts), "u4" if n_texts * n_buckets <= 2**32 else "u8")
        _hash(self, n_buckets, n_buckets, keys)
        keys.sort()  # all at once, which is several times as fast as SciPy's row by row
        data, indices = np.empty(len(keys), "f4"), np.empty(len(keys), "i4")
        _count_runs(keys, self.indptr, n_buckets, data, indices, indptr := 0 * self.indptr)
        return csr_view(data, indices, indptr, n_buckets)

    def spelled(self) -> list[str]:
        """Each term as text. With `columns`, this says what a row's columns stand for."""
        text = self.text.tobytes()
        return [text[a:b].decode() for a, b in zip(self.starts, self.stops, strict=True)]

    def whole_words(self) -> list[str]:
        """For each term, the word that it is from, or the pair."""
        text, spaces = self.text.tobytes(), np.flatnonzero(self.text == _SPACE)
        starts = spaces[np.searchsorted(spaces, self.starts, side="right") - 1]
        stops = spaces[np.searchsorted(spaces, self.stops - 1)]
        # A lone space is an n-gram too, and is from no word.
        return [text[a:b].decode().strip() for a, b in zip(starts, stops, strict=True)]


def words(texts: Sequence[str], folding: int = VERSION) -> Terms:
    """The runs of letters and digits, and the signs, in one case and one Unicode form."""
    folded = FOLDINGS[folding]
    lines = [text.replace("\n", " ") if text.isascii() else folded(text) for text in texts]
    given = np.frombuffer("\n".join([*lines, ""]).encode(), "u1")
    # Only the pages that are written take memory.
    terms = _room(np.empty(3 * len(given), "u1"), len(given), len(texts))
    n_bytes = _cut_words(given, terms)
    return _trimmed(terms._replace(text=terms.text[:n_bytes]))


def with_pairs(words: Terms) -> Terms:
    """The words, and each with the next. A text's first and last are also paired with a space."""
    terms = _room(words.text, 3 * len(words.starts), len(words.indptr) - 1)
    _cut_pairs(words, terms)
    return _trimmed(terms)


def ngrams(words: Terms, shortest: int, longest: int) -> Terms:
    """The runs of so many characters in each word, with the spaces around it."""
    most = (len(words.text) + len(words.starts)) * (longest - shortest + 1)
    terms = _room(words.text, most, len(words.indptr) - 1)
    _cut_ngrams(words, shortest, longest, terms)
    return _trimmed(terms)


def _room(text: np.ndarray, n_terms: int, n_texts: int) -> Terms:
    return Terms(
        text, np.empty(n_terms, "i4"), np.empty(n_terms, "i4"), np.zeros(n_texts + 1, "i8")
    )


def _trimmed(terms: Terms) -> Terms:
    n_terms = terms.indptr[-1]
    return terms._replace(starts=terms.starts[:n_terms], stops=terms.stops[:n_terms])


@kernel
def _cut_words(given: np.ndarray, terms: Terms) -> int:
    text, starts, stops, indptr = terms
    at = n_terms = row = 0
    last = GAP
    for byte in given:
        kind = _KINDS[byte]
        if kind != GAP:
            if kind == SIGN or last != LETTER:
                text[at] = _SPACE
                at += 1
                starts[n_terms] = at
                n_terms += 1
            text[at] = _LOWER[byte]
            at += 1
            stops[n_terms - 1] = at
        elif byte == _NEWLINE:
            text[at], text[at + 1] = _SPACE, _NEWLINE
            at += 2
            row += 1
            indptr[row] = n_terms
        last = kind
    return at


@kernel
def _cut_pairs(words: Terms, terms: Terms) -> None:
    n_terms = 0
    for row in range(len(words.indptr) - 1):
        first, end = words.indptr[row], words.indptr[row + 1]
        for word in range(first, end):
            start, stop = words.starts[word], words.stops[word]
            terms.starts[n_terms], terms.stops[n_terms] = start, stop
            terms.starts[n_terms + 1] = words.starts[word - 1] if word > first else start - 1
            terms.stops[n_terms + 1] = stop
            n_terms += 2
            if word == end - 1:
                terms.starts[n_terms], terms.stops[n_terms] = start, stop + 1
                n_terms += 1
        terms.indptr[row + 1] = n_terms


@kernel
def _cut_ngrams(words: Terms, shortest: int, longest: int, terms: Terms) -> None:
    text, n_terms = words.text, 0
    for row in range(len(words.indptr) - 1):
        for word in range(words.indptr[row], words.indptr[row + 1]):
            end = words.stops[word] + 1
            for start in range(words.starts[word] - 1, end):
                if text[start] & 0xC0 == 0x80:  # inside a character
                    continue
                stop, length = start, 0
                while stop < end and length < longest:
                    stop += 1
                    length += text[stop] & 0xC0 != 0x80
                    if length >= shortest and text[stop] & 0xC0 != 0x80:
                        terms.starts[n_terms], terms.stops[n_terms] = start, stop
                        n_terms += 1
        terms.indptr[row + 1] = n_terms


@kernel
def _count_runs(
    keys: np.ndarray,
    firsts: np.ndarray,
    stride: int,
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
) -> None:
    at = -1
    for row in range(len(firsts) - 1):
        last = count = -1
        for term in range(firsts[row], firsts[row + 1]):
            column: Any = np.int64(keys[term]) - row * stride
            at, count = at + (column != last), 1 + count * (column == last)
            data[at], indices[at], last = count, column, column
        indptr[row + 1] = at + 1


@kernel
def _hash(terms: Terms, n_buckets: int, stride: int, keys: np.ndarray) -> None:
    """64-bit FNV-1a, with its halves folded together; plus `stride` for each earlier text."""
    for row in range(len(terms.indptr) - 1):
        for term in range(terms.indptr[row], terms.indptr[row + 1]):
            state = _FNV_START
            for at in range(np.uint64(terms.starts[term]), np.uint64(terms.stops[term])):
                state = (state ^ np.uint64(terms.text[at])) * _FNV_PRIME
            column = (state ^ (state >> np.uint64(32))) % np.uint64(n_buckets)
            keys[term] = column + np.uint64(row * stride)
