"""The two ways in which a model can make its own rows: from counts, and from a table's cells."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._io.csr import as_csr
from .._io.tables import cells
from .._io.tables.given import as_cells, by_column, columns_of
from .._io.tables.layout import Encode, Layout
from .._io.tables.roles import Roles
from .._utils.queries import check_names, check_width
from .explanation import Explanation, Lead, leads
from .idf import IdfTable, weigh
from .linear import Model
from .remembered import text_keys
from .scaling import Scaling

Facts = dict[str, Any]  # as JSON holds them
Arrays = dict[str, np.ndarray]


class Tfidf(NamedTuple):
    """What a `TfidfTransformer` has learnt."""

    parameters: Facts
    idf: IdfTable
    width: int
    feature_names: np.ndarray | None

    def rows(self, X: Any) -> sp.csr_array:
        """For counts in memory."""
        check_names(self.feature_names, X)
        check_width(counts := as_csr(X), self.width, "TfidfTransformer")
        return weigh(counts, self.idf, self.parameters["sublinear_tf"], self.parameters["norm"])

    def encoded(self) -> tuple[Facts, Arrays]:
        """Its share of a model's format."""
        facts = {"parameters": self.parameters, "unseen_idf": self.idf.unseen}
        arrays = {"tfidf_columns": self.idf.columns, "tfidf_idf": self.idf.idf}
        if self.feature_names is not None:
            arrays["tfidf_feature_names"] = self.feature_names.astype(str)
        return {"tfidf": facts, "n_features": self.width}, arrays

    def __reduce__(self) -> tuple[Any, ...]:
        return decoded_features, self.encoded()


class Text(NamedTuple):
    """What a `TextVectorizer` has learnt."""

    parameters: Facts
    layout: Layout
    scaling: Scaling
    roles: Roles

    @property
    def width(self) -> int:
        """How many columns its rows have."""
        return self.layout.width

    def rows(self, X: Any) -> sp.csr_array:
        """For texts or a frame in memory."""
        return self.of_cells(as_cells(columns_of(X, self.layout.names)))

    def keys(self, X: Any) -> np.ndarray:
        """By which a model remembers texts that are in memory."""
        return text_keys(as_cells(columns_of(X, self.layout.names)), len(self.layout.texts))

    def of_cells(self, table: np.ndarray, encode: Encode | None = None) -> sp.csr_array:
        """For the cells of just its own columns."""
        batches = [*self.batches(table, encode)]
        return batches[0] if len(batches) == 1 else sp.vstack(batches, format="csr")

    def of_raw(self, rows: sp.csr_array) -> sp.csr_array:
        """For raw rows."""
        return self.scaling.apply(self.layout, rows)

    def batches(self, table: np.ndarray, encode: Encode | None = None) -> Iterator[sp.csr_array]:
        """The rows of some cells, a few megabytes at a time."""
        return map(self.of_raw, self.layout.batches(by_column(table), encode))

    def explain(self, model: Model, table: np.ndarray) -> Iterator[Explanation]:
        """In the words of the texts, and not in the hashed columns that they went to."""
        all_leads = (lead for rows in self.batches(table) for lead in leads(model, rows))
        return map(self._in_words, all_leads, table.reshape(len(table), len(self.layout.names)))

    def encoded(self) -> tuple[Facts, Arrays]:
        """Its share of a model's format."""
        idf, centres, factors, axes = self.scaling
        facts = {"parameters": self.parameters, "unseen_idf": idf.unseen}
        facts |= {"layout": self.layout.as_json(), "roles": self.roles._asdict()}
        arrays = {"tfidf_columns": idf.columns, "tfidf_idf": idf.idf}
        arrays |= {"encoder_axes": axes} if self.layout.encoder else {}
        return {"text": facts}, arrays | {"number_centres": centres, "number_factors": factors}

    def __reduce__(self) -> tuple[Any, ...]:
        return decoded_features, self.encoded()

    def _in_words(self, lead: Lead, row: np.ndarray) -> Explanation:
        """Terms that went to one column share its part equally."""
        known = dict(zip(lead.columns.tolist(), lead.parts.tolist(), strict=True))
        sources = [(column, name) for column, name in self._sources(row) if column in known]
        columns = np.array([column for column, _ in sources], "i8")
        _, places, counts = np.unique(columns, return_inverse=True, return_counts=True)
        parts = np.array([known[column] for column in columns.tolist()]) / counts[places]
        return lead.named([name for _, name in sources], parts)

    def _sources(self, row: np.ndarray) -> Iterator[tuple[int, str]]:
        """The column of each of a row's terms and numbers, and the name that it is shown under."""
        layout, start = self.layout, 0
        for column, cell in zip(layout.texts, row, strict=False):
            prefix = f"{column.name}: " * (len(layout.names) > 1)
            for part in layout.terms(column, cells.texts([cell], None)):
                if part is not None:
                    places = (start + part.columns(layout.n_buckets)).tolist()
                    yield from zip(places, map(prefix.__add__, part.whole_words()), strict=True)
                start += layout.n_buckets
        for name, width in layout.vectors:
            yield from zip(range(start, start := start + width + 1), repeat(name))


def decoded_features(facts: Facts, arrays: Arrays) -> Tfidf | Text | None:
    """The inverse of `encoded`. Pickles name this function."""
    if not (own := facts.get("text") or facts.get("tfidf")):
        return None
    idf = IdfTable(arrays["tfidf_columns"], arrays["tfidf_idf"], own["unseen_idf"])
    if "tfidf" in facts:
        return Tfidf(own["parameters"], idf, facts["n_features"], arrays.get("tfidf_feature_names"))
    scaling = Scaling(idf, arrays["number_centres"], arrays["number_factors"])
    scaling = scaling._replace(axes=arrays.get("encoder_axes", scaling.axes))
    return Text(own["parameters"], Layout.from_json(own["layout"]), scaling, Roles(**own["roles"]))
