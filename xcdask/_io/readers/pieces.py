"""Text files, compressed or not, as a stream of pieces that each hold whole lines."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from .files import TextFile, plain_lines

PIECE_LENGTH = 3_000_000  # characters: about one part of a store
MAX_LINE_LENGTH = 2**26


class Piece(NamedTuple):
    """Whole lines of one file, in UTF-8, each ended by a plain newline."""

    file: str
    first_line: int
    text: bytes

    def place(self, position: int) -> str:
        """Return `file:line` for a position in the text."""
        line = self.first_line + self.text.count(b"\n", 0, position)
        return f"{self.file}:{line}"


def read_pieces(file: TextFile) -> Iterator[Piece]:
    """Read a file once, from start to end."""
    line = 1
    with file.open() as stream:
        while text := _read_lines(stream, file, line):
            piece = Piece(file.name, line, text)
            line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            yield piece


def _read_lines(stream: IO[str], file: TextFile, first_line: int) -> bytes:
    try:
        text = stream.read(PIECE_LENGTH)
        rest = stream.readline(MAX_LINE_LENGTH + 1)
    except Exception as error:  # each decompressor has errors of its own
        if file.compression is None:
            raise
        raise ValueError(
            f"{file.name}: cannot be read as {file.compression}; is it cut short? ({error})"
        ) from error
    last_line = text.rfind("\n") + 1
    if len(text) - last_line + len(rest) - rest.endswith("\n") > MAX_LINE_LENGTH:
        line = first_line + text.count("\n")
        raise ValueError(
            f"{file.name}:{line}: the line that starts {(text[last_line:] + rest[:20])[:20]!r} "
            f"is longer than the limit of {MAX_LINE_LENGTH:,} characters"
        )
    text = plain_lines(text + rest)
    if text and not text.endswith("\n"):
        text += "\n"
    return text.encode("utf-8", "surrogateescape")
