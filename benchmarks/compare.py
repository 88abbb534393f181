"""Our fits beside their peers', each on one thread of a process of its own, one at a time."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import numpy as np
from matplotlib.figure import Figure
from sklearn.svm import LinearSVC

import xcdask

from . import trees
from .datasets import Split, load, parser, warm_up
from .measure import Cost, alone, measured
from .report import publish, publish_hardware, published, save_figure

SETS = ["debdocs", "wordnet", "geonames", "aloi", "lshtc", "clef", "sector", "news20"]
LARGE = {"wordnet": 8410, "debdocs": 10_276, "geonames": 115_122}
HEADLINE = {
    "Weston-Watkins": "xcdask",
    "Omikuji": "",
    "Omikuji, one tree": "",
    "PECOS XR-Linear": "",
    "napkinXC PLT": "",
    "LIBLINEAR one-vs-rest": "LIBLINEAR, timed on a sample of classes",
}
EARLY = {f"Weston-Watkins, tol = {tol}": tol for tol in (0.2, 0.7)}
SAMPLED_CLASSES = 40
MOST_TEST_ROWS = 30_000  # Omikuji takes milliseconds for each
Row = tuple[Cost, float | None, str]  # with the accuracy and a note


def ours(data: Split, model: Any) -> Row:
    """Default settings, kernels already compiled."""
    warm_up(model)
    with dask.config.set(num_workers=1):
        _, cost = measured(lambda: model.set_params(random_state=0).fit(data.X, data.y))
        (labels, _), predicting = measured(lambda: model.predict_top_k(data.X_test, 5))
        first, later = _one_row_seconds(model, data)
    hits = labels == data.y_test[:, None]
    note = (
        f"optimum in {model.dual_objective_:,.0f} – {model.primal_objective_:,.0f}, "
        f"gap {model.duality_gap_:.3f}, {model.n_iter_} passes; "
        f"top-5 {hits.any(axis=1).mean():.3f} in {predicting.seconds:.1f} s; "
        f"one row in {1000 * later:.1f} ms" + f", the first in {first:.0f} s" * (first > 1)
    )
    return cost, hits[:, 0].mean(), note


def _one_row_seconds(model: Any, data: Split) -> tuple[float, float]:
    """Of the first call, and the median of the later ones."""
    rows, ends = [data.X_test[[i]] for i in range(200)], [time.perf_counter()]
    for row in rows:
        model.predict(row)
        ends.append(time.perf_counter())
    return ends[1] - ends[0], float(np.median(np.diff(ends[1:])))


def liblinear_sample(data: Split) -> Row:
    """Timed on a sample of the classes, and scaled up to all of them."""
    classes = np.unique(data.y)
    sample = np.random.default_rng(0).permutation(classes)[:SAMPLED_CLASSES]
    # One call for the whole sample, so that converting X is paid once, as in a full run. The other
    # classes become one more, whose much harder problem is timed apart and taken off.
    X, sampled = data.X.astype("f8"), np.isin(data.y, sample)
    peer = LinearSVC(tol=0.1, dual=True, fit_intercept=False, random_state=0)
    _, both = measured(lambda: peer.fit(X, np.where(sampled, data.y, classes.min() - 1)))
    _, rest = measured(lambda: peer.fit(X, sampled))
    wall, cpu = (np.subtract(both[:2], rest[:2]) * len(classes) / len(sample)).tolist()
    return both._replace(seconds=wall, cpu_seconds=cpu), None, f"from {len(sample)} classes"


def liblinear(data: Split, options: dict[str, str]) -> Row:
    """As scikit-learn ships it, at LIBLINEAR's own default tolerance."""
    peer = LinearSVC(tol=0.1, dual=True, fit_intercept=False, random_state=0, **options)
    _, cost = measured(lambda: peer.fit(data.X, data.y))
    return cost, peer.score(data.X_test, data.y_test), ""


def label_trees(data: Split, peer: Callable[[Split], trees.Ranked]) -> Row:
    """Default settings, but for any that `peer` has been given."""
    cost, best = peer(data)
    hits = best == data.y_test[:, None]
    return cost, hits[:, 0].mean(), f"top-5 {hits.any(axis=1).mean():.3f}"


