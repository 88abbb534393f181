"""Coding to an official list: the shares that get a safe code, and what an encoder adds."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.neighbors import KNeighborsClassifier

import xcdask

from . import trees
from .datasets import Split, parser, read_table, warm_up
from .measure import alone, measured
from .report import publish, publish_hardware, save_figure

LEVELS = {"products": [2, 4, 6], "naics": [2, 3, 4, 5]}
PRECISIONS = 0.95, 0.9
ENCODER, NEIGHBOURS, REPEATS = "sentence-transformers/all-MiniLM-L6-v2", 20, 3
START = "import sys, xcdask; xcdask.ServingModel(sys.argv[1]).predict(['cordless drill'])"


def _set(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
    codes = xcdask.read_codes(folder / "classes.csv", levels=LEVELS[folder.name])
    return read_table(folder / "train.csv"), read_table(folder / "test.csv"), codes


def _one_text(store: str, texts: pd.Series, **asked: Any) -> str:
    """The median, in milliseconds."""
    serving, seconds = xcdask.ServingModel(store), []
    for text in texts[:300]:
        began = time.perf_counter()
        serving.answer([text], **asked)
        seconds.append(time.perf_counter() - began)
    return f"{1000 * np.median(seconds):.1f}"


def _safe(data: Path) -> Iterator[list[str]]:
    for name in LEVELS:
        train, test, codes = _set(data / name)
        svc = xcdask.WestonWatkinsSVC(random_state=0)
        search = xcdask.ValidationSearch(svc, [1], calibrate=True, random_state=0)
        model = xcdask.Pipeline([("text", xcdask.TextVectorizer()), ("svc", search)])
        model.fit(train["text"], train["label"], codes=codes)
        with tempfile.TemporaryDirectory() as store:
            model.save(store)
            for precision in PRECISIONS:
                found = xcdask.metrics.evaluate(
                    model, test["text"], test["label"], precision=precision
                )
                yield [
                    f"`{name}`",
                    f"{found['accuracy']:.3f}",
                    f"{precision:.2f}",
                    *(f"{found[key]:.1%}" for key in ("coded", "full_coded")),
                    *(f"{found[key]:.3f}" for key in ("coded_precision", "full_precision")),
                    _one_text(store, test["text"], precision=precision),
                ]
        if name == "naics":
            save_figure(xcdask.plot.coded(model, test["text"], test["label"]).figure, "coded")


def _with_terms(texts: list[str], y: np.ndarray, test: pd.DataFrame, embed: Any) -> tuple[Any, ...]:
    """Our answers; the seconds to vectorise, fit, start and answer; and the rows."""
    text = xcdask.TextVectorizer(embed=embed)
    X, vectorizing = measured(partial(text.fit_transform, texts))
    warm_up(svc := xcdask.WestonWatkinsSVC(random_state=0))
    fit = min(measured(partial(svc.fit, X, y))[1].cpu_seconds for _ in range(REPEATS))
    X_test, used = text.transform(test["text"]), np.unique(X.indices)
    with tempfile.TemporaryDirectory() as store:
        xcdask.Pipeline([("text", text), ("svc", svc)]).save(store)
        start = partial(subprocess.run, [sys.executable, "-c", START, store], check=True)
        starting = min(measured(start)[1].seconds for _ in range(REPEATS))
        times = [f"{each:.1f}" for each in (vectorizing.cpu_seconds, fit, starting)]
        times.append(_one_text(store, test["text"]))
    return svc.predict(X_test), times, *(sp.csr_matrix(each)[:, used] for each in (X, X_test)), text


def _encoded(data: Path) -> Iterator[list[str]]:
    for name in LEVELS:
        train, test, codes = _set(data / name)
        full = [code for code in codes.titles if len(code) > max(codes.levels)]
        texts = [*train["text"], *(codes.titles[code][0] for code in full)]
        classes, y = np.unique([*train["label"], *full], return_inverse=True)
        only_title = test["label"].isin(full) & ~test["label"].isin(train["label"])

        def line(title: str, best: np.ndarray, times: list[str]) -> list[str]:
            right = test["label"] == classes[best]  # noqa: B023
            shares = (f"{each.mean():.3f}" for each in (right, right[only_title]))  # noqa: B023
            return [f"`{name}`", title, *shares, *times, *[""] * (4 - len(times))]  # noqa: B023

        yield line("terms", *_with_terms(texts, y, test, None)[:2])
        best, times, X, X_test, text = _with_terms(texts, y, test, ENCODER)
        yield line("terms and the encoder", best, times)
        cost, ranked = alone(trees.omikuji, Split(X, y, X_test, None))
        yield line("Omikuji, on the same rows", ranked[:, 0], ["", f"{cost.cpu_seconds:.1f}"])
        encode = text._features.layout.encoder.encode
        near = KNeighborsClassifier(
            NEIGHBOURS, weights=lambda far: np.exp(-20 * far), metric="cosine"
        )
        best = near.fit(encode(texts), y).predict(encode(test["text"].tolist()))
        yield line(f"the encoder alone, {NEIGHBOURS} nearest neighbours", best, [])


def main() -> None:
    """Write a table for each part."""
    parts = {
        "safe": (
            "set|accuracy|precision asked for|coded|in full|precision|of the full codes|ms a text",
            _safe,
        ),
        "encoder": (
            "set|model|accuracy|of codes with only a title|s to make the rows|s to fit|"
            "s to start a server|ms a text",
            _encoded,
        ),
    }
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", default=list(parts))
    options = arguments.parse_args()
    with dask.config.set(num_workers=1):
        for name in options.parts:
            publish("codes", name, parts[name][0], parts[name][1](options.data))
    publish_hardware("codes", "codes")


if __name__ == "__main__":
    main()
