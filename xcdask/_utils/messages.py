"""The text of errors and warnings, in parts, so that the command line can name its own flags."""

from typing import Any, NamedTuple, Self


class Argument(NamedTuple):
    """A parameter that a message names, with a value if it shows one."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return self.name if value is None else f"{self.name}={value}"


class Either(NamedTuple):
    """Words that differ between Python and the command line by more than a name."""

    python: str
    command_line: str

    def __str__(self) -> str:
        return self.python


class Message(str):
    """A text as Python's users should read it, which remembers its parts."""

    parts: tuple[Any, ...]

    def __new__(cls, *parts: Any) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message
