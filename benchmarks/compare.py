"""Our fits beside their peers', each in a process of its own, one at a time."""

import argparse
import os
import tempfile
from pathlib import Path

import dask
import numpy as np
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import LinearSVC

import xcdask

from .datasets import Split, load
from .measure import Cost, alone, measured

SAMPLED_CLASSES = 40
MOST_DENSE_WEIGHTS = 10**8  # LIBLINEAR's Crammer-Singer holds classes × columns float64s
MANY_CLASSES = 5000  # label trees, and timing on one core, are for sets like these
Row = tuple[Cost, float | None, str]  # with the accuracy and a note


def ours(data: Split, estimator: type, threads: int, C: float) -> Row:
    """Default settings, kernels already compiled."""
    estimator(tol=0.9).fit(np.eye(4), [0, 1, 2, 3])
    with dask.config.set(num_workers=threads):
        model, cost = measured(lambda: estimator(C=C, random_state=0).fit(data.X, data.y))
    top_5 = (model.predict_top_k(data.X_test, 5)[0] == data.y_test[:, None]).any(axis=1).mean()
    note = (
        f"optimum in {model.dual_objective_:,.1f} – {model.primal_objective_:,.1f}, "
        f"gap {model.duality_gap_:.3f}, {model.n_iter_} passes, top-5 {top_5:.3f}"
    )
    return cost, model.score(data.X_test, data.y_test), note


def liblinear_one_vs_rest(data: Split, C: float) -> Row:
    """Timed on a sample of the classes, and scaled up to all of them."""
    classes = np.unique(data.y)
    sample = np.random.default_rng(0).permutation(classes)[:SAMPLED_CLASSES]
    # One call for the whole sample, so that converting X is paid once, as in a full run. The other
    # classes become one more, whose much harder problem is timed apart and taken off.
    X, sampled = data.X.astype("f8"), np.isin(data.y, sample)
    peer = LinearSVC(C=C, tol=0.1, dual=True, fit_intercept=False, random_state=0)
    _, both = measured(lambda: peer.fit(X, np.where(sampled, data.y, classes.min() - 1)))
    _, rest = measured(lambda: peer.fit(X, sampled))
    wall, cpu = (np.subtract(both[:2], rest[:2]) * len(classes) / len(sample)).tolist()
    return both._replace(seconds=wall, cpu_seconds=cpu), None, f"from {len(sample)} classes"


def liblinear_crammer_singer(data: Split, C: float) -> Row:
    """As scikit-learn ships it, at LIBLINEAR's own default tolerance."""
    peer = LinearSVC(C=C, multi_class="crammer_singer", tol=0.1, fit_intercept=False)
    _, cost = measured(lambda: peer.fit(data.X, data.y))
    return cost, peer.score(data.X_test, data.y_test), ""


def napkinxc_plt(data: Split) -> Row:
    """Probabilistic label trees, default settings."""
    from napkinxc.models import PLT

    with tempfile.TemporaryDirectory() as folder:
        peer = PLT(folder, threads=1, seed=0)
        _, cost = measured(lambda: peer.fit(data.X, [[label] for label in data.y.tolist()]))
        found = [labels[0] if labels else -1 for labels in peer.predict(data.X_test, top_k=1)]
    return cost, float(np.mean(found == data.y_test)), ""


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


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folders that hold train.svm.gz and test.svm.gz")
    parser.add_argument("--sets", nargs="+", help="only these folders")
    parser.add_argument("--only", default="", help="only the solvers whose name contains this")
    parser.add_argument("-C", type=float, default=1.0)
    options = parser.parse_args()
    names = options.sets or sorted(path.parent.name for path in options.data.glob("*/train.svm.gz"))
    print("| set | solver | threads | seconds | CPU seconds | peak MB | accuracy | notes |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for name in names:
        data, C = load(options.data / name), options.C
        runs = [
            ("Weston-Watkins", 2, ours, xcdask.WestonWatkinsSVC, 2, C),
            ("Crammer-Singer", 2, ours, xcdask.CrammerSingerSVC, 2, C),
        ]
        n_classes = len(np.unique(data.y))
        if n_classes * data.X.shape[1] <= MOST_DENSE_WEIGHTS:
            runs += [("LIBLINEAR Crammer-Singer", 1, liblinear_crammer_singer, C)]
        if n_classes >= MANY_CLASSES:
            runs += [
                ("Weston-Watkins", 1, ours, xcdask.WestonWatkinsSVC, 1, C),
                ("LIBLINEAR one-vs-rest", 1, liblinear_one_vs_rest, C),
                ("napkinXC PLT", 1, napkinxc_plt),
                ("Omikuji", 1, omikuji_trees),
            ]
        if name in ("aloi", "wordnet"):
            runs += [("top-k, k = 5", 2, ours, xcdask.TopKSVC, 2, C)]
        for solver, threads, run, *arguments in runs:
            if options.only not in solver:
                continue
            try:
                cost, accuracy, note = alone(run, data, *arguments)
            except ModuleNotFoundError as error:
                print(f"| {name} | {solver} | | | | | | {error}: install the benchmark extra |")
                continue
            shown = "" if accuracy is None else f"{accuracy:.3f}"
            print(
                f"| {name} | {solver} | {threads} | {cost.seconds:,.1f} | {cost.cpu_seconds:,.1f} "
                f"| {cost.peak_bytes / 1e6:,.0f} | {shown} | {note} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
