"""The passes of problems that could stall, beside those of a plain twin of each."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import xcdask

from .datasets import load, parser
from .generated import Recipe
from .report import publish

MOST_PASSES = 300


def _passes(X: Any, y: Any, estimator: Any = xcdask.WestonWatkinsSVC, **settings: Any) -> str:
    played: list[Any] = []
    model = estimator(random_state=0, max_iter=MOST_PASSES, callbacks=[played.append], **settings)
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        try:
            return str(model.fit(X, y).n_iter_)
        except ConvergenceWarning:
            return f"over {len(played)}" if played else "a warning, before the first"


def _random_columns(n_columns: int, n_rows: int = 20_000, row_values: int = 100) -> sp.csr_array:
    columns = np.random.default_rng(0).integers(n_columns, size=n_rows * row_values)
    entries = np.repeat(np.arange(n_rows), row_values), columns
    return normalize(sp.csr_array((np.ones(len(columns), "f4"), entries)))


def _cases(data: Path) -> Iterator[list[str]]:
    products = pd.read_csv(data / "products" / "train.csv", dtype=str, keep_default_na=False)
    for part in products[:4000], products:
        X, y = TfidfVectorizer().fit_transform(part["text"]), part["label"]
        name = f"an intercept, on {len(part):,} product names"
        yield [name, _passes(X, y, fit_intercept=True), "no intercept", _passes(X, y)]
    recipe = Recipe(n_classes=30, n_columns=4000, row_words=40)
    X, y = recipe.rows(0)[:600], recipe.labels(0)[:600]
    for C in 1e-4, 1e-6:
        yield [f"C = {C:g}, on 600 generated rows", _passes(X, y, C=C), "C = 1", _passes(X, y)]
    dated = sp.hstack([X, np.random.default_rng(0).integers(1990, 2025, (len(y), 1))], "csr")
    yield ["the same rows, and a column of years", _passes(dated, y), "without it", _passes(X, y)]
    y = np.arange(20_000) % 16
    hashed, dense = (_passes(_random_columns(2**bits), y) for bits in (24, 18))
    yield ["20,000 rows of 100 random columns out of 2²⁴", hashed, "out of 2¹⁸", dense]
    news = load(data / "news20")
    large, small = (_passes(news.X, news.y, xcdask.LeeLinWahbaSVC, C=C) for C in (10, 0.1))
    yield ["Lee-Lin-Wahba on `news20`, at C = 10", large, "C = 0.1", small]


if __name__ == "__main__":
    cases = _cases(parser(__doc__).parse_args().data)
    publish("benchmarks", "stalls", "problem|passes|its plain twin|passes", cases)
