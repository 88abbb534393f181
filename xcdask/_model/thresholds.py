"""The least probability at which answers keep a precision on new rows, with some confidence.

This is Learn then Test (Angelopoulos et al., arXiv:2110.01052). Each threshold is a hypothesis,
that the answers which reach it fall short, and has an exact binomial test. They are tested from
high to low. A test that passes hands its share of the risk on to the next, and one that fails
loses it: this is Wiens's fallback procedure, under which the chance of any false pass is at most
the risk. A few answers can pass no test, so the risk is put down where the probabilities, and not
the labels, say that a test is most likely to pass.

The answers of one *unit*, a group of rows or a row's set of labels, may be right or wrong together.
They count as Kish's effective number, (Σ n)² / Σ n² over units of n answers each. That is an
approximation; with one answer a unit, the test is exact.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

from .._utils.messages import Argument, Either, Message
from .._utils.queries import check_share

CONFIDENCE = 0.9
STEPS = 10_000
THRESHOLDS = np.arange(STEPS + 1) / STEPS
NO_EVIDENCE = Message(
    "This model was calibrated by an earlier release, which kept no rows to test a threshold on: ",
    Either("calibrate it again", "train it again with --calibrate"),
)
# Where the risk is put down, as shares of the best count of answers, and how much of it at each.
_STARTS = ((0.25, 0.2), (0.5, 0.2), (1.0, 0.6))
_MOST_ROWS = 1000  # times as many as there are: past that, an estimate of the need means nothing


class Threshold(NamedTuple):
    """What the test found."""

    probability: Any  # infinite if no threshold passed
    n_accepted: int  # the answers that reach it, among the rows of the test
    refusal: Message | None = None  # why none passed

    def or_warning(self) -> float:
        """The probability, for a caller who has been told to expect infinity."""
        if self.refusal:
            warnings.warn(self.refusal, stacklevel=3)
        return self.probability


class Yields(NamedTuple):
    """Of the answers that each of some rules would give, from the strictest rule on."""

    answers: np.ndarray
    right: np.ndarray
    squares: np.ndarray  # Σ n²
    expected: np.ndarray  # the sum of their probabilities


class Evidence(NamedTuple):
    """Answers to held-out rows, by their probability, in steps."""

    n_rows: int
    counts: np.ndarray  # int64 (3, steps): the answers, the right ones, and what they add to Σ n²

    @classmethod
    def of(cls, chances: np.ndarray, right: np.ndarray, units: np.ndarray) -> "Evidence":
        """From (rows, answers) arrays, and each row's unit."""
        steps, units = steps_of(chances.ravel()), np.repeat(units, chances.shape[1])
        order = np.lexsort((-steps, units))
        before = np.arange(len(order)) - np.searchsorted(units[order], units[order])
        sums = None, right.ravel()[order], 2 * before + 1
        counts = [np.bincount(steps[order], each, STEPS + 1) for each in sums]
        return cls(len(chances), np.array(counts, "i8"))

    def threshold(self, precision: float, confidence: float) -> Threshold:
        """The least that passes."""
        used = np.flatnonzero(self.counts[0])[::-1]
        expected = np.cumsum(self.counts[0, used] * THRESHOLDS[used])
        answers, right, squares = self.counts[:, used].cumsum(axis=1)
        counts = Yields(answers, right, squares, expected)
        last, refusal = last_safe(counts, self.n_rows, precision, confidence)
        if refusal:
            return Threshold(np.inf, 0, refusal)
        return Threshold(float(THRESHOLDS[used[last]]), int(answers[last]))


def last_safe(
    counts: Yields, n_rows: int, precision: float, confidence: float
) -> tuple[int, Message | None]:
    """The last rule that passes; or else why none does."""
    check_share(precision, "precision")
    check_share(confidence, "confidence")
    answers, right, squares, expected = counts
    size, found, expected = answers * (answers / squares), right / answers, expected / answers
    if (last := _last_pass(size, found, expected, precision, 1 - confidence)) is not None:
        return last, None
    cause = f"No threshold gives a precision of {precision:g} with a confidence of "
    cause += f"{confidence:g}, on the evidence of {n_rows:,} different rows. "
    # The best of many shares flatters, so it counts only as far as the probabilities agree.
    likely = np.minimum(found, expected)
    for times in np.geomspace(1.2, _MOST_ROWS, 40):
        if _last_pass(times * size, likely, expected, precision, 1 - confidence) is not None:
            return 0, Message(cause, f"About {float(f'{times * n_rows:.2g}'):,.0f} would give one.")
    least = np.log(max(1 - confidence, 1e-300)) / np.log(min(max(precision, 1e-9), 1 - 1e-9))
    surest = f"the surest here are right about {likely.max(initial=0):.0%} of the time"
    advice = (
        f"It takes at least {np.ceil(least):,.0f} sure answers that are all right, and "
        f"{surest if len(likely) else 'none here is so sure'}. Train on more rows, or lower "
    )
    return 0, Message(cause, advice, Argument("precision"), ".")


def steps_of(chances: np.ndarray) -> np.ndarray:
    """The highest threshold that each reaches, in float32, in which NumPy would compare them."""
    return np.searchsorted(THRESHOLDS[1:].astype("f4"), chances, side="right")


def _last_pass(
    size: np.ndarray, found: np.ndarray, expected: np.ndarray, precision: float, risk: float
) -> int | None:
    """The arrays are of the answers that reach each threshold, from the highest down."""
    if not len(size):
        return None
    best = size[_p_values(size, expected, precision).argmin()]
    fewest = np.flatnonzero(precision**size <= risk * _STARTS[0][1])[:1]  # that could ever pass
    shares = np.zeros(len(size))
    for part, share in _STARTS:
        shares[max([np.argmax(size >= part * best), *fewest])] += share * risk
    last, held = None, 0.0
    for at, p_value in enumerate(_p_values(size, found, precision).tolist()):
        held += shares[at]
        last, held = (at, held) if held and p_value <= held else (last, 0.0)
    return last


def _p_values(size: np.ndarray, share_right: np.ndarray, precision: float) -> np.ndarray:
    """The chance of at least so many right answers, if each is right with just this precision."""
    right = size * share_right
    return np.where(right > 0, betainc(np.maximum(right, 1e-9), size - right + 1, precision), 1)
