"""A running fit as HTML: the same in a notebook and on the scheduler's page."""

from . import html, svg
from .status import Status, duration


def card(status: Status) -> str:
    """The figures, the gap curve and, for a tournament, the grid of matches."""
    facts = {
        "pass": f"{status.pass_number:,}",
        "gap": f"{status.gap.removeprefix('= ') or 'not known yet'} (tol {status.tol:g})",
        "elapsed": duration(status.seconds),
    }
    if status.running:
        left = status.seconds_left
        facts["left"] = f"about {duration(left)}" if left else "not known"
    if status.layout:
        facts["classes"] = status.layout
    if load := status.load:
        where = (
            f" on {load.n_workers:,} worker{'s' * (load.n_workers != 1)}"
            if load.n_workers is not None
            else ""
        )
        facts["threads"] = f"{load.threads:,}{where}"
        if status.running:
            facts["busy"] = f"{load.busy_cores:.1f} cores"
        holder = "the fullest worker" if where else "this process"
        facts["memory"] = f"{load.most_bytes / 1e6:,.0f} MB in {holder}"
    pictures = [svg.gap_curve(status.curve, status.tol, status.seconds)]
    if len(status.grid) > 1:
        pictures.append(svg.match_grid(status.grid, status.latest))
    return html.table(status.title, facts, note=status.stage, pictures=pictures, link=status.link)
