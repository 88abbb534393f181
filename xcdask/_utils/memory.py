"""How much memory this process may take."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from dask.utils import parse_bytes

from .messages import Argument, Message

_AUTO_SHARE = 0.5  # of a process's memory: Dask's workers begin to spill and pause above this
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in malloc.h
_HUGE_ARRAY, _MOST_ON_HEAP = 2**22, 2**24  # NumPy asks for huge pages from the first size on
_least_resident = 0  # since the heap was last tidied


def release_memory() -> None:
    """Have glibc return freed memory, which it otherwise keeps for the thread that freed it."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def tidy_heap(slack: int) -> None:
    """Have glibc keep about so many freed bytes for a thread's next task, and return the rest.

    Fresh pages can cost more than the work that fills them, so arrays should reuse the heap. But
    large ones leave holes between the parcels that stay, and so are mapped by themselves.
    """
    global _least_resident
    if not _GLIBC:
        return
    largest = min(max(slack, _HUGE_ARRAY), _MOST_ON_HEAP)
    _GLIBC.mallopt(_M_MMAP_THRESHOLD, largest)
    _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2 * min(slack, largest))
    process = psutil.Process()
    _least_resident = min(_least_resident, resident := process.memory_info().rss)
    if resident > _least_resident + slack:
        release_memory()
        _least_resident = process.memory_info().rss


def parse_memory_limit(limit: Any) -> int | None:
    """Bytes, or None for "auto"."""
    if limit == "auto":
        return None
    try:
        return parse_bytes(limit)
    except (ValueError, AttributeError, OverflowError):
        raise ValueError(
            Message(Argument("memory_limit"), f" must be 'auto' or a size such as '2GB': {limit!r}")
        ) from None


def limit_for(memory_limit: int | str, memory: int | None = None) -> int:
    """In bytes, for a process that may take this much in all; by default, this one."""
    given = parse_memory_limit(memory_limit)
    return int(_AUTO_SHARE * (memory or machine_memory())) if given is None else given


def machine_memory() -> int:
    """The most that this process may take: the machine's memory, or the tightest limit on it."""
    return min([psutil.virtual_memory().total, *_resident_limit(), *cgroup_limits(Path("/"))])


def _resident_limit() -> list[int]:
    """That of `ulimit -m`, which some batch systems set."""
    hard = psutil.Process().rlimit(psutil.RLIMIT_RSS)[1] if psutil.LINUX else 0
    return [hard] * (hard > 0)


def cgroup_limits(root: Path) -> Iterator[int]:
    """Those of this process's cgroup and of each above it, as SLURM and systemd nest them."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                yield int((root / "sys/fs/cgroup" / mount / each / name).read_text())
