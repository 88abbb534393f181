"""The Schatten-norm SVM.

    minimise  (K/2) m_p(σ(W))² + C Σ_i s_i max_c h_ic

where m_p is the power mean of K singular values. It is split as `strips` describes, with ρ = 1. The
losses are Crammer-Singer's tournament, whose blocks simply hold P + V. The regulariser's step keeps
the singular vectors of S and shrinks its singular values, so Z = M S, where M comes from the
eigenvectors of the classes × classes Gram matrix S Sᵀ.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..._kernels.arrays import Csr
from ..._planning.plan import Needs, Plan, Shape
from ..._planning.teams import Block
from ..._runtime.fit_state import Job
from ..._runtime.keys import Key, Kind
from ..._runtime.paged import Reader, Writer
from ..._runtime.task_state import TaskState
from ..._utils.norms import conjugate_exponent, regulariser, shrunk
from ..fit import Fit
from ..state import VECTORS
from . import strips
from .squared_norm import SquaredNorm
from .strips import CELL, ITERATES, Iterates, Strip

_MIXER = Kind("mixer", np.ndarray, travels=True)  # M, flat
_GRAM = Kind("gram", np.ndarray, ("part",), travels=True)  # the sum over some strips, flat
_GRAM_COPIES = 5  # the matrix, its eigenvectors, LAPACK's workspace and M
_MOST_SUMS = 16  # tasks that each add up part of a Gram matrix


@dataclass(frozen=True)
class Schatten(SquaredNorm):
    """The regulariser."""

    p: float

    kinds = (ITERATES,)
    stores_V = False  # the blocks hold a prior too

    def needs(self, shape: Shape) -> Needs:
        """The weights are dense, and a task may hold the Gram matrix."""
        n_classes = len(shape.class_rows)
        return Needs(dense_height=n_classes, gram_bytes=8 * _GRAM_COPIES * n_classes**2)

    def shrink(self, fit: Fit, factor: float) -> None:
        """The blocks hold P, so S and Z must shrink with them."""
        fit.state.change("start", ITERATES, partial(_shrunk_iterates, factor=factor))

    def before_pass(self, fit: Fit, number: int) -> None:
        """Move the prior."""
        if number > 1:
            _for_weights(fit, _cut)
            _decompose(fit, _next_S, partial(_put_mixer, p=self.p))
            with _one_thread():  # here too, or the task that ends first would lift the limit
                strips.for_strips(fit, "shrink", _move_prior, _MIXER())
            _for_weights(fit, _join)
            fit.state.forget(CELL, _MIXER)

    def summarise(self, state: TaskState, block: Block, plan: Plan, V: Iterable[Csr]) -> None:
        """Cut V into cells."""
        strips.put_block(state, block, plan, Csr.stacked([*V]).matrix(plan.n_columns).toarray())

    def values(
        self, fit: Fit, summaries: Sequence[Any], squares: np.ndarray
    ) -> tuple[float, float]:
        of_V = _decompose(fit, strips.load_strip, _singular_values)
        _for_weights(fit, _cut)
        of_W = _decompose(fit, strips.load_strip, _singular_values)
        fit.state.forget(CELL)
        return regulariser(of_V, conjugate_exponent(self.p)), regulariser(of_W, self.p)


def _for_weights(fit: Fit, task: Callable[..., None]) -> None:
    plan = fit.plan
    jobs = [
        Job(
            partial(task, block=b, plan=plan),
            [VECTORS(b.first), *strips.block_cells(b, plan)],
            owner=b,
        )
        for b in plan.blocks
    ]
    fit.state.run("transpose", jobs)


def _decompose(fit: Fit, load: Callable[..., np.ndarray], use: Callable[..., Any]) -> Any:
    """`use(state, gram)`, for the Gram matrix of the strips that `load` gives."""
    plan, every = fit.plan, strips.strips(fit.plan)
    n_sums = min(len(plan.blocks), len(every), _MOST_SUMS)
    parts, jobs = [_GRAM(number) for number in range(n_sums)], []
    for number, part in enumerate(parts):
        chosen = every[number::n_sums]
        reads = [key for strip in chosen for key in strips.strip_keys(strip, plan)]
        jobs.append(Job(partial(_add_up, chosen=chosen, plan=plan, load=load, part=part), reads))
    with _one_thread():
        fit.state.run("gram", jobs)
        (result,) = fit.state.run("eigenvalues", [Job(partial(_use, parts=parts, use=use), parts)])
    fit.state.forget(_GRAM)
    return result


def _one_thread() -> Any:
    """Dask has the cores, and BLAS rounds differently with more threads."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


def _add_up(
    state: TaskState,
    chosen: list[Strip],
    plan: Plan,
    load: Callable[..., np.ndarray],
    part: Key[np.ndarray],
) -> None:
    gram = np.zeros((plan.n_classes, plan.n_classes))
    with _one_thread():
        for strip in chosen:
            matrix = load(state, strip, plan).astype("f8")  # squaring would lose the small values
            gram += matrix @ matrix.T
    state.put(part, gram.ravel())


def _use(state: TaskState, parts: list[Key[np.ndarray]], use: Callable[..., Any]) -> Any:
    gram = sum(state[part] for part in parts)
    with _one_thread():
        return use(state, np.reshape(gram, (math.isqrt(np.size(gram)), -1)))


def _singular_values(state: TaskState, gram: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(np.linalg.eigvalsh(gram), 0))


def _put_mixer(state: TaskState, gram: np.ndarray, p: float) -> None:
    """M halves the classes' mean, as it would at p = 2, which leaves the prior without one.

    The mean is zero at the optimum. Shrunk as a small singular value, it would swing with the
    multipliers.
    """
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    squares, vectors = np.linalg.eigh(gram)
    vectors -= vectors.mean(axis=0)
    sizes = np.sqrt(np.maximum(squares, 0))
    kept = np.divide(shrunk(sizes, p), sizes, out=np.zeros_like(sizes), where=sizes > 0)
    state.put(_MIXER(), ((vectors * kept) @ vectors.T + 0.5 / len(gram)).astype("f4").ravel())


def _next_S(state: TaskState, strip: Strip, plan: Plan) -> np.ndarray:
    return Iterates.load(state, strip, plan).next_S(strips.load_strip(state, strip, plan))


def _move_prior(state: TaskState, strip: Strip, plan: Plan) -> None:
    """The cells go from P + V to the new P + V."""
    W, old = strips.load_strip(state, strip, plan), Iterates.load(state, strip, plan)
    S = old.next_S(W)
    with _one_thread():
        new = Iterates(S, state[_MIXER()].reshape(len(S), -1) @ S)
    new.put(state, strip)
    W += new.prior() - old.prior()
    strips.put_strip(state, strip, plan, W)


def _shrunk_iterates(iterates: Iterates, factor: float) -> Iterates:
    return Iterates(*(array * np.float32(factor) for array in iterates))


def _cut(state: TaskState, block: Block, plan: Plan) -> None:
    vectors = Reader(state.pages(VECTORS(block.first)), block).take(block)
    strips.put_block(state, block, plan, vectors.matrix(plan.n_columns).toarray())


def _join(state: TaskState, block: Block, plan: Plan) -> None:
    writer = Writer(state, VECTORS(block.first), plan.page_entries)
    writer.write(Csr.of_dense(strips.load_block(state, block, plan)))
    writer.close()
