"""The part of a hierarchy that lies above the training classes, as arrays."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

NO_PARENT = -1


def node_name(node: Any) -> str:
    """Nodes are matched by their text, so the 7 of a file is the label 7, 7.0 or "7"."""
    whole = isinstance(node, Real) and not isinstance(node, bool) and node % 1 == 0  # type: ignore[operator]
    return str(int(node) if whole else node)


def is_missing(parent: Any) -> bool:
    """Whether a parent stands for none, as an empty cell of a table does."""
    return parent is None or str(parent) in (("",) if isinstance(parent, str) else ("nan", "<NA>"))


def checked_parents(hierarchy: Any) -> dict[str, str | None]:
    """Every node's parent by name, and None for a root. Raises unless it is a forest."""
    if not isinstance(hierarchy, Mapping):
        raise ValueError(
            f"hierarchy must be a dict of each node's parent, as from read_hierarchy: {hierarchy!r}"
        )
    parents: dict[str, str | None] = {}
    for node, given in hierarchy.items():
        if isinstance(given, list | tuple | set):
            raise ValueError(f"A node may have only one parent, but {node!r} has {given!r}")
        is_root = is_missing(given) or node_name(given) == node_name(node)
        parent = None if is_root else node_name(given)
        if parents.setdefault(node_name(node), parent) != parent:
            both = f"{parents[node_name(node)]} and {parent}"
            raise ValueError(f"The node {node} has two parents in the hierarchy: {both}")
    parents |= {root: None for root in parents.values() if root is not None and root not in parents}
    rooted: set[str | None] = {None}
    for node in parents:
        path: dict[str, None] = {}
        while node not in rooted:
            if node in path:
                cycle = [*path][[*path].index(node) :]
                raise ValueError(f"The hierarchy has a cycle: {' → '.join([*cycle, node])}")
            path[node], node = None, parents[node]
        rooted.update(path)
    return parents


def class_names(classes: np.ndarray, parents: dict[str, str | None]) -> list[str]:
    """A label that is text may also be as a file's reader would make it: 7 for 7.0, and in NFC."""
    names = [*map(node_name, classes.tolist())]
    spare = parents.keys() - names
    for at, name in enumerate(names):
        if name not in parents and (read := normalize("NFC", name).removesuffix(".0")) in spare:
            names[at] = read
    if missing := [name for name in names if name not in parents]:
        count = f" ({len(missing):,} classes are missing)" * (len(missing) > 1)
        raise ValueError(f"The training class {missing[0]} is not in the hierarchy{count}")
    return names


class Taxonomy(NamedTuple):
    """Nodes in depth-first order, so that each is followed by all that lie below it."""

    names: np.ndarray  # text (nodes,)
    parents: np.ndarray  # int64 (nodes,): NO_PARENT for a root
    class_nodes: np.ndarray  # int64 (classes,)

    @classmethod
    def of(cls, hierarchy: Any, classes: np.ndarray, leaves_only: bool = False) -> "Taxonomy":
        """With `leaves_only`, a class that has others below it gets a leaf of the same name."""
        parents = checked_parents(hierarchy)
        named = class_names(classes, parents)
        children: dict[str | None, list[str]] = {}
        placed: set[str | None] = {None}
        for node in named:
            while node not in placed:
                placed.add(node)
                children.setdefault(parents[node], []).append(node)
                node = parents[node]  # type: ignore[assignment]
        nodes: list[tuple[str, int]] = []
        places, wanted = {}, set(named)
        waiting = [(root, NO_PARENT) for root in reversed(children[None])]
        while waiting:
            nodes.append(waiting.pop())
            node, place = nodes[-1][0], len(nodes) - 1
            waiting += [(child, place) for child in reversed(children.get(node, []))]
            if leaves_only and node in wanted and node in children:
                nodes.append((node, place))
            places[node] = len(nodes) - 1
        names, above = zip(*nodes, strict=True)
        return cls(np.array(names), np.array(above), np.array([places[c] for c in named]))

    def ends(self) -> np.ndarray:
        """For each node, the place after the last of those below it."""
        ends = list(range(1, len(self.parents) + 1))
        for node, parent in reversed(list(enumerate(self.parents.tolist()))):
            if parent != NO_PARENT:
                ends[parent] = max(ends[parent], ends[node])
        return np.array(ends)

    def n_siblings(self) -> np.ndarray:
        """How many other children each node's parent has. The roots are each other's."""
        return np.bincount(self.parents + 1)[self.parents + 1] - 1

    def along_paths(self, values: np.ndarray) -> np.ndarray:
        """For each class, the sum of a value of the nodes from its root down to it."""
        sums = [*values.tolist(), 0]
        for node, parent in enumerate(self.parents.tolist()):
            sums[node] += sums[parent]
        return np.array(sums)[self.class_nodes]
