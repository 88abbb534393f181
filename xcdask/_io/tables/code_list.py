"""An official list of codes, with their titles and levels, and the files that hold one."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import pairwise
from numbers import Integral
from typing import Any

from ..._planning.taxonomy import checked_parents, node_name
from ..._utils.messages import Argument, Message
from ..folders import Options
from ..readers.files import File, Readable
from . import cells
from .files import find_tables, read_batches, read_heading
from .heading import listed, spelling
from .roles import Request

_TITLE_WORDS = ("title", "name", "description", "desc", "label", "text")  # the likeliest first
_CODE_WORDS = ("code", "id", "number", "no")
Row = tuple[str, list[tuple[str, str]]]  # its place, and a code and a title for each level


@dataclass(frozen=True, eq=False, repr=False)
class CodeList:
    """The codes that a model may give, and how they nest. Pass it to `fit` as `codes=`.

    Parameters
    ----------
    titles : dict, optional
        Each code's title, or a list of its titles. Ancestors may be among them.
    levels : list of int, optional
        The lengths of the prefixes that are a code's ancestors.
    hierarchy : dict, optional
        Or each code's parent, as from `read_hierarchy`.
    """

    titles: Mapping[Any, str | Sequence[str]] = field(default_factory=dict)
    _: KW_ONLY
    levels: Sequence[int] = ()
    hierarchy: Mapping[Any, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.titles, Mapping):
            raise TypeError(
                "titles must be a dict of each code's title. For a file, use read_codes"
            )
        if not all(isinstance(length, Integral) and length > 0 for length in self.levels):
            raise ValueError(Message(Argument("levels"), " must be lengths, such as 2, 4 and 6"))
        if len(self.levels) and self.hierarchy is not None:
            both = Argument("levels"), " and ", Argument("hierarchy")
            raise ValueError(Message(*both, " say the same thing in two ways: give one"))

    def __repr__(self) -> str:
        return f"<CodeList of {len(self.titles):,} titles>"

    def parents(self, labels: Iterable[Any] = ()) -> dict[str, str | None]:
        """The parent of each code and of these labels, as hierarchical models take it."""
        if self.hierarchy is not None:
            return dict.fromkeys(map(node_name, self.titles)) | checked_parents(self.hierarchy)
        parents: dict[str, str | None] = {}
        for code in map(node_name, [*self.titles, *labels]):
            path = [code[:length] for length in sorted({*self.levels}) if length < len(code)]
            parents |= {child: parent for parent, child in pairwise([None, *path, code])}  # type: ignore[misc]
        return parents


def read_codes(
    path: Readable,
    *,
    levels: Sequence[int] = (),
    hierarchy: Mapping[Any, Any] | None = None,
    encoding: str = "utf-8",
    storage_options: Options = None,
) -> CodeList:
    """Read a table with the columns `code` and `title`, in any format that `read_table` takes.

    It may instead have a pair of columns for each level, such as `Family` and `Family Title`. Those
    then give the hierarchy, unless you give `levels` or a `hierarchy`, as for a `CodeList`.
    """
    codes = CodeList(levels=levels, hierarchy=hierarchy)
    titles: dict[str, list[str]] = {}
    parents: dict[str, str] = {}
    for file in find_tables(path, storage_options):
        pairs = _pairs(read_heading(file, request := Request(encoding=encoding)), file.name)
        for place, chain in _from_the_top([*_rows(file, request, pairs)]):
            for code, title in chain:
                known = titles.setdefault(code, [])
                known += [title] * bool(title and spelling(title) not in map(spelling, known))
            for (parent, _), (child, _) in pairwise(chain):
                if child != parent and parents.setdefault(child, parent) != parent:
                    both = f"{parents[child]} and {parent}"
                    raise ValueError(f"{place}: the code {child} has two parents, {both}")
    if not titles:
        raise ValueError(f"{file.name} has no codes")
    if parents and hierarchy is None and not len(levels):
        codes = replace(codes, hierarchy=parents)
    return replace(codes, titles=titles)


def read_bare_codes(path: Readable, encoding: str) -> list[str]:
    """The column `code` of a table; or a file with one code on each line."""
    codes = []
    for file in find_tables(path):
        heading = read_heading(file, request := Request(encoding=encoding))
        if len(heading) == 1 and spelling(heading[0]) != "code":
            request = request._replace(heading=["code"])
        codes += [code for _, ((code, _),) in _rows(file, request, [("code", "code")]) if code]
    return codes


def _pairs(heading: list[str], file: str) -> list[tuple[str, str]]:
    """The columns of codes and of their titles, which are named alike but for one word."""
    words = {name: re.sub(r"[\W_]", "", spelling(name)) for name in heading if name.strip()}

    def by_stem(marks: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for mark in marks:
            for name, word in words.items():
                marked = re.fullmatch(rf"{mark}s?(.*)|(.*){mark}s?(\d*)", word)
                if marked and name not in found.values():
                    found.setdefault("".join(filter(None, marked.groups())), name)
        return found

    titles = by_stem(_TITLE_WORDS)
    codes = {word: name for name, word in words.items()} | by_stem(_CODE_WORDS)
    if "" in titles and "" in codes:  # then a column such as `parent_code` is only a remark
        return [(codes[""], titles[""])]
    if pairs := [(codes[stem], name) for stem, name in titles.items() if stem in codes]:
        return pairs
    if len(words) == 2 and len(titles) == 1:
        return [(name, title) for title in titles.values() for name in words if name != title]
    raise ValueError(
        f"{file} needs the columns 'code' and 'title', or a pair such as 'family' and 'family "
        f"title' for each level. Its columns are {listed(heading)}."
    )


def _rows(file: File, request: Request, pairs: list[tuple[str, str]]) -> Iterator[Row]:
    places, codes, titles = list[str](), list[Any](), list[Any]()
    for batch in read_batches(file, request._replace(text=[n for pair in pairs for n in pair])):
        given = {name: batch.cells.get(name, [None] * batch.n_rows) for name in sum(pairs, ())}
        try:
            codes += zip(*(cells.labels(given[name], name, None) for name, _ in pairs), strict=True)
            titles += zip(*(cells.written(given[name], name) for _, name in pairs), strict=True)
        except cells.CellError as error:
            raise ValueError(f"{batch.place(error.row)}: {error.cause}") from None
        places += map(batch.place, range(batch.n_rows))
    renamed = cells.whole_numbers({code for row in codes for cell in row for code in cell})
    for place, own, texts in zip(places, codes, titles, strict=True):
        names = (renamed.get(code, code) for code in map("".join, own))
        yield place, [*zip(names, (" ".join(text.split()) for text in texts), strict=True)]


def _from_the_top(rows: list[Row]) -> Iterator[Row]:
    """With the coarsest level first. A blank above a code means the same as on the row before."""
    levels = range(len(rows[0][1]) if rows else 0)
    counts = [len({row[level][0] for _, row in rows} - {""}) for level in levels]
    order, above = sorted(levels, key=counts.__getitem__), [""] * len(levels)
    for place, row in rows:
        row = [row[level] for level in order]
        depth = max((at + 1 for at, (code, _) in enumerate(row) if code), default=0)
        if not depth and any(title for _, title in row):
            raise ValueError(f"{place} has a title, but no code")
        for at, (code, _) in enumerate(row):
            if code and code != above[at]:
                above[at:] = [code, *[""] * (len(row) - at - 1)]
        yield place, [(code, row[at][1]) for at, code in enumerate(above[:depth]) if code]
