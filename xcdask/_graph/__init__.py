"""Run work as Dask tasks: on threads, or on the current client's cluster."""
