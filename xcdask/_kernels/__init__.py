"""Arithmetic on arrays, compiled by numba.

Kernels never allocate. Their callers do, with NumPy, so every byte can be counted against the
memory limit and large arrays get huge pages.
"""
