"""The Schatten-norm SVM.

    minimise  (K/2) m_p(σ(W))² + C Σ_i s_i max_c h_ic

where m_p is the power mean of K singular values. It is split as `strips` describes, with ρ = 1. The
losses are Crammer-Singer's tournament, whose blocks simply hold P + V. The regulariser's step keeps
the singular vectors of S and shrinks its singular values, so Z = M S, where M comes from the
eigenvectors of the classes × classes Gram matrix S Sᵀ.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from .._graph.ledger import Desk, Job, Key
from .._kernels.arrays import Weights
from .._kernels.steps import Rules
from .._norms import conjugate_exponent, regulariser, shrunk
from .._plan import Needs, Plan, Shape
from .._teams import Block
from . import keys, strips
from .certificate import feasible_weights
from .fit import Fit
from .seat import load_weights
from .strips import Split, Strip
from .tournament import Tournament

_MIXER: Key = ("mixer", 0)  # M
_GRAM_COPIES = 5  # the matrix, its eigenvectors, LAPACK's workspace and M
_MOST_SUMS = 16  # tasks that each add up part of a Gram matrix


@dataclass(frozen=True)
class Schatten(Tournament):
    """The solver."""

    top_k: int | None = 1
    p: float = 2.0

    has_inertia: ClassVar[bool] = False  # the blocks hold a prior already

    def needs(self, shape: Shape) -> Needs:
        """The weights are dense, and a task may hold the Gram matrix."""
        n_classes = len(shape.class_rows)
        return Needs(dense_height=n_classes, gram_bytes=8 * _GRAM_COPIES * n_classes**2)

    def adapt(self, fit: Fit, earlier_C: float) -> None:
        """The blocks hold P, so S and Z must shrink with them."""
        super().adapt(fit, earlier_C)
        if earlier_C > self.C:
            shrink = partial(_shrink_split, factor=self.C / earlier_C)
            strips.for_strips(fit.ledger, fit.plan, "start", shrink)

    def play_pass(self, fit: Fit, number: int, scans: bool) -> tuple[float, float]:
        """Move the prior, then play every round."""
        if number > 1:
            _for_weights(fit, _cut)
            _decompose(fit, _next_S, partial(_put_mixer, p=self.p))
            with _one_thread():  # here too, or the task that ends first would lift the limit
                strips.for_strips(fit.ledger, fit.plan, "shrink", _move_prior, _MIXER)
            _for_weights(fit, _join)
            fit.ledger.forget("cell", "mixer")
        return super().play_pass(fit, number, scans)

    def _dual_and_regulariser(self, fit: Fit) -> tuple[float, float]:
        total = sum(self._for_blocks(fit, "certify-dual", _cut_feasible))
        of_V = _decompose(fit, strips.load_strip, _singular_values)
        _for_weights(fit, _cut)
        of_W = _decompose(fit, strips.load_strip, _singular_values)
        fit.ledger.forget("cell")
        return total - regulariser(of_V, conjugate_exponent(self.p)), regulariser(of_W, self.p)


def _for_weights(fit: Fit, task: Callable[..., None]) -> None:
    plan = fit.plan
    jobs = [
        Job(partial(task, block=b, plan=plan), [keys.weights(b), *strips.block_cells(b, plan)])
        for b in plan.blocks
    ]
    fit.ledger.run("transpose", jobs)


def _decompose(fit: Fit, load: Callable[..., np.ndarray], use: Callable[..., Any]) -> Any:
    """`use(desk, gram)`, for the Gram matrix of the strips that `load` gives."""
    plan, every = fit.plan, strips.strips(fit.plan)
    n_sums = min(len(plan.teams), len(every), _MOST_SUMS)
    parts = [("gram", number) for number in range(n_sums)]
    jobs = []
    for part in parts:
        chosen = every[part[1] :: n_sums]
        held = [key for strip in chosen for key in (strip.key, *strips.strip_cells(strip, plan))]
        jobs.append(Job(partial(_add_up, chosen=chosen, plan=plan, load=load, part=part), held))
    with _one_thread():
        fit.ledger.run("gram", jobs)
        return fit.ledger.run("eigenvalues", [Job(partial(_use, parts=parts, use=use), parts)])[0]


def _one_thread() -> Any:
    """Dask has the cores, and BLAS rounds differently with more threads."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


def _add_up(
    desk: Desk, chosen: list[Strip], plan: Plan, load: Callable[..., np.ndarray], part: Key
) -> None:
    gram = np.zeros((plan.n_classes, plan.n_classes))
    with _one_thread():
        for strip in chosen:
            matrix = load(desk, strip, plan).astype("f8")  # squaring would lose the small values
            gram += matrix @ matrix.T
    desk.put(part, [gram.ravel()])


def _use(desk: Desk, parts: list[Key], use: Callable[..., Any]) -> Any:
    gram = sum(desk.take(part)[0] for part in parts)
    with _one_thread():
        return use(desk, np.reshape(gram, (math.isqrt(np.size(gram)), -1)))


def _singular_values(desk: Desk, gram: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(np.linalg.eigvalsh(gram), 0))


def _put_mixer(desk: Desk, gram: np.ndarray, p: float) -> None:
    """M halves the classes' mean, as it would at p = 2, which leaves the prior without one.

    The mean is zero at the optimum. Shrunk as a small singular value, it swings with the levels.
    """
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    squares, vectors = np.linalg.eigh(gram)
    vectors -= vectors.mean(axis=0)
    sizes = np.sqrt(np.maximum(squares, 0))
    kept = np.divide(shrunk(sizes, p), sizes, out=np.zeros_like(sizes), where=sizes > 0)
    desk.put(_MIXER, [((vectors * kept) @ vectors.T + 0.5 / len(gram)).astype("f4").ravel()])


def _next_S(desk: Desk, strip: Strip, plan: Plan) -> np.ndarray:
    return Split.load(desk, strip, plan).next_S(strips.load_strip(desk, strip, plan))


def _move_prior(desk: Desk, strip: Strip, plan: Plan) -> None:
    """The cells go from P + V to the new P + V."""
    W, old = strips.load_strip(desk, strip, plan), Split.load(desk, strip, plan)
    S = old.next_S(W)
    with _one_thread():
        new = Split(S, desk[_MIXER][0].reshape(len(S), -1) @ S)
    new.put(desk, strip)
    W += new.prior() - old.prior()
    strips.put_strip(desk, strip, plan, W)


def _shrink_split(desk: Desk, strip: Strip, plan: Plan, factor: float) -> None:
    Split(*(array * np.float32(factor) for array in Split.load(desk, strip, plan))).put(desk, strip)


def _cut(desk: Desk, block: Block, plan: Plan) -> None:
    strips.put_block(desk, block, plan, load_weights(desk, block).dense(plan.n_columns))


def _cut_feasible(desk: Desk, block: Block, plan: Plan, rules: Rules) -> float:
    total, rebuilt = feasible_weights(desk, block, plan, rules)
    strips.put_block(desk, block, plan, rebuilt.dense(plan.n_columns))
    return total


def _join(desk: Desk, block: Block, plan: Plan) -> None:
    desk.put(keys.weights(block), Weights.of_dense(strips.load_block(desk, block, plan)))
