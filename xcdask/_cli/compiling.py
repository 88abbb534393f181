"""`xcdask compile`: fit tiny problems, so that later processes find the kernels in the cache."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import typer
from sklearn.base import clone

import xcdask

from .algorithms import ALGORITHMS, make_estimator

_N_CLASSES = 8


def run(algorithms: list[str]) -> None:
    """For these algorithms, and for reading, predicting and explaining."""
    codes = xcdask.CodeList(hierarchy=dict.fromkeys(range(100), "root"))
    estimators = {name: make_estimator(name, codes, verbose=False) for name in algorithms}
    labels = np.arange(8 * _N_CLASSES) % _N_CLASSES
    texts = [f"word{label} other{row % 5}" for row, label in enumerate(labels)]
    rows = (text := xcdask.TextVectorizer()).fit_transform(texts)
    few_columns = sp.csr_array(np.eye(_N_CLASSES)[labels] + 0.1)  # whose weights are stored
    # After one pass, some of these rows still have unlisted rivals, and must be scanned.
    crowded = np.random.default_rng(0).normal(size=(300, 4)) / 2, np.arange(300) % 100
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (file := Path(folder, "rows.svm")).write_text("1 1:1\n2 2:1\n")
        xcdask.read_svmlight(file)
        for name, svc in estimators.items():
            typer.echo(f"Compiling {name}", err=True)
            svc.set_params(max_iter=4, tol=1e-6, n_blocks=2)
            svc.set_params(
                **dict.fromkeys({"hierarchy"} & {*ALGORITHMS[name].parameters}, codes.hierarchy)
            )
            if name in ("weston-watkins", "one-vs-rest"):
                svc.fit(rows, [{label, (label + 1) % _N_CLASSES} for label in labels]).predict(rows)
            svc.fit(few_columns, labels).normalize().prune(1e-3)
            clone(svc).set_params(max_iter=1).fit(*crowded)
            model = xcdask.Pipeline([("text", text), ("svc", svc.fit(rows, labels))])
            model.explain(texts)
            model.save(store := Path(folder, name))
            xcdask.ServingModel(store).predict(texts)
