"""Fits from Zarr on one thread, under a memory limit, beside the same fit without one."""

import math
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.io.test_s3 import make_bucket, server_command

from .datasets import parser, store
from .generated import Recipe
from .measure import alone
from .report import publish, publish_hardware, published
from .stored import Run, fit

LIMITS = {"debdocs": ["200MB"], "geonames": ["600MB", "250MB"], "debfiles": ["300MB"]}
PARTS = [*LIMITS, "storage", "rows"]
HEADING = (
    "set|limit|weights|teams|passes|CPU seconds|over none|added MB|with `score`|GB moved"
    "|over a blocked join|accuracy"
)
MOST_PASSES = 70


def _megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.0f}"


def _over_a_join(run: Run) -> str:
    """In a pass, that moves 2 W + D ⌈2 W / M⌉ bytes, where neither rows nor weights fit."""
    W, D, M = run.model_bytes, run.plan.rows_bytes, run.plan.memory_limit
    join = len(run.history) * (2 * W + D * math.ceil(2 * W / M))
    return "" if run.plan.keeps_slabs else f"{run.traffic[1] / join:.1f}"


def _limited(name: str, source: Path) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as temporary:
        folder, free = store(source, Path(temporary)), None
        for limit in ["auto", *LIMITS[name]]:
            run = alone(fit, folder, 1, memory_limit=limit)
            free = free or run
            yield [
                f"`{name}`",
                limit,
                "stored" if run.plan.stores_weights else "built",
                len(run.plan.teams),
                len(run.history),
                f"{run.cpu_seconds:,.0f}",
                f"{run.cpu_seconds / free.cpu_seconds:.2f}",
                *map(_megabytes, (run.added_bytes, run.scoring_bytes)),
                f"{run.traffic[1] / 1e9:,.1f}",
                _over_a_join(run),
                f"{run.accuracy:.3f}",
            ]


def _storage(source: Path) -> Iterator[list[Any]]:
    """Needs SeaweedFS's `weed`, as the tests do."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as temporary:
        folder = store(source, Path(temporary))
        (served := folder / "served").mkdir()
        command, options = server_command(served, "127.0.0.1")
        places = {
            "work files on a local disk": {},
            "and a checkpoint there": {"checkpoint": folder / "checkpoint"},
            "work files on S3": {"work_dir": "s3://bucket/work", "storage_options": options},
        }
        with subprocess.Popen(command, cwd=served, stderr=subprocess.DEVNULL) as server:
            try:
                make_bucket(options)
                runs = {
                    name: alone(fit, folder, 1, memory_limit="200MB", **place)
                    for name, place in places.items()
                }
            finally:
                server.kill()
        saved = sum(path.stat().st_size for path in folder.glob("checkpoint/*/*/*"))
    local = runs["work files on a local disk"].seconds
    for name, run in runs.items():
        size = _megabytes(saved) if "checkpoint" in places[name] else ""
        yield [name, f"{run.seconds:.0f}", f"{run.seconds / local:.2f}", size]


def _generated(sizes: list[int]) -> Iterator[list[Any]]:
    first = None
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as name:
            Recipe().write(Path(name), n_rows)
            run = alone(fit, Path(name), 1, memory_limit="500MB", max_iter=MOST_PASSES)
        first = first or run
        yield [
            f"{run.n_rows:,}",
            *map(_megabytes, (run.plan.rows_bytes, run.scoring_bytes)),
            sum(team.n_slabs for team in run.plan.teams),
            len(run.history),
            f"{run.cpu_seconds:,.0f}",
            f"{run.cpu_seconds / first.cpu_seconds:.1f}",
            f"{run.accuracy:.3f}",
        ]


def main() -> None:
    """Write the tables. Those of the parts that are left out stay as they are."""
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments.add_argument("--debfiles", type=Path, help="a folder with its train.csv and test.csv")
    arguments.add_argument("--rows", type=int, nargs="+", default=[260_000, 2_600_000])
    options = arguments.parse_args()
    sources = {name: options.data / name for name in LIMITS} | {"debfiles": options.debfiles}
    for name in (name for name in LIMITS if name in options.parts and sources[name]):
        lines = [*_limited(name, sources[name])]
        others = [line for line in published("benchmarks", "limited") if line[0] != f"`{name}`"]
        publish("benchmarks", "limited", HEADING, sorted(others + lines, key=lambda line: line[0]))
        publish_hardware("benchmarks", "out_of_core")
    if "storage" in options.parts:
        heading = "`debdocs` under 200MB|seconds|over a local disk|checkpoint MB"
        publish("benchmarks", "storage", heading, _storage(sources["debdocs"]))
    if "rows" in options.parts:
        heading = "rows|their MB|added MB|slabs|passes|CPU seconds|over the first|accuracy"
        publish("benchmarks", "rows", heading, _generated(options.rows))
        publish_hardware("benchmarks", "rows")


if __name__ == "__main__":
    main()
