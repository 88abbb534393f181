"""How stores and checkpoints are replaced safely, on any file system.

Each write fills a new folder, a *generation*, and then commits it by replacing one small file.
The older generations go only after that. So no folder is ever renamed, and whenever the writer
dies, the last whole contents can still be read.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .folders import METADATA, Folder


def generations(root: Folder, names: re.Pattern[str]) -> list[Folder]:
    """Those that are there, whole or not, in order of name."""
    return [root / name for name in sorted(root.entries()) if names.fullmatch(name)]


@contextmanager
def new_generation(
    root: Folder,
    name: str,
    names: re.Pattern[str],
    is_committed: Callable[[], bool],
    marker: str = METADATA,
) -> Iterator[Folder]:
    """A folder to fill and commit. If that is done, the other generations go; if not, it goes."""
    folder = root / name
    try:
        folder.create()
        yield folder
    finally:
        # Ask the store what happened: a write that reported an error may still have landed.
        committed = is_committed()
        for each in generations(root, names):
            if (each.path == folder.path) != committed:
                each.remove(marker)
