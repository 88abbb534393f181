"""Split blocks that have outgrown the plan, with their weights, slabs, state and duals."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._graph import Desk, Job, Ledger
from .._kernels.arrays import Csr, Weights
from .._plan import Block, Plan, Shape, halves
from . import keys
from .parts import load_duals, load_side, put_duals
from .regroup import take

Parts = dict[Block, tuple[Block, ...]]


def split_blocks(ledger: Ledger, plan: Plan, shape: Shape, crowded: set[Block]) -> Plan:
    """Halve the crowded blocks, and return the plan that results."""
    splitting = [block for block in plan.blocks if block in crowded and block.n_classes > 1]
    if not splitting:
        return plan
    parts: Parts = {b: halves(b, shape) if b in splitting else (b,) for b in plan.blocks}
    jobs = [
        Job(partial(_split_weights, block=b, parts=parts[b], plan=plan), [keys.weights(b)])
        for b in splitting
    ]
    jobs += [
        Job(partial(_split_slab, block=b, number=s, parts=parts), keys.of_slab(b, s, *plan.blocks))
        for b in plan.blocks
        for s in range(b.n_slabs)
        if keys.slab(b, s) in ledger.parcels
    ]
    ledger.run("split", jobs)
    return replace(plan, blocks=tuple(part for block in plan.blocks for part in parts[block]))


def _classes(part: Block, whole: Block) -> slice:
    return slice(part.first - whole.first, part.first - whole.first + part.n_classes)


def _split_weights(desk: Desk, block: Block, parts: tuple[Block, ...], plan: Plan) -> None:
    weights = Weights(*desk[keys.weights(block)])
    for part in parts:
        matrix = weights.matrix(plan.n_columns, _classes(part, block))
        desk.put(keys.weights(part), Weights.of(Csr.of(matrix)))


def _split_slab(desk: Desk, block: Block, number: int, parts: Parts) -> None:
    slab, state = load_side(desk, block, number)
    rows = {
        part: slice(*np.searchsorted(slab.labels, [part.first, part.first + part.n_classes]))
        for part in parts[block]
    }
    if len(rows) > 1:
        for part, run in rows.items():
            own = take(slab, np.arange(run.start, run.stop)) if len(state[run]) else None
            desk.put(keys.slab(part, number), own, spill=True)
            desk.put(keys.state(part, number), own and [state[run].copy()])
    for rivals, rival_parts in parts.items():
        key = keys.duals(block, number, rivals)
        if key in desk and len(rows) * len(rival_parts) > 1:
            duals = load_duals(desk, key, rivals).matrix(len(state))
            for part, run in rows.items():
                for rival in rival_parts:
                    corner = Csr.of(duals[_classes(rival, rivals), run])
                    corner = Csr(*(array.copy() for array in corner))
                    put_duals(desk, keys.duals(part, number, rival), corner)
