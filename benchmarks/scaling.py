"""How time and memory grow with the classes and fall with the workers, on generated rows."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from distributed import Client
from matplotlib.figure import Figure

from .generated import Recipe
from .measure import alone
from .report import publish, publish_hardware, save_figure
from .stored import Run, fit

N_ROWS = 120_000
BASE = Recipe(n_classes=10_000, n_columns=200_000, row_words=40)
CLASSES = (1_000, 10_000, 100_000)
SHAPES = {
    "rows of 4,000 words": (BASE._replace(n_classes=500, row_words=4000), 2400),
    "three classes hold 83% of the rows": (BASE._replace(n_classes=1000, skew=2.0), N_ROWS),
}


def _run(recipe: Recipe, n_rows: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        recipe.write(Path(folder), n_rows)
        return alone(fit, Path(folder))


def _on_workers(counts: list[int], scheduler: str | None, shared: str | None) -> Iterator[Run]:
    """The counts must descend, since a scheduler's spare workers are retired on the way."""
    with tempfile.TemporaryDirectory(dir=shared) as folder:
        BASE.write(Path(folder), N_ROWS)
        for count in counts:
            if scheduler:
                with Client(scheduler) as client:
                    client.wait_for_workers(count)
                    if spare := list(client.nthreads())[count:]:
                        client.retire_workers(spare)
            yield alone(fit, Path(folder), 1, cluster=scheduler or count, work_dir=folder)


def _line(title: str, run: Run) -> list[Any]:
    figures = f"{run.seconds:.1f}", f"{run.scoring_bytes / 1e6:,.0f}", len(run.history)
    return [
        title,
        f"{run.n_rows:,}",
        *figures,
        f"{run.history[-1]['gap']:.3f}",
        f"{run.accuracy:.3f}",
    ]


def _plot(by_classes: dict[int, Run], by_workers: dict[int, Run]) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    time, memory, speed = figure.subplots(1, 3)
    time.loglog(list(by_classes), [run.seconds for run in by_classes.values()], "o-")
    memory.semilogx(
        list(by_classes), [run.scoring_bytes / 1e6 for run in by_classes.values()], "o-"
    )
    time.set(xlabel="classes", ylabel="seconds")
    memory.set(xlabel="classes", ylabel="added MB", ylim=0)
    counts, first = list(by_workers), by_workers[min(by_workers)].seconds
    speed.plot(counts, [first / run.seconds for run in by_workers.values()], "o-", label="measured")
    speed.plot(counts, [count / counts[0] for count in counts], ":", color="grey", label="ideal")
    speed.set(xlabel="worker processes", ylabel="speed-up", xticks=counts, ylim=0)
    speed.legend()
    save_figure(figure, "scaling")


def main() -> None:
    """Write the table and the plot."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--scheduler", help="its address: workers beyond each count are retired")
    parser.add_argument("--shared", help="a folder that the scheduler's workers see too")
    options = parser.parse_args()
    counts = sorted(set(options.workers), reverse=True)
    runs = dict(zip(counts, _on_workers(counts, options.scheduler, options.shared), strict=True))
    by_workers = dict(sorted(runs.items()))
    by_classes = {n: _run(BASE._replace(n_classes=n), N_ROWS) for n in CLASSES}
    lines = [_line(f"{n:,} classes", run) for n, run in by_classes.items()]
    lines += [
        _line(f"10,000 classes, {n} worker process(es)", run) for n, run in by_workers.items()
    ]
    lines += [_line(title, _run(*shape)) for title, shape in SHAPES.items()]
    publish("benchmarks", "scaling", "set|rows|seconds|added MB|passes|gap|accuracy", lines)
    _plot(by_classes, by_workers)
    publish_hardware("benchmarks", "scaling")


if __name__ == "__main__":
    main()
