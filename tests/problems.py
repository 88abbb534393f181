"""Seeded training sets for the tests."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

import xcdask

# Above every label that the tests use: three roots, of which one is a class; a class above other
# classes; an only child; and a branch with no class in it.
FOREST = {0: "a", 1: 0, 2: 0, 3: "b", "b": "c", "c": "left", "a": "left", 4: None, "bare": "a"}
FOREST |= {c: f"group {c % 9}" for c in [-1, *range(5, 450)]} | {f"=é{c}": "a" for c in range(30)}
FOREST |= {f"group {g}": "right" for g in range(9)} | dict.fromkeys(["one", "two", "three"], "c")


def awkward(seed=0, n_classes=7, n_rows=45, n_columns=12):
    """Unequal row lengths, empty rows, equal rows of different classes, a class of one row."""
    rng = np.random.default_rng(seed)
    y = np.concatenate([np.arange(n_classes), rng.integers(n_classes - 1, size=n_rows - n_classes)])
    X = rng.normal(size=(n_classes, n_columns))[y] + rng.normal(size=(n_rows, n_columns))
    X *= (rng.random(X.shape) < 0.5) * rng.uniform(0.1, 0.8, size=(n_rows, 1))
    X[[10, 11]] = 0
    X[1] = X[0]
    return sp.csr_array(X.astype("f4")), y


def tagged(seed=0, n_classes=7):
    """`awkward` with an indicator matrix, in which some rows have no label and some have all."""
    X, y = awkward(seed, n_classes)
    rng = np.random.default_rng(seed)
    Y = (X @ rng.normal(size=(X.shape[1], n_classes)) > 0.7) | np.eye(n_classes, dtype=bool)[y]
    Y[[5, 10, 20]], Y[[6, 21]] = False, True
    return X, sp.csr_array(Y, dtype="i1")


def text_like(n_rows=1500, n_classes=120, n_columns=4000, length=20, seed=0, giant=0.0):
    """Rows of length 1: half common words, half their class's. Class 0 gets a `giant` share."""
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(n_rows) < giant, 0, rng.integers(n_classes, size=n_rows))
    common = (n_columns * rng.random((n_rows, length // 2)) ** 4).astype(int)
    topics = rng.integers(n_columns, size=(n_classes, 3 * length))
    own = topics[y[:, None], rng.integers(3 * length, size=common.shape)]
    columns = np.hstack([common, own])
    rows = np.repeat(np.arange(n_rows), columns.shape[1])
    X = sp.csr_array((np.ones(len(rows)), (rows, columns.ravel())), shape=(n_rows, n_columns))
    return sp.csr_array(X / np.sqrt(X.power(2).sum(axis=1))[:, None], dtype="f4"), y


def dense(n_rows, offset=0.0):
    """Rows of length 1 in eight classes that overlap. The larger `offset`, the more alike."""
    rng = np.random.default_rng(0)
    y = rng.integers(8, size=n_rows)
    return normalize(offset + rng.normal(size=(8, 10))[y] + rng.normal(size=(n_rows, 10))), y


def with_a_shared_row():
    """`text_like`, with one row that 80 classes have."""
    X, y = text_like(1500, 300)
    return sp.vstack([X, X[[0] * 80]], format="csr"), np.append(y, range(80))


def with_several_topics():
    """Each row is the sum of four of `text_like`, and has their labels."""
    (X, y), rows = text_like(2000, 60, 1000), np.arange(2000) // 4
    sums = sp.csr_array((np.ones(2000, "f4"), (rows, np.arange(2000))))
    return normalize(sums @ X), sp.csr_array(sums @ np.eye(60)[y] > 0, dtype="i1")


# Each gives an estimator, and rows on which it needs one of the tournament's special cases.
HARD = {
    "a shared row": lambda: (xcdask.WestonWatkinsSVC(), *with_a_shared_row()),
    "alike rows": lambda: (xcdask.CrammerSingerSVC(), *dense(6000, offset=3)),
    "large classes": lambda: (xcdask.WestonWatkinsSVC(), *dense(100_000, offset=3)),
    "many classes": lambda: (xcdask.WestonWatkinsSVC(), *text_like(4000, 2000, 30_000)),
    "an intercept": lambda: (
        xcdask.WestonWatkinsSVC(fit_intercept=True),
        *text_like(3000, 1500, length=4),
    ),
    "small C": lambda: (xcdask.WestonWatkinsSVC(C=1e-3), *text_like(1500, 300)),
    "tiny C": lambda: (xcdask.WestonWatkinsSVC(C=1e-4), *text_like(600, 30)),
    "label sets": lambda: (xcdask.WestonWatkinsSVC(), *with_several_topics()),
    "label sets at large C": lambda: (xcdask.WestonWatkinsSVC(C=30, tol=0.01), *tagged()),
}


def weights(model):
    """`coef_`, dense."""
    return sp.csr_array(model.coef_).toarray()


def same_weights(one, other):
    """Bit for bit."""
    one, other = sp.csr_array(one.coef_), sp.csr_array(other.coef_)
    return one.nnz > 0 and (one != other).nnz == 0
