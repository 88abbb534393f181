"""Fits on real threads and worker processes: their speed-up, and the bytes that they move."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .datasets import parser, store
from .measure import alone
from .report import publish, publish_hardware
from .stored import fit


def _speed_ups(folder: Path) -> Iterator[list[Any]]:
    places = {"1 thread": (1, 0), "2 threads": (2, 0), "2 worker processes": (1, 2)}
    runs = {name: alone(fit, folder, *how) for name, how in places.items()}
    for name, run in runs.items():
        speed_up = runs["1 thread"].seconds / run.seconds
        yield [
            name,
            f"{run.seconds:.1f}",
            f"{speed_up:.2f}",
            len(run.history),
            f"{run.accuracy:.3f}",
        ]


def _traffic(folder: Path) -> Iterator[list[Any]]:
    for threads in (1, 8):
        run = alone(fit, folder, threads, 2)
        moved = (f"{each / 1e6:,.0f}" for each in (*run.traffic, sum(run.traffic)))
        yield [threads, len(run.plan.blocks), len(run.history), *moved]


def main() -> None:
    """Write a table of seconds for `debdocs`, and one of bytes for `wordnet`."""
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        heading = "`debdocs` on|seconds|speed-up|passes|accuracy"
        publish(
            "benchmarks", "workers", heading, _speed_ups(store(data / "debdocs", Path(name, "a")))
        )
        heading = "threads a worker|blocks|passes|MB on the network|MB of files|MB in all"
        publish(
            "benchmarks", "traffic", heading, _traffic(store(data / "wordnet", Path(name, "b")))
        )
    publish_hardware("benchmarks", "workers")


if __name__ == "__main__":
    main()
