"""The benchmark sets, prepared as their reference values assume."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import xcdask

_NOT_COUNTS = {"aloi", "clef", "sector"}


class Split(NamedTuple):
    """Training and test rows."""

    X: sp.csr_matrix
    y: np.ndarray
    X_test: sp.csr_matrix
    y_test: np.ndarray


def _read(path: Path, n_features: int | None = None) -> tuple[sp.csr_matrix, np.ndarray]:
    X, y = xcdask.read_svmlight(path, n_features=n_features)
    chunks = [chunk.compute() for chunk in X.to_delayed().ravel()]
    return sp.csr_matrix(sp.vstack(chunks)), y.compute()


def load(folder: Path) -> Split:
    """A folder's train.svm.gz and test.svm.gz: sublinear TF-IDF for text, and rows of length 1."""
    X, y = _read(folder / "train.svm.gz")
    X_test, y_test = _read(folder / "test.svm.gz", X.shape[1])
    used = np.unique(X.indices)
    X, X_test = X[:, used], X_test[:, used]
    counts = folder.name not in _NOT_COUNTS
    scale = TfidfTransformer(sublinear_tf=True).fit(X).transform if counts else normalize
    return Split(
        sp.csr_matrix(scale(X), dtype="f4"), y, sp.csr_matrix(scale(X_test), dtype="f4"), y_test
    )
