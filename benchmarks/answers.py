"""Probabilities and thresholds beside napkinXC's, doubtful labels, and a first answer's cost."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import xcdask
from xcdask import metrics

from . import trees
from .datasets import LABEL_SETS, Split, load, load_table, parser, read_table
from .report import publish, publish_hardware

SETS = ["products", "wordnet", "debdocs", "debdeps"]
PRECISION, CHANGED_SHARE, FOLDS, HALVINGS = 0.9, 0.02, 3, 10
_SAY_PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
OURS = "import sys, xcdask; xcdask.{}(sys.argv[1]).predict(['cordless drill'])"
THEIRS = """import sys; from napkinxc.models import PLT
PLT(sys.argv[1], threads=1).predict([[(1, 1.0)]], top_k=1)"""


def _accepted(chances: np.ndarray, right: np.ndarray, first: np.ndarray) -> list[float]:
    """On the other half of the rows, at the threshold that the first half gives."""
    order = np.argsort(-chances[first], kind="stable")
    so_far = right[first][order].cumsum() / np.arange(1, len(order) + 1)
    enough = np.flatnonzero(so_far >= PRECISION)
    return _figures(chances, right, first, chances[first][order][enough].min(initial=np.inf))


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
    spread = np.std([right / share for *_, share, right in halvings if share], ddof=1)
    return [f"{error:.3f}", f"{luck:.3f}", f"{share:.1%}", f"{right / share:.3f} ± {spread:.3f}"]


def _calibrated(model: Any, data: Split, first: np.ndarray) -> list[float]:
    sure = model.calibrate(*(held := (data.X_test[first], data.y_test[first])))
    least = metrics.threshold_for_precision(sure, *held, PRECISION)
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
