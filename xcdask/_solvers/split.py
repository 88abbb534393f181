"""Split blocks that have outgrown the plan, with their weights and the duals against them."""

from dataclasses import replace
from functools import partial

from .._graph.ledger import Desk, Job, Key, Ledger
from .._kernels.arrays import Csr, Weights
from .._plan import Plan, Shape
from .._teams import Block, divided
from . import keys


def split_blocks(ledger: Ledger, plan: Plan, shape: Shape, crowded: set[Block]) -> Plan:
    """Halve the crowded blocks, and return the plan that results."""
    sizes = shape.weight_counts
    halves = {b: divided(b, sizes, 2) for b in plan.blocks if b in crowded and b.n_classes > 1}
    slabs = [(team, number) for team in plan.teams for number in range(team.n_slabs)]
    jobs = []
    for block, parts in halves.items():
        held = [keys.weights(block), *(keys.duals(*slab, block) for slab in slabs)]
        held = [key for key in held if key in ledger.parcels]
        jobs.append(Job(partial(_split, held=held, parts=parts), held))
    ledger.run("split", jobs)
    return replace(plan, blocks=tuple(part for b in plan.blocks for part in halves.get(b, [b])))


def _split(desk: Desk, held: list[Key], parts: tuple[Block, ...]) -> None:
    """Each of these parcels has a line for each class, and a key that ends with the block."""
    for key in held:
        whole = Weights(*desk[key]) if key[0] == "weights" else Weights.of(Csr(*desk[key]))
        for part in parts:
            classes = Block(part.first - parts[0].first, part.n_classes).classes
            lines = Csr.of(whole.matrix(2**31 - 1, classes))
            if key[0] == "weights":
                desk.put(keys.weights(part), Weights.of(lines))
            else:
                desk.put((*key[:-1], part.first), lines if len(lines.data) else None)
