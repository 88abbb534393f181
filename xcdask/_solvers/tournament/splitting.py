"""Split blocks that have outgrown the plan, with their weights and the duals against them."""

from dataclasses import replace
from functools import partial

from ..._kernels.arrays import Csr, Weights
from ..._planning.teams import Block, divided
from ..._runtime.fit_state import Job
from ..._runtime.keys import Keys
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import WEIGHTS
from .state import DUALS, Place, places


def split_blocks(fit: Fit, crowded: set[Block]) -> bool:
    """Halve the crowded blocks, and change the fit's plan to match. Returns whether any was."""
    blocks = [block for block in fit.plan.blocks if block in crowded and block.n_classes > 1]
    if not blocks:
        return False
    sizes, slabs, jobs = fit.shape.weight_counts, places(fit), []
    halves = {block: divided(block, sizes, 2) for block in blocks}
    for whole, parts in halves.items():
        reads: Keys = [WEIGHTS(whole.first), *(DUALS(*place, whole.first) for place in slabs)]
        call = partial(_take_part, whole=whole, slabs=slabs)
        jobs += [Job(partial(call, part=part), reads, owner=part) for part in parts]
    fit.state.run("split", jobs)
    blocks = [part for block in fit.plan.blocks for part in halves.get(block, [block])]
    fit.plan = replace(fit.plan, blocks=tuple(blocks))
    return True


def _take_part(state: TaskState, whole: Block, part: Block, slabs: list[Place]) -> None:
    def lines(of: Weights) -> Csr:
        return Csr.of(of.matrix(2**31 - 1, Block(part.first - whole.first, part.n_classes).classes))

    state.put(WEIGHTS(part.first), Weights.of(lines(state[WEIGHTS(whole.first)])))
    for place in slabs:
        if duals := state.get(DUALS(*place, whole.first)):
            kept = lines(Weights.of(duals))
            state.put(DUALS(*place, part.first), kept if len(kept.data) else None)
