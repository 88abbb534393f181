"""Exact linear multi-class SVMs for very many classes, out of core, on Dask."""

import lazy_loader

from . import _migrations
from ._utils.version import __version__ as __version__

_migrations.register()

# The public names are listed in __init__.pyi. Each is imported when it is first used, so that
# `xcdask --help` need not wait for numba and scikit-learn, nor a worker for what only clients use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
