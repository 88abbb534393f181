"""A preload for Dask's scheduler: `dask scheduler --preload xcdask.dashboard`.

The first fit adds the page `/xcdask` to the dashboard in any case. With this, it is there from
the start.
"""

import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from distributed.comm import get_address_host
from distributed.utils import format_dashboard_link

from ._display.scheduler import install

__all__ = ["dask_setup"]


def dask_setup(scheduler: Any) -> None:
    """Add the page, and log its address below the dashboard's. Dask calls this."""
    install(scheduler)
    host, link = get_address_host(scheduler.address), "/"
    with suppress(KeyError):  # Dask's `dashboard.link` names a variable that is not set here
        link = format_dashboard_link(host, scheduler.http_server.port)
    logging.getLogger("distributed.scheduler").info("xcdask fits at:  %s", urljoin(link, "xcdask"))
