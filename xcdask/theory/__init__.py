"""How the capacity of a linear multi-class model grows with the number of classes.

For n rows x_i, K classes, and the weights W whose class norms ‖w_c‖ have an lp-norm ‖W‖_{2,p} of
at most the radius Λ, everything here estimates, bounds or uses the complexity

    G = (1/n) E sup_W Σ_i Σ_c g_ic w_c·x_i = (Λ/n) E ‖(Σ_i g_ic x_i)_c‖_{2,p*}

where the g_ic are independent standard normals and p* = p/(p − 1). Logarithms are natural.
The covering bound alone goes round G, to the complexity of the best score, which G bounds.
X is a Dask array, or a SciPy, pydata sparse or NumPy matrix. docs/theory.md has the derivations.
"""

from ._bounds import (
    covering_complexity_bound,
    linear_complexity_bound,
    lp_complexity_bound,
    moment_complexity_bound,
    quadratic_complexity_bound,
)
from ._margin import MarginBound, margin_bound
from ._monte_carlo import (
    Estimate,
    gaussian_complexity,
    rademacher_complexity,
    strongly_convex_bound,
)

__all__ = [
    "Estimate",
    "MarginBound",
    "covering_complexity_bound",
    "gaussian_complexity",
    "linear_complexity_bound",
    "lp_complexity_bound",
    "margin_bound",
    "moment_complexity_bound",
    "quadratic_complexity_bound",
    "rademacher_complexity",
    "strongly_convex_bound",
]
