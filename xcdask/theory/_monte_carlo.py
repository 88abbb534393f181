"""Expectations over the noise g_ic, which is drawn in small pieces and never kept."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from operator import add
from typing import Any, Self

import dask.array as da
import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_random_state, check_scalar

from .._io.chunks import CHUNK_VALUES
from .._io.csr import as_csr, row_slice
from .._kernels.columns import ColumnMap
from .._runtime.reductions import reduce_chunks
from .._utils.checks import check_positive
from .._utils.norms import lp_norm
from ._arguments import check_ball, dual_exponent
from ._sample import Sample

Noise = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
DualNorm = Callable[[np.ndarray, csr_array], np.ndarray]

_BLOCK_VALUES = 2**21  # of a piece of noise, or of the sums of a block of classes
_SLAB_ROWS = 4096  # at most, so that a block of noise can be many classes wide


class Estimate(float):
    """A Monte Carlo result: a float with a `standard_error`, which is NaN after a single draw."""

    standard_error: float

    def __new__(cls, value: float, standard_error: float = math.nan) -> Self:
        estimate = super().__new__(cls, value)
        estimate.standard_error = float(standard_error)
        return estimate


def gaussian_complexity(
    X: Any,
    *,
    n_classes: int,
    p: float = 2.0,
    radius: float = 1.0,
    n_draws: int = 20,
    random_state: Any = None,
) -> Estimate:
    """Estimate (Λ/n) E ‖(Σ_i g_ic x_i)_c‖_{2,p*} for standard normal g_ic, at any p ≥ 1.

    The same seed gives the same value however X is chunked. X is read once for each block of
    classes, so persist or store one that is costly to compute.
    """
    return _complexity(_normals, X, n_classes, p, radius, n_draws, random_state)


def rademacher_complexity(
    X: Any,
    *,
    n_classes: int,
    p: float = 2.0,
    radius: float = 1.0,
    n_draws: int = 20,
    random_state: Any = None,
) -> Estimate:
    """As `gaussian_complexity`, with random signs for the g_ic."""
    return _complexity(_signs, X, n_classes, p, radius, n_draws, random_state)


def strongly_convex_bound(
    X: Any,
    *,
    n_classes: int,
    dual_norm: DualNorm,
    strong_convexity: float,
    level: float,
    n_draws: int = 20,
    random_state: Any = None,
) -> Estimate:
    """Estimate (1/n) √((2πΛ/β) E Σ_i ‖(g_ic x_i)_c‖_*²), a bound on the complexity of {f ≤ Λ}.

    The regulariser f is never negative, and is β-strongly convex in some norm: β is
    `strong_convexity` and Λ is `level`. The matrix (g_ic x_i)_c has rank one, so it is passed as
    its factors. `dual_norm(noise, rows)` gets a NumPy array (m, classes) and a SciPy CSR array
    (m, columns), and returns m numbers: the dual norm of the outer product of each pair of rows.
    """
    check_scalar(n_classes, "n_classes", Integral, min_val=2)
    check_scalar(n_draws, "n_draws", Integral, min_val=1)
    check_positive(strong_convexity, "strong_convexity")
    check_positive(level, "level")
    if not callable(dual_norm):
        raise TypeError(f"dual_norm must be a function of (noise, rows), not {dual_norm!r}")
    squares = partial(_dual_squares, dual_norm, n_classes, n_draws, _seed(random_state))
    sample = Sample.of(X)
    mean = _mean(reduce_chunks("dual-norms", squares, add, _numbered_slabs(sample)))
    bound = math.sqrt(2 * math.pi * level / strong_convexity * mean) / sample.n_rows
    # To first order, a square root halves a relative error.
    return Estimate(bound, bound * mean.standard_error / (2 * mean) if mean else 0.0)


def _complexity(
    noise: Noise, X: Any, n_classes: int, p: float, radius: float, n_draws: int, random_state: Any
) -> Estimate:
    check_ball(n_classes, radius)
    check_scalar(n_draws, "n_draws", Integral, min_val=1)
    dual_p, seed = dual_exponent(p), _seed(random_state)
    sample = Sample.of(X)
    # The sums of all classes in all draws are independent and alike, so a block may span draws.
    lengths = _sum_lengths(noise, sample, int(n_draws) * int(n_classes), seed)
    norms = np.array([lp_norm(draw, dual_p) for draw in lengths.reshape(n_draws, n_classes)])
    return _mean(norms * radius / sample.n_rows)


def _sum_lengths(noise: Noise, sample: Sample, count: int, seed: int) -> np.ndarray:
    """`count` independent draws of ‖Σ_i g_i x_i‖."""
    slabs, numbers = _numbered_slabs(sample)
    columns = ColumnMap.of(sample.columns, intercept=False)
    width = max(_BLOCK_VALUES // max(columns.n_columns, *slabs.chunks[0]), 1)
    lengths = np.empty(count)
    for first in range(0, count, width):
        block = lengths[first : first + width]
        noisy_sums = partial(_noisy_sums, noise, columns, len(block), (seed, first))
        sums = reduce_chunks("noisy-sums", noisy_sums, add, [slabs, numbers])
        block[:] = np.linalg.norm(sums, axis=0)
    return lengths


def _numbered_slabs(sample: Sample) -> tuple[da.Array, da.Array]:
    """The rows, cut in a way that depends on their contents alone, and each slab's number.

    So neither the noise nor the order of additions depends on how the user chunked them.
    """
    height = CHUNK_VALUES * sample.n_rows // max(sample.n_values, 1)
    slabs = sample.rows.rechunk({0: min(max(height, 1), _SLAB_ROWS)}, method="tasks")
    return slabs, da.arange(slabs.numblocks[0], chunks=1)


def _noisy_sums(
    noise: Noise,
    columns: ColumnMap,
    width: int,
    seeds: tuple[int, int],
    slab: csr_array,
    number: np.ndarray,
) -> np.ndarray:
    """A slab's share of Σ_i g_ic x_i for a block of classes, (columns used, width)."""
    rng = np.random.default_rng([*seeds, number.item()])
    rows = columns.encode(slab).matrix(columns.n_columns)
    return rows.T @ noise(rng, (rows.shape[0], width))


def _dual_squares(
    dual_norm: DualNorm,
    n_classes: int,
    n_draws: int,
    seed: int,
    slab: csr_array,
    number: np.ndarray,
) -> np.ndarray:
    """A slab's share of Σ_i ‖(g_ic x_i)_c‖_*², for each draw."""
    rng = np.random.default_rng([seed, number.item()])
    slab, height = as_csr(slab), max(_BLOCK_VALUES // int(n_classes), 1)
    totals = np.zeros(n_draws)
    for start in range(0, slab.shape[0], height):
        rows = row_slice(slab, start, start + height).astype("f8")
        n_rows = rows.shape[0]
        for draw in range(n_draws):
            norms = np.asarray(dual_norm(_normals(rng, (n_rows, n_classes)), rows), "f8")
            if norms.shape != (n_rows,) or not (np.isfinite(norms) & (norms >= 0)).all():
                raise ValueError(
                    f"dual_norm must return a finite number, not negative, for each of its "
                    f"{n_rows} rows. It returned an array of shape {norms.shape}"
                )
            totals[draw] += np.square(norms).sum()
    return totals


def _normals(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_normal(shape)


def _signs(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return np.where(rng.integers(2, size=shape, dtype=bool), 1.0, -1.0)


def _seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def _mean(draws: np.ndarray) -> Estimate:
    spread = draws.std(ddof=1) if len(draws) > 1 else math.nan
    return Estimate(draws.mean(), spread / math.sqrt(len(draws)))
