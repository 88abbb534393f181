"""Find the pairs of a row and a rival that are worth stepping."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.arrays import Csr
from ..._kernels.panels import panels
from ..._kernels.scan import Scores
from ..._kernels.selection import admitted, hide_active
from ..._kernels.steps import Rules, targets
from ..._model.scan import Best, Scorer, Selection, scan
from ..._planning.plan import Plan
from ..._planning.teams import Block
from ..state import WEIGHTS
from .state import OpenSlab

_NEW_RIVALS = 24  # a row may gain this many in a pass, and twice as many again as it has
_DEPTH = 8  # `least` follows the score this many places below the rivals at their bound
_CAUTION = 0.25  # and stays this share of it lower, since scores shrink as training goes on


class _Unlisted(NamedTuple):
    """Passes on only the pairs outside the working set. It spoils the scores, so it comes last."""

    best: Best
    active: Csr
    first: int

    def take(self, scores: Scores) -> None:
        hide_active(scores, self.active, self.first)
        self.best.take(scores)


class RivalSearch:
    """Shortlists each row's strongest violators among some blocks, outside the working set."""

    def __init__(self, opened: OpenSlab, blocks: Sequence[Block], plan: Plan, rules: Rules) -> None:
        self._opened, self._blocks, self._plan = opened, blocks, plan
        n_active, self._n_bound = np.zeros((2, opened.n_rows), "i8")
        bounds = (0.999 * rules.box) * opened.slab.sample_weights
        for duals in map(opened.duals, blocks):
            n_active += np.bincount(duals.indices[duals.data > 0], minlength=opened.n_rows)
            bound = duals.indices[duals.data >= bounds[duals.indices]]
            self._n_bound += np.bincount(bound, minlength=opened.n_rows)
        # The quota grows with the rivals that a row has, since at small C it can need thousands.
        n_classes = sum(block.n_classes for block in blocks)
        fresh = _NEW_RIVALS if n_classes == plan.n_classes else _NEW_RIVALS // len(plan.teams)
        sizes = np.minimum(2 * n_active + max(fresh, 2), n_classes - n_active)
        if (wanted := int(sizes.sum())) > plan.shortlist_entries:
            sizes = np.maximum(sizes * plan.shortlist_entries // wanted, 1)
        self._best = Best(sizes, targets(opened.side, rules) - 1)

    def selection(self, block: Block) -> Selection:
        """What to scan a block with, after any other selections."""
        active = Csr.of(self._opened.duals(block).matrix(self._opened.n_rows).T.tocsr())
        return _Unlisted(self._best, active, block.first)

    def run(self, scales: np.ndarray, renews_least: bool) -> None:
        """Scan the blocks.

        At the optimum, a rival whose dual is not at its bound scores at most the own score less 1.
        """
        opened, plan = self._opened, self._plan
        depths = (_DEPTH + self._n_bound) * renews_least
        depths *= depths <= 4 * plan.shortlist_entries // len(depths)
        strongest = Best(depths)
        for block in self._blocks:
            weights = opened.state[WEIGHTS(block.first)]
            scorer = Scorer(panels(weights, block.first, plan.n_columns, plan.block_bytes), scales)
            scan(opened.slab.rows, scorer, [strongest, self.selection(block)], opened.slab.labels)
            del weights, scorer  # before the next block is read
        if renews_least:
            weakest = strongest.lists.data[strongest.lists.indptr[:-1][depths > 0]]
            opened.rows["least"] = -np.inf
            opened.rows["least"][depths > 0] = 1 + weakest - _CAUTION * np.abs(weakest)

    def duals(self, block: Block) -> Csr:
        """The slab's duals against a block, with the shortlisted pairs admitted."""
        return admitted(self._opened.duals(block), self._best.lists, block.first)
