"""Exact linear multi-class SVMs for very many classes, out of core, on Dask."""

import lazy_loader

from ._migrations import pickles as _pickles
from ._utils.version import __version__ as __version__

_pickles.register()

# The public names are listed in __init__.pyi. Each is imported when it is first used, so that
# `xcdask --help` need not wait for numba and scikit-learn, nor a worker for what only clients use.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__:  # an import takes a second or two, in which the user may press stop
        from ._utils.stop_button import spare_local_workers

        spare_local_workers()
    return _load(name)
