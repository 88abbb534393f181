"""A preload for Dask's scheduler: `dask scheduler --preload xcdask.dashboard`.

The first fit adds the page `/xcdask` to the dashboard in any case. With this, it is there from
the start.
"""

from typing import Any

from ._display.scheduler import install

__all__ = ["dask_setup"]


def dask_setup(scheduler: Any) -> None:
    """Add the page. Dask calls this."""
    install(scheduler)
