"""How a fit's time grows with the rows of one table, on one thread, beside Omikuji's."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask

import xcdask

from . import trees
from .datasets import Split, load_table, warm_up
from .measure import Cost, alone, measured
from .report import publish, publish_hardware

MOST_PEER_ROWS = 10**6


def _ours(data: Split) -> tuple[Cost, int, float]:
    warm_up(model := xcdask.WestonWatkinsSVC(random_state=0))
    with dask.config.set(num_workers=1):
        _, cost = measured(lambda: model.fit(data.X, data.y))
        return cost, model.n_iter_, model.score(data.X_test, data.y_test)


def _lines(folders: list[Path]) -> Iterator[list[Any]]:
    for data in map(load_table, folders):
        cost, passes, accuracy = alone(_ours, data)
        line = [f"{len(data.y):,}", f"{data.y.max() + 1:,}", passes, *_figures(cost, accuracy)]
        if len(data.y) > MOST_PEER_ROWS:
            yield [*line, "", "", ""]
        else:
            cost, best = alone(trees.omikuji, data)
            yield [*line, *_figures(cost, (best[:, 0] == data.y_test).mean())]


def _figures(cost: Cost, accuracy: float) -> list[str]:
    return [f"{cost.cpu_seconds:,.0f}", f"{cost.peak_bytes / 1e6:,.0f}", f"{accuracy:.3f}"]


def main() -> None:
    """Write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each with train.csv and test.csv")
    heading = "rows|classes|passes|CPU seconds|peak MB|accuracy|Omikuji's seconds|peak MB|accuracy"
    publish("benchmarks", "growth", heading, _lines(parser.parse_args().folders))
    publish_hardware("benchmarks", "growth")


if __name__ == "__main__":
    main()
