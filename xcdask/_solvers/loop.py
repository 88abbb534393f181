"""The outer loop of every solver: passes, and certificates, until the gap is small."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .certificate import Certificate
from .events import Outcome, Record
from .fit import Fit, Review, Solver, Turn
from .pacing import Pacing

_PATIENCE = 100  # passes, before a fit that cannot beat zero weights gives up

Callback = Callable[[Record], Any]


class Stopping(NamedTuple):
    """When a fit ends."""

    tol: float
    max_iter: int
    callbacks: tuple[Callback, ...]  # each gets every record, and may answer True


@dataclass
class LoopState:
    """All that the loop remembers from pass to pass."""

    pacing: Pacing = field(default_factory=Pacing)
    history: list[Record] = field(default_factory=list)
    certificate: Certificate | None = None  # of the weights as they are
    finished: bool = False


def run_passes(
    solver: Solver,
    fit: Fit,
    loop: LoopState,
    stopping: Stopping,
    began: float,
    after_pass: Callable[[], None],
) -> Certificate:
    """Go on from `loop`, and keep it up to date. Seconds count from the clock's time `began`."""
    pacing, history, listener, stop_asked = loop.pacing, loop.history, fit.listener, False
    tol = stopping.tol
    listener.begun(fit.plan, history)
    began -= history[-1]["seconds"] if history else 0

    def review(within: float) -> Certificate | None:
        listener.certifying()
        found = solver.certify(fit, Review(pacing.passes, pacing.estimate, within))
        if not isinstance(found, Certificate):
            history[-1]["sampled_gap"] = found
            pacing.reviewed(found)
            return None
        history[-1] |= _bounds(found)
        pacing.certified(found.gap)
        return found

    loop.finished = _is_over(loop, stopping)
    while not loop.finished:
        searched = solver.certificate_searches and pacing.just_reviewed
        searches = pacing.just_reviewed or pacing.search_due(tol)
        turn = Turn(pacing.passes + 1, searches and not searched, pacing.estimate)
        listener.pass_begun(turn.number, turn.searches, fit.plan)
        pacing.played(searches, *solver.play_pass(fit, turn))
        history.append({"pass": pacing.passes, "scan": searches, "estimated_gap": pacing.estimate})
        if pacing.certificate_overdue:
            loop.certificate = review(math.inf)
        elif pacing.certificate_due(tol) or (
            solver.certificate_searches and pacing.search_due(tol)
        ):
            loop.certificate = review(tol)
        else:
            loop.certificate = None
        history[-1]["seconds"] = time.perf_counter() - began
        listener.pass_played(history[-1])
        answers = [callback(dict(history[-1])) for callback in stopping.callbacks]
        stop_asked = any(answer is True or answer is np.True_ for answer in answers)
        loop.finished = stop_asked or _is_over(loop, stopping)
        after_pass()
    certificate = loop.certificate = loop.certificate or review(math.inf)
    assert certificate is not None
    history[-1]["seconds"] = time.perf_counter() - began
    outcome: Outcome = "stopped by a callback" if stop_asked else "stopped short of tol"
    listener.ended(history[-1], "converged" if certificate.gap <= tol else outcome)
    return certificate


def certify_again(solver: Solver, fit: Fit, loop: LoopState) -> None:
    """Replace the last pass's certificate, if it has one."""
    if loop.certificate:
        found = solver.certify(fit, Review(loop.pacing.passes, loop.pacing.estimate, math.inf))
        assert isinstance(found, Certificate)
        loop.certificate = found
        loop.history[-1] |= _bounds(found)


def _bounds(certificate: Certificate) -> Record:
    return {"primal": certificate.primal, "dual": certificate.dual, "gap": certificate.gap}


def _is_over(loop: LoopState, stopping: Stopping) -> bool:
    certificate, passes = loop.certificate, loop.pacing.passes
    converged = certificate is not None and certificate.gap <= stopping.tol
    futile = certificate is not None and certificate.futile and passes >= _PATIENCE
    return converged or futile or passes >= stopping.max_iter
