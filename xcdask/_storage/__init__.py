"""Bytes on disk, as Zarr, to and from arrays in memory."""
