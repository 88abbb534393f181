"""Seeded training sets for the tests."""

import numpy as np
import scipy.sparse as sp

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


def weights(model):
    """`coef_`, dense."""
    return sp.csr_array(model.coef_).toarray()


def same_weights(one, other):
    """Bit for bit."""
    one, other = sp.csr_array(one.coef_), sp.csr_array(other.coef_)
    return one.nnz > 0 and (one != other).nnz == 0
