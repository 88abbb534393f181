"""The time until a gap reaches `tol`, where that can be told within about twice.

A gap falls by a steady factor each second at best, and as a power of the time at worst. Both lines
are drawn through the recent points, and there is a forecast only when they roughly agree.
"""

import math
from collections.abc import Sequence

import numpy as np

_LEAST_POINTS = 3
_MOST_APART = 2.0  # the ratio of the two forecasts
_MOST_SCATTER = 0.15  # of a point about the line, as a share of the fall that is still to come


def seconds_left(points: Sequence[tuple[float, float]], tol: float, now: float) -> float | None:
    """From the seconds and the gap of each measurement. None if there is no telling."""
    if len(points) < _LEAST_POINTS or not 0 < tol < points[-1][1]:
        return None
    seconds, gaps = np.array(points).T
    recent = slice(-max(int(np.sum(seconds >= seconds[-1] / 2)), _LEAST_POINTS), None)
    seconds, above = seconds[recent], np.log(gaps[recent] / tol)
    if not 0 < seconds[0] < seconds[-1]:
        return None
    soonest = _crossing(seconds, above) - now
    latest = math.exp(min(_crossing(np.log(seconds), above), 100)) - now
    return math.sqrt(soonest * latest) if 0 < soonest <= latest <= _MOST_APART * soonest else None


def _crossing(times: np.ndarray, above: np.ndarray) -> float:
    """When a line through the points reaches 0. Infinite unless they keep to one that falls."""
    slope, start = np.polyfit(times, above, 1)
    scatter = np.abs(start + slope * times - above).max()
    return -start / slope if slope < 0 and scatter <= _MOST_SCATTER * above[-1] else math.inf
