"""Pieces of HTML, in which all text stays text. Styles are inline, to suit any page and theme."""

from collections.abc import Mapping, Sequence
from html import escape

_CARD = (
    "border:1px solid #8885;border-radius:6px;padding:10px 14px;margin:4px 0;width:fit-content;"
    "font:13px/1.6 system-ui,sans-serif"
)
_ROW = "display:flex;flex-wrap:wrap;gap:8px 24px;align-items:flex-start;margin-top:6px"
_FACTS = "display:grid;grid-template-columns:auto auto;gap:0 14px;margin:0;padding:0;width:auto"
_CELL = "margin:0;padding:0;width:auto;float:none;font-weight:normal;overflow-wrap:anywhere"


def table(
    title: str,
    facts: Mapping[str, str],
    *,
    note: str = "",
    pictures: Sequence[str] = (),
    link: str | None = None,
) -> str:
    """Named facts, one a line, in a frame. Only `pictures` are markup."""
    heading = f'<b>{escape(title)}</b> <span style="opacity:.7;margin:0 8px">{escape(note)}</span>'
    if link:
        heading += f'<a href="{escape(link)}" target="_blank" style="float:right">dashboard</a>'
    lines = "".join(
        f'<dt style="{_CELL};opacity:.7;white-space:nowrap">{escape(name)}</dt>'
        f'<dd style="{_CELL};min-width:13em;max-width:32em">{escape(text)}</dd>'
        for name, text in facts.items()
    )
    # The classes keep Jupyter from reading text between dollar signs as a formula.
    return (
        f'<section class="tex2jax_ignore mathjax_ignore" style="{_CARD}">{heading}'
        f'<div style="{_ROW}"><dl style="{_FACTS}">{lines}</dl>{"".join(pictures)}</div></section>'
    )
