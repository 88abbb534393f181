"""The gap curve and the grid of matches, as SVG that needs no script and suits any theme."""

import math
from collections.abc import Sequence

from .status import Point, duration

_BLUE, _ORANGE, _GREEN = "#2a7fc9", "#f08c1a", "#2f9e5b"
_HEIGHT, _TOP, _BOTTOM = 190, 24, 166
_WIDTH, _LEFT, _RIGHT = 380, 46, 356
_MOST_TICKS = 5


def gap_curve(curve: Sequence[Point], tol: float, seconds: float) -> str:
    """The gap against time, on a logarithmic scale that reaches down to `tol`."""
    points = [point for point in curve if point.drawable]
    powers = [math.log10(gap) for gap in (tol, *(point.gap for point in points))]
    low, high = min(powers) - 0.15, max(*powers, 0) + 0.15
    seconds = max(seconds, *(point.seconds for point in points), 0.01)

    def x(time: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * time / seconds, 1)

    def y(power: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (power - low) / (high - low), 1)

    parts = [_text(0, 12, "duality gap", "start")]
    parts.append(_text(_RIGHT - 70, 12, f'<tspan fill="{_BLUE}">━</tspan> estimated', "end"))
    parts.append(_text(_RIGHT, 12, f'<tspan fill="{_ORANGE}">●</tspan> certified', "end"))
    for power in range(math.floor(high), math.ceil(low) - 1, -math.ceil((high - low) / 6)):
        parts.append(_rule(y(power), 'stroke="currentColor" opacity=".15"'))
        parts.append(_text(_LEFT - 6, y(power) + 4, f"{10.0**power:g}", "end"))
    parts.append(_rule(_BOTTOM, 'stroke="currentColor" opacity=".4"'))
    parts += [_text(x(time), _BOTTOM + 16, label, "middle") for time, label in _times(seconds)]
    parts.append(_rule(y(powers[0]), f'stroke="{_GREEN}" stroke-dasharray="4 3"'))
    parts.append(
        _text(_RIGHT + 4, y(powers[0]) + 4, f'<tspan fill="{_GREEN}">tol</tspan>', "start")
    )
    places = [(x(point.seconds), y(power)) for point, power in zip(points, powers[1:], strict=True)]
    line = " ".join(f"{a},{b}" for a, b in places[:1] + places)  # so that one point shows too
    parts.append(
        f'<polyline points="{line}" fill="none" stroke="{_BLUE}" stroke-width="2" '
        'stroke-linecap="round" stroke-linejoin="round"/>'
    )
    for (a, b), point in zip(places, points, strict=True):
        if point.certified:
            parts.append(f'<circle cx="{a}" cy="{b}" r="3.5" fill="{_ORANGE}"/>')
    return _picture(_WIDTH, f"The duality gap over {duration(seconds)}", parts)


def match_grid(shares: Sequence[Sequence[float]], latest: Sequence[tuple[int, int]]) -> str:
    """Teams by teams: a cell darkens as its matches are played."""
    side, recent = _BOTTOM - _TOP, set(map(tuple, latest))
    step = side / len(shares)
    parts = [_text(0, 12, "matches of this pass", "start")]
    for a, row in enumerate(shares):
        for b, share in enumerate(row):
            colour = _ORANGE if (a, b) in recent else _BLUE
            parts.append(
                f'<rect x="{b * step:.1f}" y="{_TOP + a * step:.1f}" width="{step - 1:.1f}" '
                f'height="{step - 1:.1f}" fill="{colour}" opacity="{0.12 + 0.88 * share:.2f}"/>'
            )
    key = f'<tspan fill="{_BLUE}">■</tspan> played <tspan fill="{_ORANGE}">■</tspan> last round'
    parts.append(_text(0, _BOTTOM + 16, key, "start"))
    return _picture(side, "Which teams have met in this pass", parts)


def _times(seconds: float) -> list[tuple[float, str]]:
    """Round times from 0 up, and their labels."""
    unit, name = (3600, "h") if seconds > 10_800 else (60, "min") if seconds > 180 else (1, "s")
    span = seconds / unit
    power = 10 ** math.floor(math.log10(span / _MOST_TICKS))
    step = next(n * power for n in (1, 2, 5, 10, 20) if span / (n * power) < _MOST_TICKS)
    return [(n * step * unit, f"{n * step:g} {name}") for n in range(int(span / step) + 1)]


def _rule(y: float, style: str) -> str:
    return f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y}" y2="{y}" {style}/>'


def _text(x: float, y: float, markup: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="currentColor">{markup}</text>'


def _picture(width: int, label: str, parts: Sequence[str]) -> str:
    return (
        f'<svg role="img" aria-label="{label}" width="{width}" height="{_HEIGHT}" '
        f'viewBox="0 0 {width} {_HEIGHT}" font-size="11">{"".join(parts)}</svg>'
    )
