"""The panels that the search for rivals scans: built once for all rows, without the small weights.

They only have to rank rivals about right. The certificate scans the weights themselves.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Csr, Weights
from ..._kernels.open_class import class_squares, pruned
from ..._kernels.panels import Panel, panels
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Kind
from ..._runtime.task_state import TaskState
from ..._utils.sizes import LANES, PANEL_CLASSES
from ..fit import Fit
from ..state import WEIGHTS

# Weights under this share of their class's norm are left out; for rows of length 1, a norm counts
# as 3 at most. Fewer are left out as the gap falls below the rough one.
_NEGLIGIBLE, _MOST_NORM, _ROUGH_GAP = 0.012, 3, 0.05
_LIST_COST = 10  # twice the usual: these tiles are small, so their columns are quicker to score


class FlatPanel(NamedTuple):
    """A `Panel` as 1-D arrays."""

    span: np.ndarray  # its first class, and how many it has
    columns: np.ndarray
    tiles: np.ndarray
    classes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, panel: Panel) -> "FlatPanel":
        return cls(np.array(panel[:2]), panel.columns, panel.tiles.ravel(), *panel[4:])

    def panel(self) -> Panel:
        first, n_classes = self.span.tolist()
        tiles = self.tiles.reshape(n_tiles := -(-n_classes // LANES), len(self.tiles) // n_tiles)
        return Panel(first, n_classes, self.columns, tiles, self.classes, self.values)


PANEL = Kind("panel", FlatPanel, ("first class",), travels=True)
_PRUNED = Kind("pruned", Csr, ("block",), travels=True)


def build_panels(fit: Fit, gap: float, scales: np.ndarray) -> list[Key[FlatPanel]]:
    """Put the panels in the state, for a fit that is about this far from its optimum."""
    length = float(np.float32(fit.rows.mean_square)) ** 0.5 or 1  # its last bits follow the chunks
    share = _NEGLIGIBLE * min(gap / _ROUGH_GAP, 1)
    jobs = []
    for block in fit.plan.blocks:
        call = partial(
            _prune,
            block=block,
            scales=scales[block.classes],
            share=share,
            most_norm=_MOST_NORM / length,
        )
        jobs.append(Job(call, [WEIGHTS(block.first)], [_PRUNED(block.first)], block))
    fit.state.add("panels", jobs)
    jobs = [
        Job(partial(_build, blocks=blocks, plan=fit.plan), [_PRUNED(b.first) for b in blocks])
        for blocks in _neighbours(fit)
    ]
    fit.state.run("panels", jobs)
    fit.state.forget(_PRUNED)
    return fit.state.keys(PANEL)


def _neighbours(fit: Fit) -> Iterator[list[Block]]:
    """Small blocks share a panel, since a row pays something for each panel that it visits."""
    blocks, n_classes, nbytes = list[Block](), 0, 0
    for block in fit.plan.blocks:
        size = fit.state.nbytes(WEIGHTS(block.first))
        if blocks and (
            n_classes + block.n_classes > PANEL_CLASSES or nbytes + size > fit.plan.block_bytes
        ):
            yield blocks
            blocks, n_classes, nbytes = [], 0, 0
        blocks, n_classes, nbytes = [*blocks, block], n_classes + block.n_classes, nbytes + size
    yield blocks


def _prune(
    state: TaskState, block: Block, scales: np.ndarray, share: float, most_norm: float
) -> None:
    weights = state[WEIGHTS(block.first)]
    least = share * np.minimum(np.sqrt(class_squares(weights)), most_norm / scales)
    state.put(_PRUNED(block.first), Csr(*pruned(weights, least.astype("f4"), scales)[:3]))


def _build(state: TaskState, blocks: list[Block], plan: Plan) -> None:
    weights = Weights.of(Csr.stacked([state[_PRUNED(block.first)] for block in blocks]))
    for panel in panels(weights, blocks[0].first, plan.n_columns, plan.block_bytes, _LIST_COST):
        state.put(PANEL(panel.first), FlatPanel.of(panel))
        del panel  # before the next one is built
