"""Explanations in the words of a text, and not in the hashed columns that they went to."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from .._io.lazy import delayed_chunks
from .._io.tables import cells
from .._io.tables.layout import Layout
from .._model.explanation import Explanation, Lead, leads
from .._model.linear import Model
from .._model.scaling import row_batches
from .text import TextVectorizer, cell_chunks, cells_of


def explain_texts(text: TextVectorizer, model: Model, X: Any) -> list[Explanation]:
    """One for each row of X, which is whatever the vectorizer takes."""
    layout, found = text._layout, []
    for lazy in delayed_chunks(cell_chunks(cells_of(X, layout.names))):
        chunk = lazy.compute()
        batches = row_batches(layout, text._scaling, chunk)
        all_leads = (lead for rows in batches for lead in leads(model, rows))
        rows = chunk.reshape(len(chunk), len(layout.names))
        found += [_in_words(layout, *pair) for pair in zip(all_leads, rows, strict=True)]
    return found


def _in_words(layout: Layout, lead: Lead, row: np.ndarray) -> Explanation:
    """Terms that went to one column share its part equally."""
    known = dict(zip(lead.columns.tolist(), lead.parts.tolist(), strict=True))
    sources = [(column, name) for column, name in _sources(layout, row) if column in known]
    columns = np.array([column for column, _ in sources], "i8")
    _, places, counts = np.unique(columns, return_inverse=True, return_counts=True)
    parts = np.array([known[column] for column in columns.tolist()]) / counts[places]
    return lead.named([name for _, name in sources], parts)


def _sources(layout: Layout, row: np.ndarray) -> Iterator[tuple[int, str]]:
    """The column of each of a row's terms and numbers, and the name that it is shown under."""
    texts = [cells.texts([cell], None) for cell in row[: len(layout.texts)]]
    for number, part in enumerate(layout.terms(texts)):
        if part is None:
            continue
        names = part.whole_words()
        if len(layout.names) > 1:
            names = [f"{layout.names[number // 2]}: {name}" for name in names]
        columns = number * layout.n_buckets + part.columns(layout.n_buckets)
        yield from zip(columns.tolist(), names, strict=True)
    start = layout.text_width
    for name, width in layout.numbers:
        yield from zip(range(start, start := start + width + 1), repeat(name))
