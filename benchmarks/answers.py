"""Probabilities and thresholds beside napkinXC's, doubtful labels, and a first answer's cost."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

import xcdask
from xcdask import metrics
from xcdask._model.calibration import DEPTH, Outcomes
from xcdask._model.thresholds import Evidence

from . import trees
from .datasets import LABEL_SETS, Split, load, load_table, parser, read_table
from .report import publish, publish_hardware

SETS = ["products", "wordnet", "debdocs", "debdeps"]
PRECISION, CHANGED_SHARE, FOLDS, HALVINGS = 0.9, 0.02, 3, 10
SAMPLES, TARGETS, DRAWS = (300, 1000, 3000), (0.8, 0.9, 0.95), 200
_SAY_PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
OURS = "import sys, xcdask; xcdask.{}(sys.argv[1]).predict(['cordless drill'])"
THEIRS = """import sys; from napkinxc.models import PLT
PLT(sys.argv[1], threads=1).predict([[(1, 1.0)]], top_k=1)"""


def _accepted(chances: np.ndarray, right: np.ndarray, first: np.ndarray) -> list[float]:
    """On the other half of the rows, at the threshold that the first half gives."""
    held = chances[first, None].astype("f4"), right[first, None], np.flatnonzero(first)
    return _figures(chances, right, first, Evidence.of(*held).threshold(PRECISION, 0.9).probability)


def _figures(chances: Any, right: np.ndarray, first: np.ndarray, least: float) -> list[float]:
    """The calibration error; that of luck alone; and the shares accepted, and accepted rightly."""
    chances, right = chances[~first], right[~first]
    bins = np.array_split(np.argsort(chances, kind="stable"), 10)
    drawn = np.random.default_rng(np.sum(first)).random(len(chances)) < chances
    errors = (sum(abs(np.sum(chances[b] - each[b])) for b in bins) for each in (right, drawn))
    counts = *errors, np.sum(chances >= least), np.sum(right[chances >= least])
    return [count / len(chances) for count in counts]


def _summary(halvings: list[list[float]]) -> list[str]:
    error, luck, share, right = np.mean(halvings, axis=0)
    if sum(each[2] > 0 for each in halvings) < 2:
        return [f"{error:.3f}", f"{luck:.3f}", f"{share:.1%}", ""]
    spread = np.std([right / share for *_, share, right in halvings if share], ddof=1)
    return [f"{error:.3f}", f"{luck:.3f}", f"{share:.1%}", f"{right / share:.3f} ± {spread:.3f}"]


def _calibrated(model: Any, data: Split, first: np.ndarray) -> list[float]:
    sure = model.calibrate(data.X_test[first], data.y_test[first])
    least = sure.threshold_for_precision(PRECISION)
    best, chances = (each[:, 0] for each in sure.predict_top_k(data.X_test, 1, probabilities=True))
    return _figures(chances, _is_right(best, data.y_test), first, least)


def _is_right(best: np.ndarray, y: Any) -> np.ndarray:
    return np.ravel(y[np.arange(len(best)), best.copy()]) > 0 if sp.issparse(y) else best == y


def _thresholds(data: Path) -> Iterator[list[str]]:
    for name in SETS:
        X, y, X_test, y_test = split = (load_table if name == "products" else load)(data / name)
        halves = np.random.default_rng(0).random((HALVINGS, X_test.shape[0])) < 0.5
        model = xcdask.WestonWatkinsSVC(random_state=0)
        if name in LABEL_SETS:
            model = xcdask.OneVsRestSVC("squared_hinge", C=0.5, fit_intercept=True, random_state=0)
        model.fit(X, y)
        yield [f"`{name}`", "xcdask", *_summary([_calibrated(model, split, h) for h in halves])]
        best, chances = _napkinxc(split)
        right = _is_right(best, y_test)
        yield ["", "napkinXC PLT", *_summary([_accepted(chances, right, h) for h in halves])]


def _tables(data: Path) -> Iterator[list[str]]:
    """Each is trained and calibrated as `xcdask train --calibrate` does it, and then tested."""
    for name in ("products", "naics"):
        train, test = (read_table(data / name / f"{part}.csv") for part in ("train", "test"))
        cases = {
            f"{n:,} rows": [train.sample(n, random_state=s) for s in range(3)] for n in SAMPLES
        }
        cases |= {
            "4,000 rows, each five times": [pd.concat([train.sample(4000, random_state=0)] * 5)]
        }
        cases |= {"all": [train]}
        if (repeated := data / name / "repeated.csv.gz").exists():
            cases |= {"as published, with repeats": [read_table(repeated)]}
        for case, tables in cases.items():
            said, accuracy, excess = np.transpose([_tested(each, test) for each in tables])
            means = (f"{np.mean(each):.3f}" for each in (said, accuracy))
            yield [f"`{name}`", case, *means, f"{excess.max():+.3f}"]


def _tested(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    svc = xcdask.WestonWatkinsSVC(random_state=0)
    search = xcdask.ValidationSearch(svc, [1], calibrate=True, random_state=0)
    model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", search)])
    found = model.fit(train["text"], train["label"]).predict_top_k(
        test["text"], 1, probabilities=True
    )
    right, chances = found[0][:, 0] == test["label"].to_numpy(), found[1][:, 0]
    surest = np.argsort(-chances)[: len(test) // 5]
    return [search.best_score_, right.mean(), np.mean(chances[surest] - right[surest])]


def _guarantees(data: Path) -> Iterator[list[str]]:
    """Each draw both calibrates and tests its threshold, which all the test rows then judge."""
    random = np.random.default_rng(0)
    for name in ("products", "naics"):
        X, y, X_test, y_test = load_table(data / name)
        fitted = (model := xcdask.WestonWatkinsSVC(random_state=0).fit(X, y))._fitted
        labels, scores = model.predict_top_k(X_test, DEPTH)
        right = labels == y_test[:, None]
        for n_rows in (100, 300, 1000):
            given, short = np.zeros((2, len(TARGETS)), int)
            for rows in random.integers(len(right), size=(DRAWS, n_rows)):
                sure = fitted.with_calibration(
                    Outcomes(scores[rows], right[rows], np.arange(n_rows))
                )
                chances = sure.calibrated().of_ranked(scores, len(model.classes_))[:, 0]
                for at, target in enumerate(TARGETS):
                    accepted = right[chances >= sure.threshold(target, 0.9).probability, 0]
                    given[at] += len(accepted) > 0
                    short[at] += accepted.sum() < target * len(accepted)
            yield [f"`{name}`", f"{n_rows:,}", *map("{} of {}".format, short, given)]


def _napkinxc(data: Split) -> tuple[np.ndarray, np.ndarray]:
    from napkinxc.models import PLT

    with tempfile.TemporaryDirectory() as folder:
        (peer := PLT(folder, seed=0)).fit(data.X, trees.label_lists(data.y))
        best, chances = np.array(peer.predict_proba(data.X_test, top_k=1))[:, 0].T
    return best.astype(int), chances


def _mislabelled(data: Path) -> Iterator[list[str]]:
    X, y, *_ = load(data / "debdocs")
    random = np.random.default_rng(0)
    noisy = np.where(random.random(len(y)) < CHANGED_SHARE, random.choice(np.unique(y), len(y)), y)
    n_changed, model = int(np.sum(noisy != y)), xcdask.WestonWatkinsSVC(random_state=0)
    found = metrics.likely_mislabelled(model, X, noisy, n_changed, folds=FOLDS, random_state=0)
    was_changed, is_mended = (noisy != y)[found["row"]], found["suggested"] == y[found["row"]]
    for n in (100, 1000, n_changed):
        counts = n, was_changed[:n].sum(), is_mended[:n].sum()
        yield [f"{n_changed:,}", *(f"{count:,}" for count in counts)]


def _first_answer(program: str, model: Path) -> list[str]:
    runs = []
    for _ in range(3):
        began = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", program + _SAY_PEAK, model])
        runs.append((time.perf_counter() - began, 1024 * int(peak)))
    stored = sum(path.stat().st_size for path in model.rglob("*") if path.is_file())
    return [f"{stored / 1e6:.0f}", f"{min(runs)[0]:.1f}", f"{min(runs)[1] / 1e6:.0f}"]


def _serving(data: Path) -> Iterator[list[str]]:
    from napkinxc.models import PLT

    table, split = read_table(data / "products" / "train.csv"), load_table(data / "products")
    steps = [("text", xcdask.TextVectorizer()), ("svc", xcdask.WestonWatkinsSVC(random_state=0))]
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        xcdask.Pipeline(steps).fit(table["text"], table["label"]).save(ours)
        PLT(theirs, seed=0).fit(split.X, trees.label_lists(split.y))
        for name in ("load", "ServingModel"):
            yield [f"`xcdask.{name}`, from a text", *_first_answer(OURS.format(name), Path(ours))]
        yield ["napkinXC PLT, from a row", *_first_answer(THEIRS, Path(theirs))]


def main() -> None:
    """Write a table for each part."""
    parts = {
        "thresholds": (
            "set|model|calibration error|by luck alone|"
            f"accepted for {PRECISION:.0%}|their precision",
            _thresholds,
        ),
        "tables": (
            "set|training rows|validation accuracy|test accuracy|"
            "overconfidence of the surest fifth",
            _tables,
        ),
        "guarantees": ("|".join(["set", "rows", *map("short of {}".format, TARGETS)]), _guarantees),
        "mislabelled": (
            f"labels changed|the first so many, from {FOLDS} folds|were changed|"
            "and got their label back",
            _mislabelled,
        ),
        "serving": ("model|its MB|seconds|peak MB", _serving),
    }
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", default=list(parts))
    options = arguments.parse_args()
    for name in options.parts:
        heading, lines = parts[name]
        publish("answers", name, heading, lines(options.data))
    publish_hardware("answers", "answers")


if __name__ == "__main__":
    main()
