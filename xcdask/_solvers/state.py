"""The kinds of state that every solver has. Teams and blocks go by their first class."""

import numpy as np

from .._kernels.arrays import Slab, Weights
from .._runtime.keys import Kind

SLAB = Kind("slab", Slab, ("team", "slab"))  # absent if it has no rows
WEIGHTS = Kind("weights", Weights, ("block",))
SHARED = Kind("shared", np.ndarray, travels=True)  # added to every class's vector, if there is one
