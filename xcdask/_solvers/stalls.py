"""Problems that no steps can solve quickly, which are worth a warning before the first pass."""

import warnings
from functools import partial
from itertools import chain

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._kernels.rows import add_column_squares
from .._runtime.fit_state import Job
from .._runtime.keys import Key, Keys, Kind
from .._runtime.task_state import TaskState
from .._utils.messages import Argument, Either, Message
from .fit import Fit
from .state import SLAB

_MOST_NAMED = 8  # more columns than this are the bulk of the rows
# A column's mean square over that of all the smaller ones together: enough alone, and enough if C
# times that mean square is large too.
_DWARFING, _DOMINANT, _LARGE = 1000, 25, 100
_UNEVEN, _HEAVY = 1000, 10_000  # a row's weight over the typical one; and C s q
_FAINT = 3e-6  # C s q, for a typical row

_Weighed = tuple[float, float, int]  # of a slab's row weights: the largest, Σ log, and the count
_SQUARES = Kind("column squares", np.ndarray, ("part",), travels=True)


def warn_of_stall(cause: Message) -> None:
    """Say so now, and not after hours."""
    message = Message("This fit is likely to stall. ", *cause.parts)
    warnings.warn(message, ConvergenceWarning, stacklevel=2)


def likely_stall(fit: Fit, C: float) -> Message | None:
    """The cause, if the rows have one that would hold up any solver."""
    slabs, n_columns = fit.state.keys(SLAB), fit.plan.n_columns
    parts = [_SQUARES(part) for part in range(min(len(slabs), fit.plan.threads))]
    jobs = []
    for number, part in enumerate(parts):
        chosen: Keys = [*slabs[number :: len(parts)]]
        jobs.append(Job(partial(_measure, slabs=chosen, size=n_columns, part=part), chosen, [part]))
    weighed = fit.state.add("start", jobs)
    rank = partial(_rank, parts=parts, size=len(fit.columns.originals))
    (largest,) = fit.state.run("start", [Job(rank, parts, ())])
    fit.state.forget(_SQUARES)
    return _dominant_columns(fit, C, *largest) or _heavy_rows(fit, C, [*chain(*weighed)])


def faint_margins(fit: Fit, C: float) -> Message | None:
    """If a row pays only for its worst rivals, float32 must tell their hinges apart."""
    score = C * fit.rows.mean_square * fit.rows.mass / fit.shape.class_rows.sum()
    if not 0 < score < _FAINT:
        return None
    return Message(
        f"Rows have length {fit.rows.mean_square**0.5:.2g}, so with ",
        Argument("C", C),
        f" the scores are about {score:.1g}, too small to rank beside a margin of 1. Scale rows to "
        "length 1, or raise ",
        Argument("C"),
        ".",
    )


def _heavy_rows(fit: Fit, C: float, weighed: list[_Weighed]) -> Message | None:
    """Where such rows contradict each other, their duals must climb as high, in steps of 1."""
    if not weighed:
        return None
    heaviest, logs, counts = np.transpose(weighed)
    most, typical = heaviest.max(), np.exp(logs.sum() / counts.sum())
    if most < _UNEVEN * typical or C * most * fit.rows.mean_square < _HEAVY:
        return None
    return Message(
        f"Some rows weigh {most:.2g}, where {typical:.2g} is typical. Cap the sample and class "
        f"weights at about {_UNEVEN // 10} times the typical one."
    )


def _dominant_columns(
    fit: Fit, C: float, columns: np.ndarray, squares: np.ndarray, rest: np.ndarray
) -> Message | None:
    """A step's length is set by the row's, so a few large columns leave the rest untrained."""
    n_rows = int(fit.shape.class_rows.sum())
    for count, (square, smaller) in enumerate(zip(squares, rest, strict=True), 1):
        ratio = _DOMINANT if C * square > _LARGE * n_rows else _DWARFING
        if square > ratio * smaller > 0:
            numbers = np.sort(fit.columns.originals[columns[:count]]).tolist()
            return _advice(numbers, (square / smaller) ** 0.5)
    return None


def _advice(columns: list[int], factor: float) -> Message:
    several = len(columns) > 1
    return Message(
        f"Column{'s' * several} {', '.join(map(str, columns))}",
        Either(" of X, counted from 0,", ""),
        f" {'are' if several else 'is'} about {float(f'{factor:.2g}'):,.0f} times as large as the "
        f"rest of a row. Centre and scale {'those columns' if several else 'that column'} alone, "
        f"to a size of 1 or less, or leave {'them' if several else 'it'} out. Scaling whole rows "
        "would only shrink the other columns.",
    )


def _measure(state: TaskState, slabs: Keys, size: int, part: Key[np.ndarray]) -> list[_Weighed]:
    """Put the columns' sums of squares, and weigh the rows, in one reading of the slabs."""
    squares, weighed = np.zeros(size, "f4"), []
    for key in slabs:
        add_column_squares((slab := state[key]).rows, squares)
        weights = slab.sample_weights
        weighed.append((float(weights.max()), float(np.log(weights).sum(dtype="f8")), len(weights)))
        del slab, weights  # before the next one is read
    state.put(part, squares)
    return weighed


def _rank(
    state: TaskState, parts: list[Key[np.ndarray]], size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The largest columns, their sums of squares, and those of all that are smaller than each."""
    squares = np.zeros(size, "f4")
    for part in parts:
        squares += state[part][:size]
    columns, largest, rest = [], [], []
    for _ in range(min(_MOST_NAMED, size // 2)):
        columns.append(int(squares.argmax()))
        largest.append(float(squares[columns[-1]]))
        squares[columns[-1]] = 0
        rest.append(squares.sum(dtype="f8"))
    return np.array(columns, int), np.array(largest), np.array(rest)
