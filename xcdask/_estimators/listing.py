"""What a list of codes does to a fit: it checks the labels, and adds its titles as rows."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._io.chunks import aligned, row_chunks
from .._io.lazy import row_numbers, stacked
from .._io.readers.labels import INTEGER, as_number, kind_of
from .._io.tables.code_list import CodeList
from .._io.tables.table import Table
from .._model.scheme import Scheme
from .._planning.taxonomy import Taxonomy, checked_parents, class_names, node_name
from .._runtime.reductions import reduce_chunks
from .._utils.label_sets import form_of
from .._utils.labels import coded
from .counts import label_counts
from .holdout import by_chunk
from .text import TextVectorizer

Data = tuple[da.Array, da.Array, da.Array]  # rows, labels and weights
_MOST_NAMED = 10


class Upstream(NamedTuple):
    """The codes, as a pipeline passes them to its last step."""

    codes: Any
    X: Any = None  # as the pipeline got it
    steps: Sequence[Any] = ()  # those before the last, which are fitted by then

    @classmethod
    def of(cls, codes: Any, X: Any, steps: Sequence[Any]) -> Any:
        """Where pipelines are nested, the outermost has the texts."""
        if isinstance(codes, cls):
            return codes._replace(steps=[*codes.steps, *steps])
        return None if codes is None else cls(codes, X, steps)


class Listing(NamedTuple):
    """A list of codes, matched to some training rows."""

    codes: CodeList
    named: dict[Any, str]  # the code of each label
    titles: Data | None

    def extended(self, X: da.Array, y: da.Array, weights: da.Array) -> Data:
        """With the titles after the rows. So they have no part in a split or in a score."""
        if not self.titles:
            return X, y, weights
        X, y, weights = map(stacked, (X, y, weights), self.titles)
        return X, y, weights

    def scheme(self, classes: np.ndarray) -> Scheme | None:
        """For the model that has been fitted."""
        if not self.named:
            return None
        parents = self.codes.parents(self.named.values())
        names, above, nodes = Taxonomy.of(parents, np.array([*parents]))
        places = dict(zip(parents, nodes, strict=True))
        class_nodes = np.array([places[self.named[label]] for label in classes.tolist()])
        given = _titles(self.codes)
        titles = [next(iter(given.get(name, ())), "") for name in names.tolist() if given]
        taxonomy, prefixes = Taxonomy(names, above, class_nodes), np.array(self.codes.levels, "i8")
        return Scheme(taxonomy, np.array(titles, object), prefixes, classes)


def listed(given: Any, data: Data) -> tuple[Listing, Data]:
    """Also returns the rows, with no weight for those whose label is not on the list."""
    codes, source, steps = given if isinstance(given, Upstream) else Upstream(given)
    if codes is None:
        return Listing(CodeList(), {}, None), data
    if not isinstance(codes, CodeList):
        raise TypeError(f"codes must be a CodeList, as from read_codes, not {type(codes).__name__}")
    if reduce_chunks("find-sets", _has_sets, max, [data[1]]):
        raise ValueError("A list of codes, or their levels, needs one label a row")
    labels, (counts,) = label_counts(data[1])
    titles, are_text = _titles(codes), labels.dtype.kind == "U"
    as_label = {code: code if are_text else _as_integer(code) for code in titles}
    known = {label: code for code, label in as_label.items()}
    named = {label: known.get(label, node_name(label)) for label in labels.tolist()}
    if titles and (strays := [label for label in named if label not in known]):
        n_rows = dict(zip(named, counts.tolist(), strict=True))
        _report({label: n_rows[label] for label in strays}, data[1], source, [*titles][-1])
        named = {label: code for label, code in named.items() if label in known}
        data = _without(strays, next(iter(named)), data)
    classes = _classes(codes, {*named.values()}) if titles else []
    pairs = [(title, code) for code in classes for title in titles[code] or [""]]
    rows = _title_rows(steps, [title for title, _ in pairs])
    if rows is not None:
        if odd := [code for code in classes if as_label[code] is None]:
            raise ValueError(f"The labels are numbers, but the list has the code {odd[0]!r}")
        named |= {as_label[code]: code for code in classes}
        y = np.array([as_label[code] for _, code in pairs], object if are_text else None)
        X = row_chunks(rows)
        rows = X, aligned(y, X, "titles"), aligned(np.ones(len(y)), X, "titles")
    elif len(classes) > len(named):
        lacking = f"{len(classes) - len(named):,} of the codes have no row, and cannot be answers"
        warnings.warn(f"{lacking}: only a model of texts learns from titles", stacklevel=3)
    if codes.hierarchy is not None:  # now, since it raises for a class that is not there
        parents = checked_parents(codes.hierarchy)
        named = dict(zip(named, class_names(np.array([*named.values()]), parents), strict=True))
    return Listing(codes, named, rows), data


def _titles(codes: CodeList) -> dict[str, list[str]]:
    """Each on one line."""
    given = {node_name(code): np.ravel(each).tolist() for code, each in codes.titles.items()}
    return {
        code: [" ".join(title.split()) for title in titles if isinstance(title, str)]
        for code, titles in given.items()
    }


def _as_integer(code: str) -> int | None:
    return as_number(int, code) if kind_of(code) == INTEGER else None


def _has_sets(y: Any) -> bool:
    return bool(form_of(y))


def _classes(codes: CodeList, labels: set[str]) -> list[str]:
    """The codes that are labels, or are no ancestors.

    Without a hierarchy, an ancestor has a length that prefixes have and labels do not.
    """
    names, above = [*map(node_name, codes.titles)], {*codes.parents().values()}
    if codes.hierarchy is None:
        prefixes = {name[:length] for name in names for length in range(len(name))}
        lengths = {*codes.levels, *map(len, prefixes.intersection(names))} - {*map(len, labels)}
        above |= {name for name in names if len(name) in lengths}
    return [name for name in names if name in labels or name not in above]


def _title_rows(steps: Sequence[Any], titles: list[str]) -> Any:
    """A title fills the first column of texts, and leaves the others empty."""
    if not (titles and steps and isinstance(steps[0], TextVectorizer)):
        return None
    if not (features := steps[0]._learnt()).layout.texts:
        return None
    table = np.full((len(titles), len(features.layout.names)), None)
    table[:, 0] = titles
    rows = steps[0]._of_cells(table, is_training=True)
    for step in steps[1:]:
        rows = step.transform(rows)
    return rows


def _report(counts: dict[Any, int], y: da.Array, source: Any, example: str) -> None:
    """Warn of the labels that are not on the list. If most are not, the list is the wrong one."""
    commonest = sorted(counts, key=lambda label: -counts[label])[:_MOST_NAMED]
    find = partial(_first_rows, commonest)
    firsts = reduce_chunks("find-labels", find, np.minimum, [y, row_numbers(y)]).tolist()
    place = source._place if isinstance(source, Table) else lambda row: f"row {row + 1:,}"
    found = "; ".join(
        f"{label!r} in {counts[label]:,} row(s), from {place(row)}"
        for label, row in zip(commonest, firsts, strict=True)
    )
    found += f"; and {len(counts) - _MOST_NAMED:,} more" * (len(counts) > _MOST_NAMED)
    if 2 * sum(counts.values()) > y.shape[0]:
        cause = f"Most rows have a label that is not on the list, whose codes are like {example!r}"
        raise ValueError(f"{cause}: {found}")
    cause = f"{len(counts):,} label(s) are not on the list of codes, so their rows are left out"
    warnings.warn(f"{cause}: {found}", stacklevel=4)


def _first_rows(labels: list[Any], y: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    names, codes = coded(y)
    firsts = dict(zip(names.tolist(), numbers[np.unique(codes, True)[1]], strict=True))
    return np.array([firsts.get(label, 2**62) for label in labels])


def _without(strays: list[Any], stand_in: Any, data: Data) -> Data:
    """A row of no weight would still make its label a class, so it gets another."""
    X, y, weights = data
    is_stray = by_chunk("find-labels", partial(_is_among, {*strays}), [y], "?")
    y = by_chunk("relabel", partial(_replaced, stand_in), [y, is_stray], y.dtype)
    return X, y, by_chunk("unweigh", partial(_replaced, 0), [weights, is_stray], weights.dtype)


def _is_among(labels: set[Any], y: np.ndarray) -> np.ndarray:
    return np.fromiter(map(labels.__contains__, y.tolist()), bool, len(y))


def _replaced(value: Any, values: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where, value, values)
