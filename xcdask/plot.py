"""Pictures of a fit and of a model, drawn with matplotlib: install the `plot` extra.

Each function draws on `ax`, or on a new figure, and returns the Axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from . import metrics
from ._display.status import measured
from ._estimators.coding import by_level
from ._estimators.counts import count
from ._estimators.predictor import Predictor
from ._model.thresholds import CONFIDENCE
from ._planning.plan import Plan
from ._planning.schedule import rounds
from ._utils.labels import comparable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "acceptance",
    "coded",
    "convergence",
    "coverage_and_recall",
    "schedule",
    "strongest_features",
    "validation_curve",
]

_MOST_NUMBERED = 16  # teams whose rounds are still legible as numbers
_MOST_TICKS = 8
_MARKED_THRESHOLDS = (0.25, 0.5, 0.75, 0.9)
_PRECISIONS = np.arange(70, 100) / 100
_LONGEST_TEXT = 40


def convergence(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The duality gap against time: a line through its measurements, and a dot on each certificate.

    `model` is a fitted or loaded SVM, or a pipeline that ends in one. To compare several, draw
    them on the same `ax`, each with a `label`.
    """
    model, ax = _svm(model), _axes(ax)
    points = [point for point in measured(model.history_) if point.drawable]
    (line,) = ax.plot(
        [point.seconds for point in points],
        [point.gap for point in points],
        marker="o",
        markevery=[at for at, point in enumerate(points) if point.certified],
        label=_literal(type(model).__name__ if label is None else label),
    )
    ax.axhline(model._fitted.parameters["tol"], color=line.get_color(), linestyle=":", linewidth=1)
    ax.set(xlabel="seconds", ylabel="duality gap", yscale="log")
    ax.set_xlim(0, None, auto=None)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.legend(title="●  certified      ···  tol", title_fontsize="small", frameon=False)
    return ax


def schedule(teams: Plan | int, *, ax: Axes | None = None) -> Axes:
    """The round in which each pair of teams meets. Matches of one colour run at the same time.

    `teams` is a plan, such as a model's `plan_`, or a number of teams.
    """
    if isinstance(teams, Plan) and teams.needs.independent:
        raise ValueError("This plan has no tournament: its classes are trained independently")
    n_teams = len(teams.teams) if isinstance(teams, Plan) else teams
    check_scalar(n_teams, "teams", Integral, min_val=1)
    table = np.zeros((n_teams, n_teams), int)
    for number, matches in enumerate(rounds(n_teams), 1):
        one, other = np.transpose(matches)
        table[one, other] = table[other, one] = number
    ax = _axes(ax)
    colours = _pyplot().get_cmap("viridis", table.max())
    image = ax.imshow(table, colours, vmin=0.5, vmax=table.max() + 0.5)
    if n_teams <= _MOST_NUMBERED:
        for (row, column), played in np.ndenumerate(table):
            ink = "white" if played <= 0.6 * table.max() + 0.5 else "black"
            ax.text(column, row, str(played), ha="center", va="center", color=ink, size="small")
        ax.set(xticks=range(n_teams), yticks=range(n_teams))
    else:
        ax.figure.colorbar(image, ax=ax, label="round", ticks=_pyplot().MaxNLocator(integer=True))
    ax.set(xlabel="team", ylabel="team", title="The round in which two teams meet")
    return ax


def validation_curve(search: Any, *, ax: Axes | None = None) -> Axes:
    """The held-out score of a fitted `ValidationSearch` against C, with a line for each gamma.

    A point is the best of its priors.
    """
    check_is_fitted(search, "results_")
    ax = _axes(ax)
    gammas = sorted({result["gamma"] for result in search.results_})
    for gamma in gammas:
        tried = [(each["C"], each["score"]) for each in search.results_ if each["gamma"] == gamma]
        points = [*dict(sorted(tried)).items()]
        ax.plot(*np.transpose(points), marker=".", label=f"gamma = {gamma:g}" * (gammas != [0]))
    best = search.best_params_["C"], search.best_score_
    ring: Any = {"markersize": 12, "fillstyle": "none", "color": _pyplot().rcParams["text.color"]}
    ax.plot(*best, "o", label=f"best: {best[1]:.3g}, at C = {best[0]:g}", **ring)
    name = search.scoring if isinstance(search.scoring, str) else "score"
    ax.set(xscale="log", xlabel="C", ylabel=f"held-out {_literal(name)}")
    ax.xaxis.set_major_formatter("{x:.3g}")
    if len(values := {result["C"] for result in search.results_}) <= _MOST_TICKS:
        ax.set_xticks(sorted(values))
        ax.set_xticks([], minor=True)
    ax.margins(0.08)
    ax.legend(frameon=False)
    return ax


