"""What a model knows of its codes: their titles, and which lie below which."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._io.tables.cells import whole_number
from .._kernels.scan import Scores
from .._planning.taxonomy import NO_PARENT, Taxonomy, node_name
from .features import Arrays
from .scan import Selection

UNKNOWN = -1
_ARRAYS = ("codes", "code_parents", "class_codes")


@dataclass(frozen=True, eq=False)
class Scheme:
    """A *node* is a code's place in the taxonomy, which has all codes and not only the classes."""

    taxonomy: Taxonomy
    titles: np.ndarray  # objects (nodes,); empty if there are none
    prefixes: np.ndarray  # int64: the lengths of those that are ancestors, if it goes by them
    classes: np.ndarray

    @classmethod
    def flat(cls, classes: np.ndarray) -> "Scheme":
        """That of a model which was given no codes."""
        names, nodes = np.array([*map(node_name, classes.tolist())]), np.arange(len(classes))
        taxonomy = Taxonomy(names, np.full(len(classes), NO_PARENT), nodes)
        return cls(taxonomy, np.empty(0, object), nodes[:0], classes)

    @classmethod
    def decoded(cls, arrays: Arrays) -> "Scheme | None":
        """The inverse of `encoded`."""
        if _ARRAYS[0] not in arrays:
            return None
        titles = np.array(arrays["titles"].tobytes().decode().split("\n")[:-1], object)
        return cls(
            Taxonomy(*map(arrays.__getitem__, _ARRAYS)),
            titles,
            arrays["prefixes"],
            arrays["classes"],
        )

    def encoded(self) -> Arrays:
        """Its share of a model's format. As strings, each title would be as wide as the longest."""
        lines = "".join(f"{title}\n" for title in self.titles).encode(errors="replace")
        arrays = {"titles": np.frombuffer(lines, "u1"), "prefixes": self.prefixes}
        return arrays | dict(zip(_ARRAYS, self.taxonomy, strict=True))

    @cached_property
    def ancestors(self) -> np.ndarray:
        """(levels, classes): each class's node at each level above the classes, coarsest first.

        A class that is not so deep stands for itself. A root of all the classes is no level.
        """
        _, parents, nodes = self.taxonomy
        depths, lines = self.taxonomy.along_paths(np.ones(len(parents), int)), []
        for depth in range(depths.max(), 1, -1):
            lines.append(nodes := np.where(depths >= depth, parents[nodes], nodes))
        telling = [line for line in reversed(lines) if line.min() < line.max()]
        return np.array(telling, "i8").reshape(-1, len(nodes))

    @cached_property
    def ends(self) -> np.ndarray:
        """For each node, the one after the last that lies below it."""
        return self.taxonomy.ends()

    @cached_property
    def labels(self) -> np.ndarray:
        """For each node that is a class, its label as y had it."""
        labels = np.zeros(len(self.ends), self.classes.dtype)
        labels[self.taxonomy.class_nodes] = self.classes
        return labels

    def nodes(self, codes: Iterable[Any]) -> np.ndarray:
        """UNKNOWN for a code that is not there."""
        return np.array([self._node(node_name(code).strip()) for code in codes], "i8")

    def nearest(self, labels: np.ndarray) -> np.ndarray:
        """The same; but a new label still lies below those of its prefixes that are known."""
        nodes, lengths = self.nodes(labels.tolist()), self.prefixes.tolist()
        for at in np.flatnonzero(nodes == UNKNOWN):
            nodes[at] = self.nodes(node_name(labels[at])[:n] for n in lengths).max(initial=UNKNOWN)
        return nodes

    def is_under(self, nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether each is the other, or lies below it."""
        return (others <= nodes) & (nodes < self.ends[others])

    def is_within(self, classes: np.ndarray | slice, nodes: np.ndarray) -> np.ndarray:
        """The same for some classes, all of which are within UNKNOWN."""
        return self.is_under(self.taxonomy.class_nodes[classes], nodes) | (nodes == UNKNOWN)

    def classes_under(self, nodes: np.ndarray) -> np.ndarray:
        """Whether each class is one of these, or lies below one."""
        size = len(self.ends) + 1
        changes = np.bincount(nodes, minlength=size) - np.bincount(self.ends[nodes], minlength=size)
        return changes.cumsum()[self.taxonomy.class_nodes] > 0

    def titles_of(self, codes: np.ndarray) -> np.ndarray:
        """Empty for a code that has none."""
        nodes = self.nodes(codes.tolist())
        return np.where(nodes == UNKNOWN, "", self.titles[nodes])

    def __reduce__(self) -> tuple[Any, ...]:
        return Scheme.decoded, (self.encoded() | {"classes": self.classes},)

    def _node(self, name: str) -> int:
        node = self._by_name.get(name)
        return self._by_name.get(whole_number(name) or "", UNKNOWN) if node is None else node

    @cached_property
    def _by_name(self) -> dict[str, int]:
        names, _, class_nodes = self.taxonomy
        labels = zip(map(node_name, self.classes.tolist()), class_nodes.tolist(), strict=True)
        return dict(labels) | {name: node for node, name in enumerate(names.tolist())}


@dataclass
class Among:
    """A selection that is shown only the classes which its rows may get."""

    selection: Selection
    scheme: Scheme
    is_allowed: np.ndarray  # for each class
    within: np.ndarray  # a node for each row, or UNKNOWN for any

    def take(self, scores: Scores) -> None:
        row, first, n_classes, values, _ = scores  # the peaks are still upper bounds
        own, within = slice(first, first + n_classes), self.within[row : row + len(values), None]
        is_open = self.is_allowed[own] & self.scheme.is_within(own, within)
        values[:, :n_classes][~is_open] = -np.inf
        self.selection.take(scores)
