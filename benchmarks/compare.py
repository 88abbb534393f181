"""Our fits beside their peers', each in a process of its own, one at a time."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import dask
import numpy as np
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import LinearSVC

import xcdask

from .datasets import Split, load, parser, warm_up
from .measure import Cost, alone, measured
from .report import publish, publish_hardware

SETS = ["debdocs", "wordnet", "aloi", "lshtc", "clef", "sector", "news20"]
SAMPLED_CLASSES = 40
Row = tuple[Cost, float | None, str]  # with the accuracy and a note


def ours(data: Split, model: Any, threads: int) -> Row:
    """Default settings, kernels already compiled."""
    warm_up(model)
    with dask.config.set(num_workers=threads):
        _, cost = measured(lambda: model.set_params(random_state=0).fit(data.X, data.y))
        (labels, _), predicting = measured(lambda: model.predict_top_k(data.X_test, 5))
    hits = labels == data.y_test[:, None]
    note = (
        f"optimum in {model.dual_objective_:,.0f} – {model.primal_objective_:,.0f}, "
        f"gap {model.duality_gap_:.3f}, {model.n_iter_} passes; "
        f"top-5 {hits.any(axis=1).mean():.3f} in {predicting.seconds:.1f} s"
    )
    return cost, hits[:, 0].mean(), note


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


def napkinxc_plt(data: Split) -> Row:
    """Probabilistic label trees, default settings."""
    from napkinxc.models import PLT

    with tempfile.TemporaryDirectory() as folder:
        peer = PLT(folder, threads=1, seed=0)
        _, cost = measured(lambda: peer.fit(data.X, [[label] for label in data.y.tolist()]))
        peer.predict(data.X_test[:1], top_k=5)  # loads the model
        best, predicting = measured(lambda: peer.predict(data.X_test, top_k=5))
    found = [labels[0] if labels else -1 for labels in best]
    top_5 = np.mean([y in labels for y, labels in zip(data.y_test, best, strict=True)])
    note = f"top-5 {top_5:.3f} in {predicting.seconds:.1f} s"
    return cost, float(np.mean(found == data.y_test)), note


def omikuji_trees(data: Split) -> Row:
    """Default settings. It trains from a file, so its time includes reading one."""
    import omikuji

    quiet = os.open(os.devnull, os.O_WRONLY)  # it logs from Rust
    for stream in (1, 2):
        os.dup2(quiet, stream)
    with tempfile.NamedTemporaryFile() as file:
        file.write(f"{data.X.shape[0]} {data.X.shape[1]} {data.y.max() + 1}\n".encode())
        dump_svmlight_file(data.X.sorted_indices(), data.y, file)
        file.flush()
        peer, cost = measured(lambda: omikuji.Model.train_on_data(file.name, n_threads=1))
    rows = (list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in data.X_test)
    found = [peer.predict(sorted(row), top_k=1)[0][0] for row in rows]
    return cost, float(np.mean(found == data.y_test)), ""


def _runs(name: str) -> Iterator[tuple[Any, ...]]:
    """The solver's name, its threads, and the function to call with its further arguments."""

    def our(title: str, model: Any, threads: int = 2) -> tuple[Any, ...]:
        return title, threads, ours, model, threads

    yield our("Weston-Watkins", xcdask.WestonWatkinsSVC())
    yield our("Crammer-Singer", xcdask.CrammerSingerSVC())
    if name in ("debdocs", "wordnet"):  # too many weights for LIBLINEAR's Crammer-Singer
        yield our("Weston-Watkins", xcdask.WestonWatkinsSVC(), 1)
        yield "napkinXC PLT", 1, napkinxc_plt
        yield "Omikuji", 1, omikuji_trees
        yield "LIBLINEAR one-vs-rest", 1, liblinear_sample
    else:
        yield "LIBLINEAR Crammer-Singer", 1, liblinear, {"multi_class": "crammer_singer"}
    if name == "debdocs":
        yield our("lp-norm, p = 4", xcdask.LpNormSVC())
    if name in ("aloi", "wordnet"):
        yield our("top-k, k = 5", xcdask.TopKSVC())
    if name in ("wordnet", "lshtc"):
        yield our("one-vs-rest", xcdask.OneVsRestSVC(), 1)
    if name == "lshtc":
        yield "LIBLINEAR one-vs-rest, hinge", 1, liblinear, {"loss": "hinge"}
        yield our("one-vs-rest, squared hinge", xcdask.OneVsRestSVC("squared_hinge"), 1)
        yield "LIBLINEAR one-vs-rest", 1, liblinear, {}
    if name in ("wordnet", "clef"):
        yield our("Lee-Lin-Wahba", xcdask.LeeLinWahbaSVC())
    if name in ("aloi", "lshtc", "clef"):
        yield our("Schatten, p = 4", xcdask.SchattenSVC())


def _table(name: str, data: Split) -> Iterator[list[str]]:
    for solver, threads, run, *arguments in _runs(name):
        cost, accuracy, note = alone(run, data, *arguments)
        figures = f"{cost.seconds:,.{1 + (cost.seconds < 2)}f}", f"{cost.peak_bytes / 1e6:,.0f}"
        yield [solver, threads, *figures, "" if accuracy is None else f"{accuracy:.3f}", note]


def main() -> None:
    """Write a table for each set."""
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=SETS)
    options = arguments.parse_args()
    for name in options.sets:
        heading = f"`{name}`|threads|seconds|peak MB|accuracy|notes"
        publish("benchmarks", name, heading, _table(name, load(options.data / name)))
    publish_hardware("benchmarks", "compare")


if __name__ == "__main__":
    main()
