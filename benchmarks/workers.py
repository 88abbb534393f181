"""Fits on real threads and worker processes: their speed-up, and the bytes that they move."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .datasets import parser, store
from .measure import alone
from .report import publish, publish_hardware
from .stored import fit


def _speed_ups(name: str, folder: Path) -> Iterator[list[Any]]:
    places = {"1 thread": (1, 0), "2 threads": (2, 0), "2 worker processes": (1, 2)}
    runs = {place: alone(fit, folder, *how) for place, how in places.items()}
    for place, run in runs.items():
        speed_up = runs["1 thread"].seconds / run.seconds
        yield [
            f"`{name}`",
            place,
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
    """Write a table of seconds for a short fit and a long one, and one of bytes for `wordnet`."""
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as scratch:

        def stored(name: str) -> Path:
            return store(data / name, Path(scratch, name))

        rows = [row for name in ("debdocs", "geonames") for row in _speed_ups(name, stored(name))]
        publish("benchmarks", "workers", "set|on|seconds|speed-up|passes|accuracy", rows)
        heading = "threads a worker|blocks|passes|MB on the network|MB of files|MB in all"
        publish("benchmarks", "traffic", heading, _traffic(stored("wordnet")))
    publish_hardware("benchmarks", "workers")


if __name__ == "__main__":
    main()
