"""The problems of docs/models.md, written out for cvxpy and for NumPy."""

from itertools import pairwise

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

import xcdask
from tests.problems import weights

_DRAWN = (xcdask.HierarchicalSVC, xcdask.HierarchicalLogisticRegression)


def path_to(node, hierarchy):
    """From its root down."""
    return [] if node is None else [*path_to(hierarchy.get(node), hierarchy), node]


def top_down_problems(model, y):
    """For each of `nodes_`: +1 for its rows, −1 for its siblings' rows, and 0 for the rest."""
    paths = [[str(node) for node in path_to(label, model.hierarchy)] for label in y.tolist()]
    inner = {node for path in paths for node in path[:-1]}
    paths = [["", *path, *[path[-1] + " itself"] * (path[-1] in inner)] for path in paths]
    steps = [dict(pairwise(path)) for path in paths]
    parents = {child: parent for step in steps for parent, child in step.items()}
    names = model.nodes_.tolist()
    names = [name + " itself" * (name in names[:at]) for at, name in enumerate(names)]
    assert sorted(names) == sorted(parents)
    signs = np.array(
        [
            [(parents[n] in step) * (2 * (step.get(parents[n]) == n) - 1) for n in names]
            for step in steps
        ]
    )
    return signs * (signs < 0).any(axis=0)


def _losses(model, scores, y):
    """Each row's L_i."""
    if isinstance(model, xcdask.TopDownSVC):
        signs = top_down_problems(model, y)
        return cp.sum(cp.multiply(cp.pos(1 - cp.multiply(signs, scores)), abs(signs)), axis=1)
    own = y.toarray().astype("f8") if sp.issparse(y) else np.eye(scores.shape[1])[y]
    if isinstance(model, xcdask.LeeLinWahbaSVC):
        return cp.sum(cp.multiply(cp.pos(1 + scores), 1 - own), axis=1)
    if isinstance(model, xcdask.HierarchicalLogisticRegression):
        return cp.sum(cp.logistic(cp.multiply(1 - 2 * own, scores)), axis=1)
    if isinstance(model, xcdask.OneVsRestSVC | xcdask.HierarchicalSVC):
        hinges = cp.pos(1 - cp.multiply(2 * own - 1, scores))
        squared = getattr(model, "loss", None) == "squared_hinge"
        return cp.sum(cp.square(hinges) if squared else hinges, axis=1)
    if sp.issparse(y):
        rows, labels = y.nonzero()
        hinges = cp.pos(1 - scores[rows, labels][:, None] + scores[rows])
        means = (rows == np.arange(len(own))[:, None]) / own.sum(axis=1)[rows]
        return means @ cp.sum(cp.multiply(hinges, 1 - own[rows]), axis=1)
    own_scores = cp.sum(cp.multiply(scores, own), axis=1, keepdims=True)
    hinges = cp.multiply(cp.pos(1 - own_scores + scores), 1 - own)
    if isinstance(model, xcdask.WestonWatkinsSVC):
        return cp.sum(hinges, axis=1)
    if (k := getattr(model, "k", 1)) == 1:
        return cp.max(hinges, axis=1)
    return cp.hstack([cp.sum_largest(row, min(k, own.shape[1])) for row in hinges]) / k


def _regulariser(model, W, constraints):
    """R(W), which may take variables of its own."""
    n_classes, n_columns = W.shape
    if isinstance(model, _DRAWN):
        nodes = {n for c in range(n_classes) for n in path_to(c, model.hierarchy)}
        w = {n: W[n] if n in range(n_classes) else cp.Variable(n_columns) for n in nodes} | {
            None: 0
        }
        return sum(cp.sum_squares(w[n] - w[model.hierarchy.get(n)]) for n in nodes) / 2
    if not hasattr(model, "p"):
        return cp.sum_squares(W) / 2
    if isinstance(model, xcdask.LpNormSVC):
        sizes = cp.norm(W, axis=1)
    elif W.is_constant():
        sizes = np.linalg.svd(W.value, compute_uv=False)
    else:  # sizes whose leading sums are at least those of the singular values
        sizes, square = cp.Variable(n_classes), cp.Variable((sum(W.shape),) * 2, symmetric=True)
        constraints += [square[:n_classes, n_classes:] == W, cp.diff(sizes) <= 0, sizes >= 0]
        constraints += [square[:n_classes, :n_classes] == 0, square[n_classes:, n_classes:] == 0]
        constraints += [
            cp.lambda_sum_largest(square, k) <= cp.sum(sizes[:k]) for k in range(1, n_classes + 1)
        ]
    return n_classes ** (1 - 2 / model.p) * cp.square(cp.pnorm(sizes, model.p)) / 2


def minimum(model, W, X, y, s):
    """The least primal objective over W, if it is a variable, and over any inner nodes."""
    constraints = []
    if isinstance(model, xcdask.LeeLinWahbaSVC) and not W.is_constant():
        constraints.append(cp.sum(W, axis=0) == 0)
    value = _regulariser(model, W, constraints) + model.C * (s @ _losses(model, X @ W.T, y))
    if value.is_constant():
        return value.value
    return cp.Problem(cp.Minimize(value), constraints).solve(cp.CLARABEL)


def assert_optimal(model, X, y, s=None):
    """The weights, the primal and the dual are those of cvxpy, to within the certified gap."""
    s = np.ones(X.shape[0]) if s is None else s
    X, found = X.toarray().astype("f8"), weights(model).astype("f8")
    if model.fit_intercept:
        X, found = np.c_[X, np.ones(len(X))], np.c_[found, model.intercept_]
    W = cp.Variable(found.shape)
    if isinstance(model, xcdask.LeeLinWahbaSVC):
        # Weights are float32 differences of sums over the rows, and keep those sums' rounding.
        assert (abs(found.sum(axis=0)) <= 2e-6 * model.C * (s @ abs(X))).all()
    optimum = minimum(model, W, X, y, s)
    rounding = (3e-5 if isinstance(model, xcdask.LeeLinWahbaSVC) else 3e-6) * optimum
    assert model.duality_gap_ <= model.tol
    assert abs(minimum(model, cp.Constant(found), X, y, s) - model.primal_objective_) <= rounding
    assert model.dual_objective_ - rounding <= optimum <= model.primal_objective_ + rounding
    assert model.primal_objective_ - model.dual_objective_ <= model.tol * model.primal_objective_
    if hasattr(model, "p") or isinstance(model, _DRAWN):
        return
    # The objective is 1-strongly convex, which turns the gap into a distance.
    assert np.sum((found - W.value) ** 2) / 2 <= model.tol * optimum + rounding
