"""A running fit as HTML: the same in a notebook and on the scheduler's page."""

from . import html, svg
from .status import Status, duration


def card(status: Status, client: str = "") -> str:
    """The figures, the gap curve and the grid of matches. `client` says whose fit it is."""
    resumed = f", resumed after {status.resumed_after:,}" * (status.resumed_after > 0)
    gap = status.gap.removeprefix("= ") or "not measured yet"
    if status.curve and status.curve[-1].number < status.pass_number:
        gap += f" after pass {status.curve[-1].number:,}"
    facts = {"client": client} if client else {}
    facts["classes"] = status.layout or "not counted yet"
    facts["pass"] = f"{status.pass_number:,}{resumed}"
    facts["gap"] = f"{gap} (tol {status.tol:g})"
    facts |= {"began": status.began, "as of": status.as_of, "elapsed": duration(status.seconds)}
    if load := status.load:
        workers = load.n_workers
        where = "" if workers is None else f" on {workers:,} worker{'s' * (workers != 1)}"
        facts["threads"] = f"{load.threads:,}{where}"
        holder = "the fullest worker" if where else "this process"
        facts["memory"] = f"{load.most_bytes / 1e6:,.0f} MB in {holder}"
        if status.running:
            facts["busy"] = f"{load.busy_cores:.1f} cores"
    pictures = [svg.gap_curve(status.curve, status.tol, status.seconds)]
    pictures += [svg.match_grid(status.grid)] if status.running and status.grid else []
    return html.table(status.title, facts, note=status.doing, pictures=pictures, mood=status.mood)
