"""Hierarchy files: a path from a root on each line, or a table with a column of parents."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import fsspec

from .._storage.folders import Address, Options
from .._taxonomy import checked_parents

_SEPARATORS = ("\t", " > ", ",", ";")  # the first of these that a file has is the one it uses
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_QUOTED = re.compile(r'"[^"]*"')
_NUMBERS = re.compile(r"[-+]?\d+(\s+[-+]?\d+)+")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHOLE = re.compile(rf"({_INTEGER.pattern})(\.0+)?")  # pandas writes 7.0 in a column with a blank

_NODE_WORDS = ("id", "node", "code", "name", "category", "class", "label")
_PARENT = re.compile(f"parent((?:{'|'.join(_NODE_WORDS)})*)")
_NO_PARENT = ("", "null", "none", "nan")
_HEADING_LINES = 10  # a title may stand above it


class _Line(NamedTuple):
    place: str
    text: str


def read_hierarchy(path: Address, *, storage_options: Options = None) -> dict[Any, Any]:
    """Read a file into a dict of each node's parent, which is None for a root.

    Each line is a path, with parents before their children: from a root to a class, or just a
    parent and a child. Names are separated by tabs, " > ", commas, semicolons or else spaces.
    Under a heading such as `child,parent` or `id,name,parent_id`, each line is a node instead.
    """
    parents: dict[Any, Any] = {}
    for place, nodes in _as_nodes([*_paths(_lines(path, storage_options))]):
        parents.setdefault(nodes[0], None)
        for parent, child in pairwise(nodes):
            if parents.get(child) not in (None, parent):
                raise ValueError(
                    f"{place}: the node {child} has two parents, {parents[child]} and {parent}. "
                    "Put parents before their children on a line, or a heading such as "
                    "child,parent above them."
                )
            parents[child] = parent
    if not parents:
        raise ValueError(f"{path} has no nodes")
    checked_parents(parents)
    if twins := _misspelt_root(parents):
        warnings.warn(
            f"{path}: {twins[0]!a} is read as a root, and not as the node {twins[1]!a}. "
            "If they are one node, spell them alike.",
            stacklevel=2,
        )
    return parents


def _lines(path: Address, storage_options: Options) -> list[_Line]:
    options = {"encoding": "utf-8-sig", "compression": "infer", **(storage_options or {})}
    try:
        with fsspec.open(str(path), "rt", **options) as file:
            texts = [_COMMENT.sub("", text.rstrip("\n")).replace("\xa0", " ") for text in file]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: {error}") from None
    return [_Line(f"{path}, line {n}", text) for n, text in enumerate(texts, 1) if text.strip()]


def _paths(lines: list[_Line]) -> Iterator[tuple[str, list[str]]]:
    unquoted = [_QUOTED.sub("", line.text).strip() for line in lines]
    separator = next((s for s in _SEPARATORS if any(s in text for text in unquoted)), " ")
    for at, line in enumerate(lines[:_HEADING_LINES]):
        if columns := _heading(_cells(line, separator)):
            return _pairs(lines[at + 1 :], separator, *columns)
    return ((line.place, names) for line in lines if (names := _path(line, separator)))


def _cells(line: _Line, separator: str) -> list[str]:
    if "\0" in line.text:
        raise ValueError(f"{line.place}: it has a zero byte: save the file as UTF-8")
    text = line.text if separator == "\t" else line.text.strip()
    if separator == " > ":
        return [cell.strip() for cell in text.split(separator)]
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise ValueError(f"{line.place}: {error}. Is a quotation mark missing?") from None
    return [cell.strip() for cell in cells]


def _heading(cells: list[str]) -> tuple[int, int] | None:
    """The columns of the parent and of the child, if these cells name them."""
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    for parent in filter(None, map(_PARENT.fullmatch, words)):
        kind = parent[1]  # the column for `parent_id` is `id`, or one such as `category_id`
        suited = [word for word in words if kind and word.endswith(kind) and word != parent[0]]
        for child in (f"child{kind}", "child", kind, *suited, *_NODE_WORDS):
            if child and child in words:
                return words.index(parent[0]), words.index(child)
    return None


def _pairs(
    lines: list[_Line], separator: str, parent_at: int, child_at: int
) -> Iterator[tuple[str, list[str]]]:
    for line in lines:
        cells = dict(enumerate(_cells(line, separator)))
        parent, child = cells.get(parent_at, ""), cells.get(child_at, "")
        if names := [parent] * (parent.lower() not in _NO_PARENT) + [child] * bool(child):
            yield line.place, names


def _path(line: _Line, separator: str) -> list[str]:
    text, cells = line.text.strip(), [cell for cell in _cells(line, separator) if cell]
    if separator != " > " and cells == [text] and " " in text and not _NUMBERS.fullmatch(text):
        raise ValueError(
            f"{line.place}: {text!r} has spaces, but other lines are separated by {separator!r}. "
            "Separate its names likewise, quote it if it is one name, or start it with #."
        )
    # Spreadsheets pad short paths with empty cells; and numbers are never one name.
    return [
        name for cell in cells for name in (cell.split() if _NUMBERS.fullmatch(cell) else [cell])
    ]


def _as_nodes(paths: list[tuple[str, list[str]]]) -> Iterator[tuple[str, list[Any]]]:
    """Whole numbers become integers. Beside a name such as 1.1, though, 1.0 is a name too."""
    dotted = any(re.fullmatch(r"\d+\.\d*[1-9][\d.]*", name) for _, path in paths for name in path)
    number = _INTEGER if dotted else _WHOLE
    for place, names in paths:
        yield place, [int(n.partition(".")[0]) if number.fullmatch(n) else n for n in names]


def _misspelt_root(parents: dict[Any, Any]) -> tuple[Any, Any] | None:
    """A root and a node that look the same. A slip in a parent's name would cut its branch off."""
    seen: dict[str, Any] = {}
    for node in sorted(parents, key=lambda node: parents[node] is None):
        look = unicodedata.normalize("NFKC", str(node)).casefold().rstrip(".")
        if seen.setdefault(look, node) != node and parents[node] is None:
            return node, seen[look]
    return None
