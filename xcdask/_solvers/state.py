"""The kinds of state that every solver has. Teams and blocks go by their first class."""

from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Csr, Slab, Weights
from .._kernels.slab_sets import SlabSets
from .._runtime.keys import Kind


class Numbers(NamedTuple):
    """What a slab's rows are known by, however they are dealt. Both are int64."""

    rows: np.ndarray  # their places in X
    pulls: np.ndarray  # with several labels: that times the count of classes, plus the class


SLAB = Kind("slab", Slab, ("team", "slab"))  # absent if it has no rows
# With several labels a row, a slab has these beside it, and its `labels` are the sizes of the sets.
SETS = Kind("sets", SlabSets, ("team", "slab"))
NUMBERS = Kind("numbers", Numbers, ("team", "slab"))  # only in a tournament
VECTORS = Kind("vectors", Csr, ("block",), favoured=True)  # paged: a tournament's stored weights
WEIGHTS = Kind("weights", Weights, ("block",))  # of the model, in as many parts as memory demands
SHARED = Kind("shared", np.ndarray, travels=True)  # added to every class's vector, if there is one
