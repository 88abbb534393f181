"""numba's lock, and a cache of machine code that processes on unlike machines can share."""

import hashlib
import pickle
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock as compiler_lock
from numba.core.serialize import dumps

__all__ = ["compiler_lock", "keep_compiled"]


def keep_compiled(dispatcher: Any, sources: str) -> None:
    """Keep a function's machine code for later processes that have these same `sources`."""
    with suppress(RuntimeError):  # nowhere is writable: compile in each process
        dispatcher._cache = _Cache(dispatcher.py_func, sources)


class _Cache(FunctionCache):
    """It has no index. numba's has no lock, and so can lead to the code of another CPU or type.

    Each file is named after all that its code depends on, and is whole or not there.
    """

    def __init__(self, function: Any, sources: str) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base, sources)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(signature, code)


class _Files:
    def __init__(self, folder: Path, name: str, sources: str) -> None:
        self._folder, self._name, self._sources = folder, name, sources

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:4] == zlib.crc32(content[4:]).to_bytes(4) and content[4:]:
                saved_key, code = pickle.loads(content[4:])
                return code if saved_key == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        content, draft = dumps((key, code)), self._folder / f"{uuid.uuid4().hex}.draft"
        try:
            draft.write_bytes(zlib.crc32(content).to_bytes(4) + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        signature, *rest = key
        facts = [*map(str, signature)], rest, self._sources, numba.__version__
        return (
            self._folder
            / f"{self._name}.{hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]}.nbc"
        )
