"""Tokens that say which process made them, so that others can tell when it has died."""

import hashlib
import os
import socket
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

TOKEN = "[0-9a-f]{32}"  # 12 digits for the machine, 8 for the process, and 12 at random


def new_token() -> str:
    """One that no other call returns."""
    return f"{_machine()}{os.getpid():08x}{uuid.uuid4().hex[:12]}"


def maker_has_died(token: str) -> bool:
    """Whether that is certain. It never is of a process on another machine."""
    if not token.startswith(_machine()):
        return False
    try:
        return psutil.Process(int(token[12:20], 16)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


@cache
def _machine() -> str:
    """The same for two processes only if each can look the other up by its number."""
    facts: list[object] = [socket.gethostname(), os.getuid() if os.name == "posix" else None]
    with suppress(OSError):  # containers and clones may share a host name
        facts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        facts.append(os.readlink("/proc/self/ns/pid"))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
