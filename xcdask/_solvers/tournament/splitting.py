"""Split blocks that have outgrown the plan, with their weights and the duals against them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..._kernels.arrays import Csr, Weights
from ..._planning.plan import Plan, Shape
from ..._planning.teams import Block, divided
from ..._runtime.fit_state import FitState, Job
from ..._runtime.keys import Key
from ..._runtime.task_state import TaskState
from ..state import WEIGHTS
from .state import DUALS


def split_blocks(state: FitState, plan: Plan, shape: Shape, crowded: set[Block]) -> Plan:
    """Halve the crowded blocks, and return the plan that results."""
    sizes = shape.weight_counts
    halves = {b: divided(b, sizes, 2) for b in plan.blocks if b in crowded and b.n_classes > 1}
    jobs = []
    for block, parts in halves.items():
        duals = [key for key in state.keys(DUALS) if key.numbers[-1] == block.first]
        jobs.append(Job(partial(_split, duals=duals, parts=parts), [WEIGHTS(block.first), *duals]))
    state.run("split", jobs)
    return replace(plan, blocks=tuple(part for b in plan.blocks for part in halves.get(b, [b])))


def _split(state: TaskState, duals: list[Key[Csr]], parts: tuple[Block, ...]) -> None:
    for part, lines in _lines(state[WEIGHTS(parts[0].first)], parts):
        state.put(WEIGHTS(part.first), Weights.of(lines))
    for key in duals:
        for part, lines in _lines(Weights.of(state[key]), parts):
            state.put(DUALS(*key.numbers[:-1], part.first), lines if len(lines.data) else None)


def _lines(whole: Weights, parts: tuple[Block, ...]) -> Iterator[tuple[Block, Csr]]:
    for part in parts:
        classes = Block(part.first - parts[0].first, part.n_classes).classes
        yield part, Csr.of(whole.matrix(2**31 - 1, classes))
