"""The search over C against cold fits, and pruning's size against its accuracy."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
import numpy as np

import xcdask

from .datasets import Split, load, parser, warm_up
from .report import publish, publish_hardware

VALUES = (0.1, 0.3, 1, 3)
THRESHOLDS = (0, 0.001, 0.003, 0.01, 0.03, 0.1)


def _searches(name: str, data: Split) -> Iterator[list[Any]]:
    """A search of one value is a cold fit, on the same split."""

    def results(values: Any) -> list[dict[str, Any]]:
        search = xcdask.ValidationSearch(model, values, refit=False, random_state=0)
        return search.fit(data.X, data.y).results_

    warm_up(model := xcdask.WestonWatkinsSVC(random_state=0))
    for way, found in (("search", results(VALUES)), ("cold", [results(C)[0] for C in VALUES])):
        each = (f"{r['seconds']:.1f} s, {r['n_iter']} passes, {r['score']:.3f}" for r in found)
        yield [f"`{name}`, {way}", *each, f"{sum(r['seconds'] for r in found):.1f} s"]


def _latency(model: Any, data: Split) -> float:
    """The median seconds of `predict` on single rows."""
    rows, ends = [data.X_test[[i]] for i in range(0, 10_000, 10)], []
    for row in rows:
        model.predict(row)
        ends.append(time.perf_counter())
    return float(np.median(np.diff(ends)))


def _prunings(data: Split) -> Iterator[list[Any]]:
    model = xcdask.WestonWatkinsSVC(random_state=0).fit(data.X, data.y)
    for threshold in THRESHOLDS:
        pruned = model.prune(threshold)
        with tempfile.TemporaryDirectory() as folder:
            pruned.save(Path(folder, "model"))
            latency = _latency(xcdask.load(Path(folder, "model")), data)
            size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        accuracy = pruned.score(data.X_test, data.y_test)
        yield [
            threshold,
            f"{pruned.coef_.nnz:,}",
            f"{size / 1e6:.0f}",
            f"{accuracy:.4f}",
            f"{latency * 1e3:.2f}",
        ]


def main() -> None:
    """Write the two tables."""
    data = parser(__doc__).parse_args().data
    dask.config.set(num_workers=1)
    lines = (line for name in ("wordnet", "news20") for line in _searches(name, load(data / name)))
    publish("benchmarks", "search", "|".join(["", *(f"C = {C}" for C in VALUES), "in all"]), lines)
    heading = "threshold|weights|MB saved|accuracy|ms for one row"
    publish("benchmarks", "pruning", heading, _prunings(load(data / "debdocs")))
    publish_hardware("benchmarks", "tuning")


if __name__ == "__main__":
    main()
