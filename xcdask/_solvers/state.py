"""The kinds of state that every solver has. Teams and blocks go by their first class."""

import numpy as np

from .._kernels.arrays import Slab, Weights
from .._kernels.slab_sets import SlabSets
from .._runtime.keys import Kind

SLAB = Kind("slab", Slab, ("team", "slab"))  # absent if it has no rows
# With several labels a row, a slab has these beside it, and its `labels` are the sizes of the sets.
SETS = Kind("sets", SlabSets, ("team", "slab"))
WEIGHTS = Kind("weights", Weights, ("block",))
SHARED = Kind("shared", np.ndarray, travels=True)  # added to every class's vector, if there is one
