"""A hierarchy as a table: a line for each node, under a heading that names a column of parents."""

import re
from contextlib import suppress

from .lines import SEPARATORS, Line, Paths

_NODE_WORDS = ("id", "node", "code", "name", "category", "class", "label")
_NO_PARENT = ("null", "none", "nan", "na", "n/a", "\\n", "-1")  # unless a node has that name
_HEADING_LINES = 10  # a title may stand above it


def table_pairs(lines: list[Line]) -> Paths | None:
    """Each line's parent and child, or None if the file has no such heading."""
    for separator in SEPARATORS:
        if (at := _heading_at(lines, separator)) is not None:
            return _pairs(lines[at], lines[at + 1 :], separator)
    return None


def _heading_at(lines: list[Line], separator: str) -> int | None:
    """A title has fewer cells than the heading, which tells it from a path."""
    widest = 1
    with suppress(ValueError):  # with the wrong separator, quotation marks fall anywhere
        for at, line in enumerate(lines[:_HEADING_LINES]):
            if separator == " " and any(other in line.text for other in SEPARATORS[:-1]):
                return None
            words = _words(line, separator)
            if (width := sum(map(bool, words))) > widest and _parent_column(words) is not None:
                return at
            widest = max(widest, width)
    return None


def _words(heading: Line, separator: str) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in heading.cells(separator)]


def _parent_column(words: list[str]) -> int | None:
    """`parent`, `parent_id`, or `parent_topic` beside `topic`; but not `Parenting`."""
    for at, word in enumerate(words):
        kind = word.removeprefix("parent")
        if kind != word and (not kind or kind.endswith(_NODE_WORDS) or kind in words):
            return at
    return None


def _pairs(heading: Line, lines: list[Line], separator: str) -> Paths:
    words = _words(heading, separator)
    if words[:2] == ["parent", "children"] and not any(words[2:]):
        return _families(lines, separator)
    rows = [_row(line, separator, len(words)) for line in lines]
    columns = {word: [row[at] for row in rows] for at, word in enumerate(words) if word}
    parent = words[_parent_column(words) or 0]
    parents = columns.pop(parent)
    children = columns[_child_column(columns, parent.removeprefix("parent"), parents, heading)]
    blanks = {name for name in parents if name.lower() in _NO_PARENT}.difference(children) | {""}
    return [
        (line.place, names)
        for line, *pair in zip(lines, parents, children, strict=True)
        if (names := [name for name in pair if name not in blanks])
    ]


def _families(lines: list[Line], separator: str) -> Paths:
    """Each line is a parent, and then all its children."""
    families = [(line.place, [*filter(None, line.cells(separator))]) for line in lines]
    return [
        (place, [names[0], child])
        for place, names in families
        for child in names[1:] or names  # a node alone is its own parent
    ]


def _row(line: Line, separator: str, width: int) -> list[str]:
    cells = line.cells(separator)
    if any(cells[width:]):
        raise ValueError(
            f"{line.place} has more cells than the heading's {width}. Name every column, and "
            f"quote a name that has {separator!r} in it."
        )
    return cells + [""] * (width - len(cells))


def _child_column(
    columns: dict[str, list[str]], kind: str, parents: list[str], heading: Line
) -> str:
    """Of those that are named as nodes might be, the one in which the parents are found."""
    named = [word for word in columns if word.startswith("child")] or [
        word
        for end in (kind, *_NODE_WORDS)
        if end
        for word in sorted(columns, key=len)
        if word.endswith(end)
    ]
    if not named and len(columns) != 1:
        raise ValueError(f"{heading.place}: which column has the nodes? Name it `child` or `id`.")
    wanted = {name.removesuffix(".0") for name in parents}
    return max(named or columns, key=lambda word: len(wanted.intersection(columns[word]) - {""}))
