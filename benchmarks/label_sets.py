"""Several labels a row: both of our models beside the label trees, each tuned on held-out rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import numpy as np

import xcdask

from . import trees
from .datasets import LABEL_SETS, Split, load, parser, warm_up
from .measure import alone, measured
from .report import publish, publish_hardware

TUNING_LABELS = 1000  # the commonest, which decide the precision
HELD_ROWS, LIMIT = 5000, "1500MB"
Solver = Callable[..., trees.Ranked]


def _ours(model: Any, data: Split, **settings: Any) -> trees.Ranked:
    warm_up(model, label_sets=True)
    with dask.config.set(num_workers=1):
        model.set_params(random_state=0, memory_limit=LIMIT, **settings)
        _, cost = measured(lambda: model.fit(data.X, data.y))
        assert model.duality_gap_ <= model.tol
        return trees.Ranked(cost, model.predict_top_k(data.X_test, trees.K)[0])


def _omikuji(data: Split, C: float) -> trees.Ranked:
    return trees.omikuji(data, linear_c=C)


def _napkinxc(data: Split, C: float) -> trees.Ranked:
    return trees.napkinxc(data, liblinear_c=C)


def _grid(*values: float, **others: Any) -> list[dict[str, Any]]:
    return [{"C": C, **others} for C in values]


# Each tries three settings: about its default, or in the range that suits it.
SOLVERS: dict[str, tuple[Solver, list[dict[str, Any]]]] = {
    "one-vs-rest, squared hinge": (
        partial(_ours, xcdask.OneVsRestSVC("squared_hinge")),
        _grid(0.25, 0.5, 1, fit_intercept=True),
    ),
    "Weston-Watkins": (
        partial(_ours, xcdask.WestonWatkinsSVC()),
        _grid(0.1, 0.3) + _grid(0.1, fit_intercept=True),
    ),
    "Omikuji": (_omikuji, _grid(0.3, 1, 3)),
    "napkinXC PLT": (_napkinxc, _grid(3, 10, 30)),
}


def _precisions(best: np.ndarray, y: Any) -> list[float]:
    right = (y[np.arange(len(best))[:, None], best.copy()].toarray() > 0) & (best >= 0)
    return [right[:, :k].mean() for k in (1, 3, 5)]


def _held_out(data: Split) -> Split:
    rows = np.random.default_rng(0).permutation(data.X.shape[0])
    held, kept = np.split(rows, [min(len(rows) // 5, HELD_ROWS)])
    y = data.y[:, np.sort(np.argsort(-data.y.getnnz(axis=0), kind="stable")[:TUNING_LABELS])]
    return Split(data.X[kept], y[kept], data.X[held], y[held])


def _lines(data: Split) -> Iterator[list[Any]]:
    tuning = _held_out(data)
    for name, (solver, grid) in SOLVERS.items():
        rankings = (alone(solver, tuning, **settings).best for settings in grid)
        chosen = grid[int(np.argmax([sum(_precisions(best, tuning.y_test)) for best in rankings]))]
        cost, best = alone(solver, data, **chosen)
        named = f"C = {chosen['C']}" + ", intercept" * ("fit_intercept" in chosen)
        precisions = _precisions(best, data.y_test)
        figures = (f"{each:.3f}" for each in (*precisions, np.mean(precisions)))
        yield [name, named, *figures, f"{cost.cpu_seconds:,.1f}", f"{cost.peak_bytes / 1e6:,.0f}"]


def main() -> None:
    """Write a table for each set."""
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=LABEL_SETS)
    options = arguments.parse_args()
    for name in options.sets:
        heading = f"`{name}`|chosen|P@1|P@3|P@5|their mean|CPU seconds|peak MB"
        publish("label-sets", name, heading, _lines(load(options.data / name)))
    publish_hardware("label-sets", "label_sets")


if __name__ == "__main__":
    main()
