"""Pieces of HTML, in which all text stays text."""

from collections.abc import Mapping
from html import escape


def table(title: str, facts: Mapping[str, str]) -> str:
    """Named facts, one a line."""
    lines = (
        f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in facts.items()
    )
    return f"<table><caption>{escape(title)}</caption>{''.join(lines)}</table>"
