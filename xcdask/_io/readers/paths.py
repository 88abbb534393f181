"""A hierarchy without a heading: each line a path, with parents before their children."""

import re
from collections import defaultdict
from itertools import groupby, pairwise

from .lines import SEPARATORS, Line, Paths

_COMMENT = re.compile(r"\s#\s.*")
_QUOTED = re.compile(r'"[^"]*"')
_NUMBERS = re.compile(r"[-+]?\d+(\s+[-+]?\d+)+")
_TAGGED = re.compile(r"\s*parent:\s*(.+?)\s+child:\s*(.+?)(?:\s+child-description:.*|\s*)", re.I)
_NUMBERED = re.compile(r'\s*"?(\d+)"?(?: - |[\t,;])(.*\S.*)')
_MARK = re.compile(r"[^:]*:|[-=]>|[-→|/]")
_LEVEL = re.compile(
    r"(?i)(.*[\W_])?(code|id|level|lvl|l|tier|name|title|label|root|leaf|node|path|source|target|"
    r"(sub\W?)?(category|class|group|sector|section|division|segment|family|department))[\W_\d]*"
)
_TITLE = re.compile(r"(?i)\b(taxonomy|hierarchy|classification|\d{4}-\d\d-\d\d)\b")
_IF_FAMILIES = (
    "If each line is a parent and then its children, put a heading of the two words parent and "
    "children above them, separated as the names are."
)


def read_paths(lines: list[Line]) -> Paths:
    """The lines as paths. Raises where they seem to be something else."""
    lines = [line._replace(text=_COMMENT.sub("", line.text)) for line in lines]
    if pairs := _numbered_pairs(lines):
        return pairs
    paths = [(place, [name for name, _ in groupby(names)]) for place, names in _split(lines)]
    paths = _below_the_heading(paths)
    children = {name for _, names in paths for name in names[1:]}
    longest = max(paths, key=lambda path: len(path[1]), default=("", []))
    if inner := next((path for path in paths if path[1][0] in children and path[1][1:]), None):
        if len(longest[1]) > 2:
            raise ValueError(
                f"{inner[0]} is neither a path from a root nor one of a file of pairs: "
                f"{inner[1][0]} has a parent. {_IF_FAMILIES} Otherwise, start each at its root."
            )
    else:
        paths = _with_namesakes_apart(paths)
    edges = {edge for _, names in paths for edge in pairwise(names)}
    if len(longest[1]) > 2 and len(edges) == len({parent for parent, _ in edges}):
        raise ValueError(
            f"If {longest[0]} is a path, no node has two children. {_IF_FAMILIES} Otherwise, "
            "write a line for each pair of a parent and a child."
        )
    return paths


def tagged_pairs(lines: list[Line]) -> Paths:
    """`parent: A child: B`, as in RCV1, where the root's parent is None."""
    matches = [_TAGGED.fullmatch(_COMMENT.sub("", line.text)) for line in lines]
    if any(matches) and None in matches:
        line = lines[matches.index(None)]
        raise ValueError(f"{line.place}: {line.text!r} is not `parent: A child: B`, as others are")
    return [
        (line.place, [match[2]] if match[1] == "None" else [match[1], match[2]])
        for line, match in zip(lines, matches, strict=True)
        if match
    ]


def _below_the_heading(paths: Paths) -> Paths:
    """A title or a heading has no node in common with the lines below it."""
    while len(paths) > 1 and not any(paths[0][1][0] in names for _, names in paths[1:]):
        (place, first), last = paths[0], paths[-1][1]
        words = {word for name in first for word in re.findall("[a-z]+", name.lower())}
        if words & {"code", "id"} and words & {"name", "title", "description"}:
            raise ValueError(f"{place} is a heading of both codes and titles: keep only the codes")
        is_apart = not any(name in names for _, names in paths[1:] for name in first)
        names_levels = 2 * sum(map(bool, map(_LEVEL.fullmatch, first))) >= max(len(first), 2)
        is_series = len(first) > 1 and first == [
            f"{first[0][:-1]}{n + 1}" for n in range(len(first))
        ]
        over_numbers = (
            len(last) > 1 and "".join(last).isdigit() and not re.search(r"\d", "".join(first))
        )
        if not (is_apart and (names_levels or over_numbers or (is_series and words))):
            if len(first) < min(len(last), 2) or _TITLE.search(" ".join(first)):
                raise ValueError(
                    f"{place}: {' '.join(first)!r} may be a title. If so, start it with #. If it "
                    "is a node, move the line further down."
                )
            break
        paths = paths[1:]
    return paths


def _numbered_pairs(lines: list[Line]) -> Paths:
    """`32 - Tools > Saws`, as in Google's product taxonomy. The nodes are the ids.

    It is that only if each line has an id of its own, and some line's path goes on from another's.
    """
    matches = [match for line in lines if (match := _NUMBERED.fullmatch(line.text))]
    if len({match[1] for match in matches}) < len(lines):
        return []
    rests = [line._replace(text=match[2]) for line, match in zip(lines, matches, strict=True)]
    separator = _separator(rests)
    paths = [tuple(filter(None, line.cells(separator))) for line in rests]
    ids = dict(zip(paths, (match[1] for match in matches), strict=True))
    if separator == " " or len(ids) < len(lines) or not any(path[:-1] in ids for path in paths):
        return []
    return [
        (line.place, [ids.get(path[:n]) or " > ".join(path[:n]) for n in range(1, len(path) + 1)])
        for line, path in zip(lines, paths, strict=True)
        if path
    ]


def _with_namesakes_apart(paths: Paths) -> Paths:
    """Inner nodes that share a name get their paths as names. Leaves are classes, and cannot."""
    inner = {tuple(names[:n]) for _, names in paths for n in range(1, len(names))}
    leaves = {names[-1] for _, names in paths if tuple(names) not in inner}
    places = defaultdict(list)
    for path in inner:
        places[path[-1]].append(path)
    shared = {name for name in places if len(places[name]) + (name in leaves) > 1}

    def renamed(path: tuple[str, ...]) -> str:
        return " > ".join(path) if path[-1] in shared and path in inner else path[-1]

    return [
        (place, [renamed(tuple(names[:n])) for n in range(1, len(names) + 1)])
        for place, names in paths
    ]


def _separator(lines: list[Line]) -> str:
    """The first of the separators that a file has is the one it uses."""
    unquoted = [_QUOTED.sub("name", line.text).strip() for line in lines]
    return next((s for s in SEPARATORS if any(s in text for text in unquoted)), " ")


def _split(lines: list[Line]) -> Paths:
    separator = _separator(lines)
    return [(line.place, names) for line in lines if (names := _path(line, separator))]


def _path(line: Line, separator: str) -> list[str]:
    text, cells = line.text.strip(), [cell for cell in line.cells(separator) if cell]
    if separator != " > " and cells == [text] and " " in text and not _NUMBERS.fullmatch(text):
        raise ValueError(
            f"{line.place}: {text!r} has spaces, but other lines are separated by {separator!r}. "
            "Separate its names likewise, quote it if it is one name, or start it with #."
        )
    if len(cells) > 1 and (mark := next(filter(_MARK.fullmatch, cells), None)):
        raise ValueError(
            f"{line.place}: {mark!r} is punctuation, or ends with a colon, so it is hardly a name. "
            f"Write names alone, parents first. {_IF_FAMILIES}"
        )
    # Spreadsheets pad short paths with empty cells; and numbers are never one name.
    return [
        name for cell in cells for name in (cell.split() if _NUMBERS.fullmatch(cell) else [cell])
    ]
