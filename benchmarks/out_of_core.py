"""Fits from Zarr, under a memory limit and on worker processes."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from .datasets import parser, store
from .generated import Recipe
from .measure import alone
from .report import publish, publish_hardware
from .stored import fit

HEADING = (
    "rows|their MB|on|limit|added MB|blocks|slabs|seconds|passes|a review|a sweep|gap|accuracy"
)
MOST_PASSES = 70
THREADS_AND_PROCESSES = {"1 thread": (1, 0), "2 threads": (2, 0), "2 processes": (1, 2)}


def _line(folder: Path, limit: str, on: str) -> list[Any]:
    run = alone(fit, folder, *THREADS_AND_PROCESSES[on], memory_limit=limit, max_iter=MOST_PASSES)
    return [
        f"{run.n_rows:,}",
        f"{run.plan.rows_bytes / 1e6:,.0f}",
        on,
        limit,
        f"{run.added_bytes / 1e6:,.0f}",
        len(run.plan.blocks),
        sum(team.n_slabs for team in run.plan.teams),
        f"{run.seconds:.1f}",
        len(run.history),
        *(f"{run.median(reviewed):.1f}" for reviewed in (True, False)),
        f"{run.history[-1]['gap']:.3f}",
        f"{run.accuracy:.3f}",
    ]


def _real(data: Path) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = store(data / "debdocs", Path(name))
        for on, limit in product(["2 threads", "2 processes"], ["auto", "200MB"]):
            yield _line(folder, limit, on)


def _generated(sizes: list[int]) -> Iterator[list[Any]]:
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as name:
            Recipe().write(Path(name), n_rows)
            yield _line(Path(name), "500MB", "1 thread")


def main() -> None:
    """Write a table for `debdocs`, and one for generated rows."""
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, nargs="*", default=[260_000, 2_600_000])
    arguments.add_argument("--generated-only", action="store_true")
    options = arguments.parse_args()
    if not options.generated_only:
        publish("benchmarks", "limited", HEADING, _real(options.data))
        publish_hardware("benchmarks", "out_of_core")
    if options.rows:
        publish("benchmarks", "rows", HEADING, _generated(options.rows))
        publish_hardware("benchmarks", "rows")


if __name__ == "__main__":
    main()
