"""Hierarchy files: a path from a root on each line, or a table with a column of parents."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ..._planning.taxonomy import checked_parents
from ..folders import Options
from .files import Readable, find_files
from .lines import Paths, read_lines
from .parent_table import table_pairs
from .paths import read_paths, tagged_pairs

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHOLE = re.compile(rf"({_INTEGER.pattern})(\.0+)?")  # pandas writes 7.0 in a column with a blank


def read_hierarchy(path: Readable, *, storage_options: Options = None) -> dict[Any, Any]:
    """Read a file into a dict of each node's parent, which is None for a root.

    Each line is a path, with parents before their children: from a root to a class, or just a
    parent and a child. Names are separated by tabs, " > ", commas, semicolons or else spaces.
    Under a heading such as `child,parent` or `id,name,parent_id`, each line is a node instead;
    under `parent,children`, it is a parent and all its children.
    """
    parents: dict[Any, Any] = {}
    files = find_files(path, storage_options)
    lines = [line for file in files for line in read_lines(file)]
    pairs = tagged_pairs(lines) or table_pairs(lines)
    for place, nodes in _as_nodes(read_paths(lines) if pairs is None else pairs):
        parents.setdefault(nodes[0], None)
        for parent, child in pairwise(nodes):
            if parent == child:  # as a root often is
                continue
            if parents.get(child) not in (None, parent):
                raise ValueError(
                    f"{place}: the node {child} has two parents, {parents[child]} and {parent}. "
                    "Put parents before their children on a line, or a heading such as "
                    "child,parent above them. Two classes need two names."
                )
            parents[child] = parent
    if not parents:
        raise ValueError(f"{files[0].name} has no nodes")
    checked_parents(parents)
    if twins := _misspelt_root(parents):
        warnings.warn(
            f"{files[0].name}: {twins[0]!a} is read as a root, and not as the node {twins[1]!a}. "
            "If they are one node, spell them alike.",
            stacklevel=2,
        )
    return parents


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
