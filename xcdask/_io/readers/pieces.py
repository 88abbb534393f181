"""Files as a stream of pieces that each hold whole lines, and the threads that work on those."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any, NamedTuple, TypeVar

import dask
from dask.system import CPU_COUNT

from ..._utils.memory import limit_for
from .files import File

T = TypeVar("T")

PIECE_LENGTH = 3_000_000  # characters: about one part of a store
_MOST_THREADS = 8  # one thread reads, and cannot feed more
_THREAD_BYTES = 80 * 10**6  # the most that work on one piece takes


class Piece(NamedTuple):
    """Whole lines of one file."""

    file: str
    first_line: int
    text: Any  # as it is in the file; or as UTF-8 bytes, with plain newlines

    def place(self, position: int) -> str:
        """Return `file:line` for a position in the text."""
        return f"{self.file}:{self.first_line + _count_lines(self.text[:position])}"


def read_pieces(file: File, longest: int, encoding: str = "utf-8") -> Iterator[Piece]:
    """Read a file once, from start to end. A line may have so many characters."""
    line = 1
    with file.open(encoding) as stream:
        while text := _read_lines(stream, file, line, longest):
            yield Piece(file.name, line, text.removeprefix("\ufeff"))
            line += _count_lines(text)


def pump(work: Callable[..., T], pieces: Iterable[Any], memory_limit: int | str) -> Iterator[T]:
    """The results in order. This thread makes the pieces, while others work on a few at a time."""
    room = limit_for(memory_limit) // _THREAD_BYTES - 1
    n_threads = max(min(dask.config.get("num_workers", None) or CPU_COUNT, _MOST_THREADS, room), 1)
    waiting: deque[Future[T]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for piece in pieces:
            waiting.append(pool.submit(work, piece))
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)


def _count_lines(text: Any) -> int:
    if isinstance(text, bytes):
        return text.count(b"\n")
    return text.count("\n") + ("\r" in text and text.count("\r") - text.count("\r\n"))


def _read_lines(stream: IO[str], file: File, first_line: int, longest: int) -> str:
    try:
        text = stream.read(PIECE_LENGTH)
        rest = stream.readline(longest + 2)
    except UnicodeError as error:
        raise ValueError(f"{file.name} is not in the encoding that was given: {error}") from None
    except Exception as error:  # each decompressor has errors of its own
        if file.compression is None:
            raise
        raise ValueError(
            f"{file.name}: cannot be read as {file.compression}; is it cut short? ({error})"
        ) from error
    last_line = max(text.rfind("\n"), text.rfind("\r")) + 1
    if len(text) - last_line + len(rest.rstrip("\r\n")) > longest:
        raise ValueError(
            f"{file.name}:{first_line + _count_lines(text)}: the line that starts "
            f"{(text[last_line:] + rest[:20])[:20]!r} is longer than the limit of {longest:,} "
            "characters"
        )
    return text + rest
