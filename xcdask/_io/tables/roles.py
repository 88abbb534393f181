"""The columns of a table that are not its features."""

from typing import NamedTuple


class Roles(NamedTuple):
    """Their names, where there are such columns. A model remembers those that it was trained on."""

    label: str | None = None
    label_separator: str | None = None  # between the labels of a set
    weight: str | None = None
    id: str | None = None
