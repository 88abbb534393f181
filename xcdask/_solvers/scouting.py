"""Scan a slab against blocks, to find each row the rivals that are worth stepping."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._kernels.arrays import Csr
from .._kernels.panels import panels
from .._kernels.rivals import admitted, hide_active, hide_own_class, keep_best, shortlists
from .._kernels.scan import Scores, scan, shift_and_scale
from .._kernels.steps import Rules, targets
from .._plan import Plan
from .._teams import Block
from . import keys
from .seat import Seat, load_weights

_NEW_RIVALS = 24  # a row may gain this many in a pass, and twice as many again as it has
_DEPTH = 8  # `least` follows the score this many places below the rivals at their bound
_CAUTION = 0.25  # and stays this share of it lower, since scores shrink as training goes on


class Scout:
    """Shortlists each row's strongest violators among some blocks, of those not yet active."""

    def __init__(self, seat: Seat, blocks: Sequence[Block], plan: Plan, rules: Rules) -> None:
        self._seat, self._blocks, self._plan, self._rules = seat, blocks, plan, rules
        n_active, self._n_bound = np.zeros((2, seat.n_rows), "i8")
        bounds = (0.999 * rules.box) * seat.slab.weights
        for duals in map(seat.duals, blocks):
            n_active += np.bincount(duals.indices[duals.data > 0], minlength=seat.n_rows)
            bound = duals.indices[duals.data >= bounds[duals.indices]]
            self._n_bound += np.bincount(bound, minlength=seat.n_rows)
        # The quota grows with the rivals that a row has, since at small C it can need thousands.
        n_classes = sum(block.n_classes for block in blocks)
        fresh = _NEW_RIVALS if n_classes == plan.n_classes else _NEW_RIVALS // len(plan.teams)
        sizes = np.minimum(2 * n_active + max(fresh, 2), n_classes - n_active)
        if (wanted := int(sizes.sum())) > plan.shortlist_entries:
            sizes = np.maximum(sizes * plan.shortlist_entries // wanted, 1)
        self._best = shortlists(sizes, targets(seat.side, rules) - 1)

    def scores(self) -> Iterator[Scores]:
        """Do the scan, and show the caller the scores of all rivals on the way."""
        seat, plan = self._seat, self._plan
        gains = seat.desk[keys.GAINS][0] if keys.GAINS in seat.desk else None
        no_shifts = np.zeros(seat.n_rows, "f4")
        for block in self._blocks:
            active = Csr.of(seat.duals(block).matrix(seat.n_rows).T.tocsr())
            views = panels(
                load_weights(seat.desk, block), block.first, plan.n_columns, plan.block_bytes
            )
            for scores in scan(seat.slab.rows, views):
                if gains is not None:
                    shift_and_scale(scores, no_shifts, gains)
                hide_own_class(scores, seat.slab.labels)
                yield scores
                hide_active(scores, active, block.first)
                keep_best(scores, self._best)

    def scan(self, at_home: bool) -> None:
        """Do the scan. Where every rival counts, that of the rows' own team renews their `least`.

        At the optimum, a rival whose dual is not at its bound scores at most the own score less 1.
        """
        rules, n_classes = self._rules, self._plan.n_classes
        guarded = at_home and rules.budget >= rules.box * (n_classes - 1)
        depths = (_DEPTH + self._n_bound) * guarded
        depths *= depths <= 4 * self._plan.shortlist_entries // len(depths)
        strongest = shortlists(depths, np.full(len(depths), -np.inf))
        for scores in self.scores():
            keep_best(scores, strongest)
        if guarded:
            weakest = strongest.data[strongest.indptr[:-1][depths > 0]]
            self._seat.state["least"] = -np.inf
            self._seat.state["least"][depths > 0] = 1 + weakest - _CAUTION * np.abs(weakest)

    def duals(self, block: Block) -> Csr:
        """The slab's duals against a block, with the shortlisted pairs admitted."""
        return admitted(self._seat.duals(block), self._best, block.first)
