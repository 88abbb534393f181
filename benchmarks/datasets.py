"""The benchmark sets, prepared as their reference values assume."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import MultiLabelBinarizer, normalize

import xcdask

_NOT_COUNTS = {"aloi", "clef", "sector"}
LABEL_SETS = ["bibtex", "delicious", "debdeps"]


class Split(NamedTuple):
    """Training and test rows. Their labels are an array, or for label sets a sparse matrix."""

    X: sp.csr_matrix
    y: Any
    X_test: sp.csr_matrix
    y_test: Any


def _read(path: Path, n_features: int | None = None) -> tuple[sp.csr_matrix, np.ndarray]:
    multilabel: Any = "all" if path.parent.name in LABEL_SETS else "error"
    X, y = xcdask.read_svmlight(path, n_features=n_features, multilabel=multilabel)
    chunks = [chunk.compute() for chunk in X.to_delayed().ravel()]
    return sp.csr_matrix(sp.vstack(chunks)), y.compute()


def load(folder: Path) -> Split:
    """A folder's train.svm.gz and test.svm.gz: sublinear TF-IDF for text, and rows of length 1."""
    X, y = _read(folder / "train.svm.gz")
    X_test, y_test = _read(folder / "test.svm.gz", X.shape[1])
    if folder.name in LABEL_SETS:
        labels = range(1 + max(max(each, default=0) for each in (*y, *y_test)))
        y, y_test = map(
            MultiLabelBinarizer(classes=labels, sparse_output=True).fit_transform, (y, y_test)
        )
    used = np.unique(X.indices)
    X, X_test = X[:, used], X_test[:, used]
    counts = folder.name not in _NOT_COUNTS
    scale = TfidfTransformer(sublinear_tf=True).fit(X).transform if counts else normalize
    return Split(
        sp.csr_matrix(scale(X), dtype="f4"), y, sp.csr_matrix(scale(X_test), dtype="f4"), y_test
    )


def read_table(path: Path) -> pd.DataFrame:
    """With every cell as it is written."""
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def load_table(folder: Path) -> Split:
    """A folder's train.csv and test.csv, as `TextVectorizer` gives them. Unseen labels are −1."""
    train, test = read_table(folder / "train.csv"), read_table(folder / "test.csv")
    text = xcdask.TextVectorizer().fit(train["text"])
    X, X_test = (sp.csr_matrix(text.transform(each["text"])) for each in (train, test))
    used, classes = np.unique(X.indices), pd.Index(train["label"].unique())
    y, y_test = (classes.get_indexer(each["label"]) for each in (train, test))
    return Split(X[:, used], y, X_test[:, used], y_test)


def store(source: Path, folder: Path) -> Path:
    """Write a set as train.zarr and test.zarr in a folder, and return that."""
    split = load_table(source) if (source / "train.csv").exists() else load(source)
    xcdask.to_zarr(split.X, split.y, folder / "train.zarr")
    xcdask.to_zarr(split.X_test, split.y_test, folder / "test.zarr")
    return folder


def warm_up(model: object, label_sets: bool = False) -> None:
    """Have an estimator's kernels compiled and loaded, so that a timing leaves them out."""
    small = clone(model).set_params(tol=0.9, memory_limit="auto", n_blocks=4, checkpoint=None)
    y = [[row, (row + 1) % 8] for row in range(8)] if label_sets else range(8)
    small.fit(np.eye(8), y).predict(np.eye(8))


def parser(description: str | None) -> argparse.ArgumentParser:
    """With the argument that every benchmark of real data takes."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="folders with train.svm.gz and test.svm.gz")
    return arguments
