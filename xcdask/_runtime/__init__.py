"""A fit's typed state, and the Dask graphs that change it, on threads or on a cluster."""