def _runs(name: str, pecos: str | None) -> Iterator[tuple[Any, ...]]:
    """The solver's name, and the function to call with its further arguments."""

    def our(title: str, model: Any) -> tuple[Any, ...]:
        return title, ours, model

    yield our("Weston-Watkins", xcdask.WestonWatkinsSVC())
    if name in LARGE:
        yield from (our(title, xcdask.WestonWatkinsSVC(tol=tol)) for title, tol in EARLY.items())
        yield "Omikuji", label_trees, trees.omikuji
        yield "Omikuji, one tree", label_trees, partial(trees.omikuji, n_trees=1)
        if pecos:
            yield "PECOS XR-Linear", label_trees, partial(trees.xr_linear, python=pecos)
    if name == "geonames":
        return
    yield our("Crammer-Singer", xcdask.CrammerSingerSVC())
    if name in ("debdocs", "wordnet"):  # too many weights for LIBLINEAR's Crammer-Singer
        yield "napkinXC PLT", label_trees, trees.napkinxc
        yield "LIBLINEAR one-vs-rest", liblinear_sample
    else:
        yield "LIBLINEAR Crammer-Singer", liblinear, {"multi_class": "crammer_singer"}
    if name == "debdocs":
        yield our("lp-norm, p = 4", xcdask.LpNormSVC())
    if name in ("aloi", "wordnet"):
        yield our("top-k, k = 5", xcdask.TopKSVC())
    if name in ("wordnet", "lshtc"):
        yield our("one-vs-rest", xcdask.OneVsRestSVC())
    if name == "lshtc":
        yield "LIBLINEAR one-vs-rest, hinge", liblinear, {"loss": "hinge"}
        yield our("one-vs-rest, squared hinge", xcdask.OneVsRestSVC("squared_hinge"))
        yield "LIBLINEAR one-vs-rest", liblinear, {}
    if name in ("wordnet", "clef"):
        yield our("Lee-Lin-Wahba", xcdask.LeeLinWahbaSVC())
    if name in ("aloi", "lshtc", "clef"):
        yield our("Schatten, p = 4", xcdask.SchattenSVC())


def _table(name: str, data: Split, pecos: str | None) -> Iterator[list[str]]:
    rows = np.sort(np.random.default_rng(0).permutation(len(data.y_test))[:MOST_TEST_ROWS])
    data = data._replace(X_test=data.X_test[rows], y_test=data.y_test[rows])
    for solver, run, *arguments in _runs(name, pecos):
        cost, accuracy, note = alone(run, data, *arguments)
        figures = f"{cost.seconds:,.{1 + (cost.seconds < 2)}f}", f"{cost.peak_bytes / 1e6:,.0f}"
        yield [solver, *figures, "" if accuracy is None else f"{accuracy:.3f}", note]


def _headline() -> Iterator[list[str]]:
    """From the tables as they stand, so that one set can be measured again alone."""
    tables = [{line[0]: line for line in published("benchmarks", name)} for name in LARGE]
    for solver in HEADLINE:
        lines = (table.get(solver) for table in tables)
        cells = ["{1} s, {2} MB, {3}".format(*a).removesuffix(", ") if a else "" for a in lines]
        yield [HEADLINE[solver] or solver, *cells]


def _plot() -> None:
    """Likewise from the tables."""
    curves = {
        "xcdask, tol = 0.05, 0.2 and 0.7": ["Weston-Watkins", *EARLY],
        "Omikuji, three trees and one": ["Omikuji", "Omikuji, one tree"],
        "PECOS XR-Linear": ["PECOS XR-Linear"],
    }
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for name, axes in zip(LARGE, figure.subplots(1, len(LARGE)), strict=True):
        table = {line[0]: line for line in published("benchmarks", name)}
        for (label, solvers), marks in zip(curves.items(), ("o-", "s-", "^"), strict=True):
            lines = [table[solver] for solver in solvers if solver in table]
            seconds = [float(line[1].replace(",", "")) for line in lines]
            axes.plot(seconds, [float(line[3]) for line in lines], marks, label=label)
        axes.set(title=name, xlabel="seconds on one core", xlim=0)
    figure.axes[0].set_ylabel("accuracy")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    save_figure(figure, "peers")


def main() -> None:
    """Write a table for each set, the README's, and the plot."""
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="*", default=SETS)
    arguments.add_argument("--pecos", help="the Python of an environment that has libpecos")
    options = arguments.parse_args()
    for name in options.sets:
        lines = _table(name, load(options.data / name), options.pecos)
        publish("benchmarks", name, f"`{name}`|seconds|peak MB|accuracy|notes", lines)
    publish_hardware("benchmarks", "compare")
    titles = (f"`{name}`, {n_classes:,} classes" for name, n_classes in LARGE.items())
    publish("../README", "headline", "|".join(["", *titles]), _headline())
    _plot()


if __name__ == "__main__":
    main()
