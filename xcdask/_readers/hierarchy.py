"""Hierarchy files: a path from a root on each line. A parent and its child are such a path."""

import csv
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import fsspec

from .._storage.stores import Address, Options
from .._taxonomy import checked_parents

_SEPARATORS = ("\t", " > ", ",", ";")  # the first of these that a file has is the one it uses
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_NUMBERS = re.compile(r"[-+]?\d+(\s+[-+]?\d+)+")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_hierarchy(path: Address, *, storage_options: Options = None) -> dict[Any, Any]:
    """Read a file into a dict of each node's parent, which is None for a root.

    Each line is a path, with parents before their children: from a root to a class, or just a
    parent and a child. Names are separated by tabs, " > ", commas, semicolons or else spaces.
    """
    try:
        options = {"encoding": "utf-8-sig", "compression": "infer", **(storage_options or {})}
        with fsspec.open(str(path), "rt", **options) as file:
            lines = [(n, line.rstrip("\n")) for n, line in enumerate(file, 1)]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: {error}") from None
    parents: dict[Any, Any] = {}
    for number, names in _paths(str(path), lines):
        nodes = [int(name) if _INTEGER.fullmatch(name) else name for name in names]
        parents.setdefault(nodes[0], None)
        for parent, child in pairwise(nodes):
            if parents.get(child) not in (None, parent):
                raise ValueError(
                    f"{path}, line {number}: the node {child} has two parents, {parents[child]} "
                    f"and {parent}. Parents must come before their children on a line."
                )
            parents[child] = parent
    if not parents:
        raise ValueError(f"{path} has no nodes")
    checked_parents(parents)
    return parents


def _paths(path: str, lines: list[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    lines = [(number, _COMMENT.sub("", line).replace("\xa0", " ")) for number, line in lines]
    lines = [(number, line) for number, line in lines if line.strip()]
    separator = next((s for s in _SEPARATORS if any(s in line.strip() for _, line in lines)), " ")
    order = 1
    for number, line in lines:
        try:
            names = _names(line.strip(), separator)
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
        heading = [name.lower()[:5] for name in names] if number == lines[0][0] else []
        if sorted(heading) == ["child", "paren"]:
            order = 1 if heading[0] == "paren" else -1
        elif names:
            yield number, names[::order]


def _names(line: str, separator: str) -> list[str]:
    if "\0" in line:
        raise ValueError("it has a zero byte: save the file as UTF-8")
    if separator == " > ":
        fields = line.split(separator)
    else:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        if fields == [line] and " " in line and not _NUMBERS.fullmatch(line):
            raise ValueError(
                f"{line!r} has spaces, but other lines are separated by {separator!r}. "
                "Separate its names likewise, or quote it if it is one name."
            )
    # Spreadsheets pad short paths with empty cells; and numbers are never one name.
    fields = [field.strip() for field in fields if field.strip()]
    return [
        name
        for field in fields
        for name in (field.split() if _NUMBERS.fullmatch(field) else [field])
    ]
