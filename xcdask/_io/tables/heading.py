"""A table's columns, found by their names as people type them."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from ..._utils.messages import Message

_MOST_LISTED = 30


class MissingColumn(ValueError):
    """A table lacks a column that is needed."""


def spelling(name: str) -> str:
    """What is left of a name without its case, its Unicode form and its stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name.replace("\ufeff", "")).casefold().split())


def find_columns(
    wanted: Sequence[str],
    heading: Sequence[str],
    table: str,
    optional: Sequence[str] = (),
    advice: Sequence[Any] = (),
) -> dict[str, int]:
    """The place of each wanted name in the heading. A name that is exactly right comes first."""
    places = {}
    for name in wanted:
        found = [at for at, each in enumerate(heading) if each == name] or [
            at for at, each in enumerate(heading) if spelling(each) == spelling(name)
        ]
        if len(found) > 1:
            raise ValueError(f"{table} has {len(found)} columns named {name!r}: rename all but one")
        if found:
            places[name] = found[0]
        elif name not in optional:
            lack = f"{table} has no column {name!r}. Its columns are {listed(heading)}."
            raise MissingColumn(Message(lack, *advice))
    return places


def listed(heading: Sequence[str]) -> str:
    """The names, for a message."""
    names = [repr(name.strip()[:60]) for name in heading if name.strip()]
    more = f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
    return ", ".join(names[:_MOST_LISTED]) + more
