"""The gap curve and the grid of matches, as SVG that needs no script and suits any theme."""

import math
from collections.abc import Sequence

from .html import Picture, render
from .status import Grid, Point, duration

_TOP, _BOTTOM, _LEFT, _RIGHT = 24, 166, 46, 356
_FRAME = {"top": _TOP, "bottom": _BOTTOM, "left": _LEFT, "right": _RIGHT}
_MOST_TICKS = 5


def gap_curve(curve: Sequence[Point], tol: float, seconds: float) -> Picture:
    """The gap against time, on a logarithmic scale that reaches down to `tol`."""
    points = [point for point in curve if point.drawable]
    powers = [math.log10(gap) for gap in (tol, *(point.gap for point in points))]
    low, high = min(powers) - 0.15, max(*powers, 0) + 0.15
    seconds = max(seconds, *(point.seconds for point in points), 0.01)

    def x(time: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * time / seconds, 1)

    def y(power: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (power - low) / (high - low), 1)

    decades = range(math.floor(high), math.ceil(low) - 1, -math.ceil((high - low) / 6))
    svg = render(
        "gap_curve.svg",
        frame=_FRAME,
        decades=[(y(power), f"{10.0**power:g}") for power in decades],
        times=[(x(time), label) for time, label in _times(seconds)],
        tol=y(powers[0]),
        places=[
            (x(p.seconds), y(power), p.certified)
            for p, power in zip(points, powers[1:], strict=True)
        ],
    )
    return Picture(svg, f"A chart of the duality gap over {duration(seconds)}")


def match_grid(grid: Grid) -> Picture:
    """Rounds by blocks: a cell darkens as its blocks play."""
    svg = render("match_grid.svg", frame=_FRAME, rounds=grid)
    return Picture(svg, "A chart of the blocks that have played in this pass")


def _times(seconds: float) -> list[tuple[float, str]]:
    """Round times from 0 up, and their labels."""
    unit, name = (3600, "h") if seconds > 10_800 else (60, "min") if seconds > 180 else (1, "s")
    span = seconds / unit
    power = 10 ** math.floor(math.log10(span / _MOST_TICKS))
    step = next(n * power for n in (1, 2, 5, 10, 20) if span / (n * power) < _MOST_TICKS)
    return [(n * step * unit, f"{n * step:g} {name}") for n in range(int(span / step) + 1)]
