"""What to take from a table's files, and how they are written."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_ROW = 2**22  # bytes
BATCH_ROWS = 2**14


class Roles(NamedTuple):
    """The columns that are not features. A model remembers those that it was trained on."""

    label: str | Sequence[str] | None = None
    label_separator: str | None = None  # between the labels of a set
    weight: str | None = None
    id: str | None = None
    group: str | None = None
    within: str | None = None

    @property
    def labels(self) -> list[str]:
        """The columns of labels."""
        return [self.label] if isinstance(self.label, str) else [*(self.label or ())]


class Request(NamedTuple):
    """The arguments of `read_table` that each file needs."""

    text: Sequence[str] = ()
    numbers: Sequence[str] = ()
    roles: Roles = Roles()
    optional: Sequence[str] = ()  # of those columns
    heading: Sequence[str] = ()  # for files that have none
    encoding: str = "utf-8"
    decimal: str = "."
    quoting: bool | None = None
    backslash_escapes: bool = False
    memory_limit: int | str = "auto"

    @property
    def names(self) -> list[str]:
        """All the columns to read."""
        others = filter(None, [*self.roles.labels, *self.roles[2:]])
        return [*dict.fromkeys([*self.text, *self.numbers, *others])]
