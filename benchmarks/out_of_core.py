"""Fits from Zarr under a memory limit: a real set, or generated sets of any size."""

import argparse
import tempfile
import warnings
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

import xcdask

from .datasets import load
from .measure import alone, measured

CHUNK_ROWS, ROW_WORDS, TOPIC_WORDS = 4000, 120, 400


def _labels(number: int, n_classes: int) -> np.ndarray:
    """Class sizes follow Zipf's law."""
    shares = 1 / np.arange(1, n_classes + 1)
    return np.random.default_rng([0, number]).choice(n_classes, CHUNK_ROWS, p=shares / shares.sum())


def _rows(number: int, n_classes: int, n_columns: int) -> sp.csr_array:
    """Words follow Zipf's law too; a tenth of a row's come from its class's own vocabulary."""
    rng = np.random.default_rng([1, number])
    words = (n_columns ** rng.random((CHUNK_ROWS, ROW_WORDS))).astype("i8")
    ranks = (TOPIC_WORDS ** rng.random((CHUNK_ROWS, ROW_WORDS // 10))).astype("i8")
    places = _labels(number, n_classes)[:, None] * TOPIC_WORDS + ranks
    words[:, : ranks.shape[1]] = places * 2_654_435_761 % n_columns
    rows = np.repeat(np.arange(CHUNK_ROWS), ROW_WORDS)
    rarity = np.log1p(words.ravel()).astype("f4")
    return normalize(sp.csr_array((rarity, (rows, words.ravel())), (CHUNK_ROWS, n_columns)))


def generate(store: Path, chunks: range, n_classes: int, n_columns: int) -> None:
    """Write a set whose rows depend only on the numbers of its chunks."""
    rows = [dask.delayed(_rows)(number, n_classes, n_columns) for number in chunks]
    labels = [dask.delayed(_labels)(number, n_classes) for number in chunks]
    X = da.concatenate([da.from_delayed(part, (CHUNK_ROWS, n_columns), "f4") for part in rows])
    y = da.concatenate([da.from_delayed(part, (CHUNK_ROWS,), "i8") for part in labels])
    xcdask.to_zarr(X, y, store)


def fit(train: Path, test: Path, limit: str, max_iter: int) -> str:
    """One line of the table. The memory is that of `fit` and `score` together."""
    warnings.simplefilter("ignore")  # a shortfall shows in the table
    xcdask.WestonWatkinsSVC().fit(np.eye(4), range(4)).predict(np.eye(4))
    model = xcdask.WestonWatkinsSVC(memory_limit=limit, max_iter=max_iter, random_state=0)
    X, y = xcdask.from_zarr(train)
    accuracy, cost = measured(lambda: model.fit(X, y).score(*xcdask.from_zarr(test)))
    ends = [record["seconds"] for record in model.history_]
    passes = list(zip(model.history_[1:], np.diff(ends), strict=True))
    scan, sweep = (
        np.median([t for record, t in passes if record["scan"] == scans and "gap" not in record])
        for scans in (True, False)
    )
    plan, added, gap = model.plan_, cost.added_bytes / 1e6, model.duality_gap_
    return (
        f"| {X.shape[0]:,} | {plan.rows_bytes / 1e6:,.0f} | {limit} | {added:,.0f} "
        f"| {len(plan.blocks)} | {sum(block.n_slabs for block in plan.blocks)} | {ends[-1]:.0f} "
        f"| {model.n_iter_} | {scan:.1f} | {sweep:.1f} | {gap:.3f} | {accuracy:.3f} |"
    )


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="a folder with train.svm.gz and test.svm.gz")
    source.add_argument("--rows", type=int, nargs="+", help="sizes of the sets to generate")
    parser.add_argument("--limits", nargs="+", default=["auto", "200MB"])
    parser.add_argument("--classes", type=int, default=200)
    parser.add_argument("--columns", type=int, default=20_000)
    parser.add_argument("--max-iter", type=int, default=10_000)
    options = parser.parse_args()
    print(
        "| rows | rows' MB | limit | added MB | blocks | slabs | seconds | passes | a scan "
        "| a sweep | gap | accuracy |\n|" + "--:|" * 12
    )
    for n_rows in options.rows or [None]:
        with tempfile.TemporaryDirectory() as folder:
            train, test = Path(folder, "train.zarr"), Path(folder, "test.zarr")
            if n_rows is None:
                data = load(options.data)
                xcdask.to_zarr(data.X, data.y, train)
                xcdask.to_zarr(data.X_test, data.y_test, test)
            else:
                generate(test, range(2), options.classes, options.columns)
                generate(
                    train, range(2, 2 + n_rows // CHUNK_ROWS), options.classes, options.columns
                )
            for limit in options.limits:
                print(alone(fit, train, test, limit, options.max_iter), flush=True)


if __name__ == "__main__":
    main()
