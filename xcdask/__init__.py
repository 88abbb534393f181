"""Exact linear multi-class SVMs for very many classes, out of core, on Dask."""

from ._estimators.saving import load
from ._estimators.svc import CrammerSingerSVC, TopKSVC, WestonWatkinsSVC
from ._readers.svmlight import read_svmlight
from ._storage.dataset import from_zarr, to_zarr

__all__ = [
    "CrammerSingerSVC",
    "TopKSVC",
    "WestonWatkinsSVC",
    "from_zarr",
    "load",
    "read_svmlight",
    "to_zarr",
]
