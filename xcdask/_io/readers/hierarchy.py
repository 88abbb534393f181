"""Hierarchy files: a path from a root on each line, or a table with a column of parents."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ..._planning.taxonomy import checked_parents
from ..folders import Address, Options
from .lines import SEPARATORS, Line, Paths, read_lines
from .parent_table import table_pairs

_COMMENT = re.compile(r"\s#\s.*")
_QUOTED = re.compile(r'"[^"]*"')
_NUMBERS = re.compile(r"[-+]?\d+(\s+[-+]?\d+)+")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHOLE = re.compile(rf"({_INTEGER.pattern})(\.0+)?")  # pandas writes 7.0 in a column with a blank


def read_hierarchy(path: Address, *, storage_options: Options = None) -> dict[Any, Any]:
    """Read a file into a dict of each node's parent, which is None for a root.

    Each line is a path, with parents before their children: from a root to a class, or just a
    parent and a child. Names are separated by tabs, " > ", commas, semicolons or else spaces.
    Under a heading such as `child,parent` or `id,name,parent_id`, each line is a node instead.
    """
    parents: dict[Any, Any] = {}
    lines = read_lines(path, storage_options)
    pairs = table_pairs(lines)
    for place, nodes in _as_nodes(_paths(lines) if pairs is None else pairs):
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


def _paths(lines: list[Line]) -> Paths:
    """The first of the separators that a file has is the one it uses."""
    lines = [line._replace(text=_COMMENT.sub("", line.text)) for line in lines]
    unquoted = [_QUOTED.sub("name", line.text).strip() for line in lines]
    separator = next((s for s in SEPARATORS if any(s in text for text in unquoted)), " ")
    return [(line.place, names) for line in lines if (names := _path(line, separator))]


def _path(line: Line, separator: str) -> list[str]:
    text, cells = line.text.strip(), [cell for cell in line.cells(separator) if cell]
    if separator != " > " and cells == [text] and " " in text and not _NUMBERS.fullmatch(text):
        raise ValueError(
            f"{line.place}: {text!r} has spaces, but other lines are separated by {separator!r}. "
            "Separate its names likewise, quote it if it is one name, or start it with #."
        )
    # Spreadsheets pad short paths with empty cells; and numbers are never one name.
    return [
        name for cell in cells for name in (cell.split() if _NUMBERS.fullmatch(cell) else [cell])
    ]


def _as_nodes(paths: Paths) -> Iterator[tuple[str, list[Any]]]:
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
        look = re.sub(r"^0*(\d+)(\.0+)?$", r"\1", look)
        twin = seen.setdefault(look, node)
        if parents[node] is None and node not in (twin, parents[twin]):
            return node, twin
    return None
