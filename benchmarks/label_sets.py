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

TUNING_ROWS = 15_000  # a fifth of them are held out
Solver = Callable[..., trees.Ranked]


def _ours(model: Any, data: Split, **settings: Any) -> trees.Ranked:
    warm_up(model, label_sets=True)
    with dask.config.set(num_workers=1):
        model.set_params(random_state=0, **settings)
        _, cost = measured(lambda: model.fit(data.X, data.y))
        assert model.duality_gap_ <= model.tol
        return trees.Ranked(cost, model.predict_top_k(data.X_test, trees.K)[0])


def _omikuji(data: Split, C: float) -> trees.Ranked:
    return trees.omikuji(data, linear_c=C)


def _napkinxc(data: Split, C: float) -> trees.Ranked:
    return trees.napkinxc(data, liblinear_c=C)


# Each tries its default C, a third of that and three times as much, or the range that suits it.
SOLVERS: dict[str, tuple[Solver, tuple[float, ...]]] = {
    "one-vs-rest, squared hinge": (
        partial(_ours, xcdask.OneVsRestSVC("squared_hinge", fit_intercept=True)),
        (0.3, 1, 3),
    ),
    "Weston-Watkins": (
        partial(_ours, xcdask.WestonWatkinsSVC(fit_intercept=True)),
        (0.03, 0.1, 0.3),
    ),
    "Omikuji": (_omikuji, (0.3, 1, 3)),
    "napkinXC PLT": (_napkinxc, (3, 10, 30)),
}


def _precisions(best: np.ndarray, y: Any) -> list[float]:
    right = (y[np.arange(len(best))[:, None], best].toarray() > 0) & (best >= 0)
    return [right[:, :k].mean() for k in (1, 3, 5)]


def _held_out(data: Split) -> Split:
    rows = np.random.default_rng(0).permutation(data.X.shape[0])[:TUNING_ROWS]
    held, kept = np.split(rows, [len(rows) // 5])
    return Split(data.X[kept], data.y[kept], data.X[held], data.y[held])


def _lines(data: Split) -> Iterator[list[Any]]:
    tuning = _held_out(data)
    for name, (solver, values) in SOLVERS.items():
        scores = [sum(_precisions(alone(solver, tuning, C=C).best, tuning.y_test)) for C in values]
        cost, best = alone(solver, data, C=(C := values[int(np.argmax(scores))]))
        precisions = _precisions(best, data.y_test)
        figures = (f"{each:.3f}" for each in (*precisions, np.mean(precisions)))
        yield [name, C, *figures, f"{cost.cpu_seconds:,.1f}", f"{cost.peak_bytes / 1e6:,.0f}"]


def main() -> None:
    """Write a table for each set."""
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=LABEL_SETS)
    options = arguments.parse_args()
    for name in options.sets:
        heading = f"`{name}`|C|P@1|P@3|P@5|their mean|CPU seconds|peak MB"
        publish("label-sets", name, heading, _lines(load(options.data / name)))
    publish_hardware("label-sets", "label_sets")


if __name__ == "__main__":
    main()
