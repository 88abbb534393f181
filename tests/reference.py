"""The problems of docs/models.md, written out for cvxpy and for NumPy."""

import cvxpy as cp
import numpy as np


def _rival_count(model, n_classes):
    """How many of a row's largest hinges count, and what their sum is divided by."""
    k = {"WestonWatkinsSVC": None, "CrammerSingerSVC": 1}.get(type(model).__name__, 0)
    k = model.k if k == 0 else k
    return (n_classes, 1) if k is None else (min(k, n_classes), k)


def objective(model, W, X, y, s):
    """The primal objective of dense weights, as a cvxpy expression: constant if W is an array."""
    own = np.eye(W.shape[0])[y]
    scores = cp.Constant(X) @ W.T
    own_scores = cp.sum(cp.multiply(scores, own), axis=1, keepdims=True)
    hinges = cp.multiply(cp.pos(1 - own_scores + scores), 1 - own)
    count, divisor = _rival_count(model, W.shape[0])
    losses = cp.hstack([cp.sum_largest(hinges[i], count) for i in range(len(y))]) / divisor
    return cp.sum_squares(W) / 2 + model.C * (s @ losses)


def assert_optimal(model, X, y, s=None):
    """The weights, the primal and the dual are those of cvxpy, to within the certified gap."""
    s = np.ones(len(y)) if s is None else s
    X, found = X.toarray().astype("f8"), model.coef_.toarray().astype("f8")
    if model.fit_intercept:
        X, found = np.c_[X, np.ones(len(y))], np.c_[found, model.intercept_]
    W = cp.Variable(found.shape)
    optimum = cp.Problem(cp.Minimize(objective(model, W, X, y, s))).solve(cp.CLARABEL)
    rounding = 3e-6 * optimum
    assert model.duality_gap_ <= model.tol
    assert abs(objective(model, found, X, y, s).value - model.primal_objective_) <= rounding
    assert model.dual_objective_ - rounding <= optimum <= model.primal_objective_ + rounding
    assert model.primal_objective_ - model.dual_objective_ <= model.tol * model.primal_objective_
    # The objective is 1-strongly convex, which turns the gap into a distance.
    assert np.sum((found - W.value) ** 2) / 2 <= model.tol * optimum + rounding
