"""How much firmer than usual a row's own coefficient is tied to the sum of its duals.

Where a class has many rows that point the same way, they can all be out by a little, and that adds
up in its weights. Their multipliers shed such an error at a rate of about ρ / λ, where λ is the
class's size times the rows' mean cosine. A larger ρ shortens every other step, so it grows as √λ.
"""

from functools import partial

import numpy as np

from ..._kernels.open_class import squared_norm
from ..._runtime.fit_state import Job
from ..._runtime.keys import Kind
from ..._runtime.task_state import TaskState
from ..fit import Fit
from ..state import SLAB
from .state import Place, Problem

_MEAN_COSINE = Kind("cosine", float)  # it follows from the slabs, so no snapshot holds it

_PLAIN, _MOST = 40, 8  # the λ up to which it is 1, and the most that it may be
_OF_LABEL_SETS = 3.0  # many more of their duals are at a bound, and do not yield


def stiffness(fit: Fit, problem: Problem) -> float:
    """The factor of every ρ_i, for the class of the median row."""
    if problem.loss.several_labels:
        return _OF_LABEL_SETS
    if problem.loss.n_worst(fit.plan.n_classes):  # most rows spend their whole budget
        return 1.0  # and there a firmer tie is slower
    sizes = np.sort(fit.shape.class_rows)
    if (size := sizes[np.searchsorted(np.cumsum(sizes), sizes.sum() / 2)]) <= _PLAIN:
        return 1.0
    if _MEAN_COSINE() not in fit.state:
        call = partial(_cosines, n_columns=fit.plan.n_columns)
        jobs = [Job(partial(call, place=place), [SLAB(*place)], ()) for place in problem.slabs]
        total, n_pairs = sum(fit.state.run("start", jobs), np.zeros(2))
        fit.state.put(_MEAN_COSINE(), float(total / max(n_pairs, 1)))
    return float(np.clip(size * fit.state.read(_MEAN_COSINE()) / _PLAIN, 1, _MOST**2) ** 0.5)


def _cosines(state: TaskState, place: Place, n_columns: int) -> np.ndarray:
    """Their sum over the ordered pairs of a slab's rows, and the number of those."""
    slab = state[SLAB(*place)]
    direction, n_rows = slab.squares**-0.5 @ slab.rows.matrix(n_columns), len(slab.labels)
    return np.array([squared_norm(direction) - n_rows, n_rows * (n_rows - 1)])