def coverage_and_recall(y_train: Any, y_true: Any, y_pred: Any, *, ax: Axes | None = None) -> Axes:
    """How classes fare by their number of training rows, in bins of 1, 2–3, 4–7 and so on.

    Coverage is the share of a bin's classes that are predicted at least once. Recall is the mean
    over those of its classes that occur in `y_true`. The labels may be Dask arrays.
    """
    train, test = count(y_train, y_train, names=("y_train", "y_train")), count(y_true, y_pred)
    _, ours, theirs = np.intersect1d(*comparable(train.labels, test.labels), return_indices=True)
    true, predicted, right = counts = np.zeros((3, len(train.labels)))
    counts[:, ours] = test.true[theirs], test.predicted[theirs], test.right[theirs]
    powers, bins = np.unique(np.log2(train.true).astype(int), return_inverse=True)
    sizes = np.bincount(bins)
    with np.errstate(invalid="ignore"):  # a bin with no test rows has no recall
        recall = np.bincount(bins, right / np.maximum(true, 1)) / np.bincount(bins, true > 0)
    ax, places = _axes(ax), np.arange(len(powers))
    ax.bar(places - 0.2, np.bincount(bins, predicted > 0) / sizes, 0.4, label="coverage")
    ax.bar(places + 0.2, recall, 0.4, label="recall")
    names = [f"{2**power}–{2 ** (power + 1) - 1}" if power else "1" for power in powers]
    if len(names) > _MOST_TICKS:
        names = [f"{2**power}+" for power in powers]
    ticks = [f"{name}\n({size:,})" for name, size in zip(names, sizes, strict=True)]
    ax.set_xticks(places, ticks, size="small")
    ax.set(xlabel="training rows of a class (number of such classes)", ylim=(0, 1))
    ax.yaxis.set_major_formatter(_percent)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return ax


def acceptance(
    model: Any, X: Any, y: Any, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """The precision of the rows that a threshold accepts, against their share of all the rows.

    `model` is calibrated. Dots mark some thresholds. To compare models, give each a `label`.
    """
    curve, ax = metrics.acceptance_curve(model, X, y), _axes(ax)
    marked = np.unique(np.searchsorted(curve["threshold"], _MARKED_THRESHOLDS))
    marked = marked[marked < len(curve["threshold"])]
    points = curve["accepted"], curve["precision"]
    ax.plot(*points, marker="o", markevery=marked.tolist(), label=label and _literal(label))
    for at in marked:
        text, place = f"≥ {curve['threshold'][at]:.2f}", (points[0][at], points[1][at])
        ax.annotate(text, place, (5, 4), textcoords="offset points", size="small")
    ax.set(xlabel="rows accepted", ylabel="precision of those", xlim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_percent)
    if label:
        ax.legend(frameon=False)
    return ax


def coded(
    model: Any, X: Any, y: Any, *, confidence: float = CONFIDENCE, ax: Axes | None = None
) -> Axes:
    """The share of the rows that get a safe code at each level, against the precision asked for.

    `model` is calibrated. The full codes are at the bottom, and each coarser level adds to them.
    """
    shares, ax = by_level(model, X, y, _PRECISIONS.tolist(), confidence).coded.T[::-1], _axes(ax)
    names = ["full code", *(f"level {n}" for n in range(len(shares) - 1, 0, -1))]
    colours = _pyplot().get_cmap("Blues")(np.linspace(0.9, 0.25, len(shares)))
    ax.stackplot(_PRECISIONS, shares, labels=names, colors=colours)
    ax.set(
        xlabel="precision asked for", ylabel="rows coded", xlim=_PRECISIONS[[0, -1]], ylim=(0, 1)
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_percent)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=True, frameon=False)
    return ax


def strongest_features(
    model: Any,
    label: Any,
    feature_names: Sequence[str] | np.ndarray | None = None,
    *,
    n: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """The `n` weights of one class that are largest in size, for it and against it.

    `model` is a fitted or loaded SVM, or a pipeline that ends in one. `feature_names` has a name
    for each column of the SVM's X. Weights are read a block at a time: `coef_` is not built.
    For a `TopDownSVC`, they are those that tell the class from its siblings.
    """
    model = _svm(model)
    check_scalar(n, "n", Integral, min_val=1)
    if label not in (classes := model.classes_.tolist()):
        raise ValueError(f"{label!r} is not one of the model's classes")
    if feature_names is not None and len(feature_names) != model.n_features_in_:
        raise ValueError(
            f"There are {len(feature_names)} feature names for {model.n_features_in_} columns"
        )
    fitted = model._fitted_model().weights
    columns, weights = fitted.columns.originals, fitted.class_vector(classes.index(label))
    chosen = np.argsort(-np.abs(weights), kind="stable")[: min(n, np.count_nonzero(weights))]
    chosen = chosen[np.argsort(weights[chosen], kind="stable")]
    names = [f"column {c}" if feature_names is None else feature_names[c] for c in columns[chosen]]
    ax, places = _axes(ax), np.arange(len(chosen))
    ax.barh(places, weights[chosen], color=["C0" if w > 0 else "C1" for w in weights[chosen]])
    ax.set_yticks(places, map(_literal, names))
    ax.set(xlabel="weight", title=f"The strongest features of {_literal(label)}")
    ax.margins(y=0.02)
    return ax


def _svm(model: Any) -> Any:
    model = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(model, Predictor):
        raise TypeError(
            f"Expected one of xcdask's SVMs, not a {type(model).__name__}. "
            "For a search, pass its best_estimator_."
        )
    model._fitted_model()  # raises unless it is fitted
    return model


def _pyplot() -> Any:
    """Imported late, so that `from xcdask import *` and `help(xcdask)` work without it."""
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        error.add_note("xcdask.plot needs matplotlib: `pip install matplotlib`")
        raise
    return pyplot


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        ax = _pyplot().subplots(figsize=(6, 3.8), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def _percent(share: float, _: float) -> str:
    """Not rounded: a tick may stand at 97.5%."""
    return f"{100 * share:g}%"


def _literal(value: Any) -> str:
    """One short line that matplotlib will not read as a formula."""
    text = " ".join(str(value).split())
    text = text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
    return text.replace("$", r"\$")
