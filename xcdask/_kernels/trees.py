"""Arithmetic on a forest whose parents come before their children. A root's parent is −1."""

import numpy as np

from .jit import kernel


def solve_forest(parents: np.ndarray, anchors: np.ndarray, forces: np.ndarray) -> np.ndarray:
    """The w that minimises Σ_n ½ ‖w_n − w_parent‖² + ½ anchors[n] ‖w_n‖² − forces[n]·w_n.

    A root's parent is zero. `forces` is float64 (nodes, columns), and is overwritten with w.
    """
    _solve(parents, anchors.astype("f8"), forces)
    return forces


@kernel
def _solve(parents: np.ndarray, anchors: np.ndarray, w: np.ndarray) -> None:
    """Eliminate each node into its parent on the way up, and settle it on the way down."""
    for node in range(len(parents) - 1, -1, -1):
        share, parent = 1 / (1 + anchors[node]), parents[node]
        for j in range(w.shape[1]):
            w[node, j] *= share
        if parent >= 0:
            anchors[parent] += anchors[node] * share
            for j in range(w.shape[1]):
                w[parent, j] += w[node, j]
    for node in range(len(parents)):
        share, parent = 1 / (1 + anchors[node]), parents[node]
        if parent >= 0:
            for j in range(w.shape[1]):
                w[node, j] += share * w[parent, j]


@kernel
def descend(parents: np.ndarray, scores: np.ndarray, best: np.ndarray) -> None:
    """Replace each node's score by all that its path loses to the best sibling at each step.

    `scores` is (rows, nodes), and `best` is room for one more than the nodes.
    """
    for row in scores:
        best.fill(-np.inf)
        for node in range(len(parents)):
            best[parents[node] + 1] = max(best[parents[node] + 1], row[node])
        for node in range(len(parents)):
            row[node] -= best[parents[node] + 1]
            if parents[node] >= 0:
                row[node] += row[parents[node]]
