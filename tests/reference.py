"""The problems of docs/models.md, written out for cvxpy and for NumPy."""

import cvxpy as cp
import numpy as np

import xcdask
from tests.problems import weights


def _losses(model, scores, own):
    """Each row's L_i."""
    if isinstance(model, xcdask.LeeLinWahbaSVC):
        return cp.sum(cp.multiply(cp.pos(1 + scores), 1 - own), axis=1)
    if isinstance(model, xcdask.OneVsRestSVC):
        hinges = cp.pos(1 - cp.multiply(2 * own - 1, scores))
        return cp.sum(hinges if model.loss == "hinge" else cp.square(hinges), axis=1)
    own_scores = cp.sum(cp.multiply(scores, own), axis=1, keepdims=True)
    hinges = cp.multiply(cp.pos(1 - own_scores + scores), 1 - own)
    if isinstance(model, xcdask.WestonWatkinsSVC):
        return cp.sum(hinges, axis=1)
    k = getattr(model, "k", 1)
    return cp.hstack([cp.sum_largest(row, min(k, own.shape[1])) for row in hinges]) / k


def objective(model, W, X, y, s):
    """The primal objective of dense weights, as a cvxpy expression: constant if W is an array."""
    losses = _losses(model, cp.Constant(X) @ W.T, np.eye(W.shape[0])[y])
    return cp.sum_squares(W) / 2 + model.C * (s @ losses)


def assert_optimal(model, X, y, s=None):
    """The weights, the primal and the dual are those of cvxpy, to within the certified gap."""
    s = np.ones(len(y)) if s is None else s
    X, found = X.toarray().astype("f8"), weights(model).astype("f8")
    if model.fit_intercept:
        X, found = np.c_[X, np.ones(len(y))], np.c_[found, model.intercept_]
    W = cp.Variable(found.shape)
    constraints = []
    if isinstance(model, xcdask.LeeLinWahbaSVC):
        constraints = [cp.sum(W, axis=0) == 0]
        # Weights are float32 differences of sums over the rows, and keep those sums' rounding.
        assert (abs(found.sum(axis=0)) <= 2e-6 * model.C * (s @ abs(X))).all()
    optimum = cp.Problem(cp.Minimize(objective(model, W, X, y, s)), constraints).solve(cp.CLARABEL)
    rounding = 3e-6 * optimum
    assert model.duality_gap_ <= model.tol
    assert abs(objective(model, found, X, y, s).value - model.primal_objective_) <= rounding
    assert model.dual_objective_ - rounding <= optimum <= model.primal_objective_ + rounding
    assert model.primal_objective_ - model.dual_objective_ <= model.tol * model.primal_objective_
    # The objective is 1-strongly convex, which turns the gap into a distance.
    assert np.sum((found - W.value) ** 2) / 2 <= model.tol * optimum + rounding
