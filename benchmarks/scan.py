"""How near the exact scan comes to what one core can do, in multiply-adds and in cache reads."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
import numba
import numpy as np

import xcdask
from xcdask._kernels.panels import DENSE
from xcdask._kernels.simd import line_aligned, load_tile, store_lanes, zero_tile
from xcdask._utils.sizes import LANES

from .datasets import load, parser
from .report import publish, publish_hardware

SETS = ("aloi", "debdocs", "wordnet")
CACHED_BYTES = {"the first cache": 2**14, "the second": 2**19}
STEPS, REPEATS = 2**24, 3


@numba.njit
def _stream(weights: np.ndarray, out: np.ndarray) -> None:
    """The scan's own multiply-add, on weights that come in order, and nothing else."""
    total, mask = zero_tile(), weights.size - 1
    for step in range(STEPS):
        total = total + load_tile(weights, step * LANES & mask) * out[0]
    store_lanes(out, 0, total)


def _least_seconds(call: Callable[[], Any]) -> float:
    ends = [time.process_time()]
    for _ in range(REPEATS):
        call()
        ends.append(time.process_time())
    return float(np.diff(ends).min())


def _peak(n_bytes: int) -> float:
    weights, out = line_aligned(np.zeros, 1, n_bytes // 4), np.zeros(LANES, "f4")
    return STEPS * LANES / _least_seconds(lambda: _stream(weights, out))


def _line(folder: Path, peaks: list[float]) -> list[str]:
    data = load(folder)
    fitted = xcdask.WestonWatkinsSVC(random_state=0).fit(data.X, data.y)._fitted.weights
    rows = fitted.columns.encode(data.X_test)
    uses, dense, listed = np.bincount(rows.indices, minlength=fitted.columns.n_columns), 0, 0
    for panel in fitted._each_panel():
        is_dense = panel.columns["stop"] == DENSE
        dense += uses[is_dense].sum() * len(panel.tiles) * LANES
        listed += uses[~is_dense] @ (panel.columns["stop"] - panel.columns["start"])[~is_dense]
    seconds = _least_seconds(lambda: fitted.top_k(data.X_test, 1))
    scores, rate = data.X_test.shape[0] * len(fitted.classes), (dense + listed) / seconds
    counts = (f"{each / scores:.1f}" for each in (dense, listed, 1e9 * seconds))
    return [f"`{folder.name}`", *counts, f"{rate / 1e9:.1f}", *(f"{rate / p:.0%}" for p in peaks)]


def _lines(data: Path, peaks: list[float]) -> Iterator[list[str]]:
    with dask.config.set(num_workers=1):
        yield from (_line(data / name, peaks) for name in SETS)


def main() -> None:
    """Write the table."""
    data, peaks = parser(__doc__).parse_args().data, list(map(_peak, CACHED_BYTES.values()))
    heading = "set|dense multiply-adds a score|listed|ns a score|multiply-adds a ns"
    for name, peak in zip(CACHED_BYTES, peaks, strict=True):
        heading += f"|of the {peak / 1e9:.1f} from {name}"
    publish("benchmarks", "scan", heading, _lines(data, peaks))
    publish_hardware("benchmarks", "scan")


if __name__ == "__main__":
    main()
