"""The steps of `xcdask train`."""

from typing import Any, NamedTuple

import typer

from .. import metrics
from .._estimators.base import in_chunks
from .._estimators.pipeline import Pipeline
from .._estimators.search import ValidationSearch, edited_copy
from .._estimators.text import TextVectorizer
from .._estimators.tfidf import TfidfTransformer
from .._io import saved_model
from .._io.folders import Folder
from .._io.stores import check_writable
from .._io.tables.store import Table
from .._utils.checks import check_not_negative, check_share
from . import options

_LISTS = ("-C", "--gamma", "--prior")


class Grid(NamedTuple):
    """The values to choose from, and the figure to choose by."""

    C: list[float]
    gamma: list[float]
    prior: list[float]
    scoring: str
    calibrate: bool

    @classmethod
    def parse(cls, C: str, gamma: str, prior: str, scoring: str | None, calibrate: bool) -> "Grid":
        """From the text of the options. Raises now, and not after the files have been read."""
        values, gammas, priors = map(options.numbers, (C, gamma, prior), _LISTS)
        grid = cls(values, gammas, priors, scoring or "accuracy", calibrate)
        if scoring and not grid.chooses:
            cause = f"it needs a list in one of {', '.join(_LISTS)}"
            raise typer.BadParameter(cause, param_hint="'--scoring'")
        if min(grid.C) <= 0:
            hint = " A comma separates values: write a fraction as 0.5." * (0 in grid.C[:-1])
            raise ValueError(f"-C must be positive and finite, not {min(grid.C):g}.{hint}")
        for each in grid.gamma:
            check_share(each, "gamma")
        for each in grid.prior:
            check_not_negative(each, "prior")
        metrics.scorer(grid.scoring)
        return grid

    @property
    def chooses(self) -> bool:
        """Whether there is anything to choose."""
        return len(self.C) * len(self.gamma) * len(self.prior) > 1


def check_destination(model: str, overwrite: bool, *scratch: str | None) -> None:
    """Raise before training if the model could not be saved after it."""
    for folder in filter(None, scratch):
        if f"{Folder(folder).url}/".startswith(f"{Folder(model).url}/"):
            raise ValueError(f"{folder} must be outside the model's store, {model}")
    check_writable(model, saved_model.KIND, overwrite=overwrite)


def train(estimator: Any, grid: Grid, tfidf: bool, X: Any, y: Any) -> Any:
    """The model to save: fitted at the best of the grid, behind its TF-IDF if there is one."""
    if not tfidf:
        return _fit_best(estimator, grid, X, y)
    # With unseen columns dropped, scores depend neither on where a wider file is cut off, nor on
    # whether --ignore-features is given again.
    transformer = TfidfTransformer(
        sublinear_tf=True, drop_unseen=True, memory_limit=estimator.memory_limit
    )
    fitted = _fit_best(estimator, grid, transformer.fit_transform(X), y)
    return Pipeline([("tfidf", transformer), ("svc", fitted)])


def train_on_table(estimator: Any, grid: Grid, table: Table) -> Pipeline:
    """The model to save, which takes texts."""
    text = TextVectorizer(**table.layout.recipe()._asdict(), memory_limit=estimator.memory_limit)
    X = text._fit_raw(table.layout, table.X, table.roles)._transform_raw(table.X)
    fitted = _fit_best(estimator, grid, X, table.y, table.weights)
    return Pipeline([("text", text), ("svc", fitted)])


def _fit_best(estimator: Any, grid: Grid, X: Any, y: Any, weights: Any = None) -> Any:
    if not (grid.chooses or grid.calibrate):
        X, y, weights = in_chunks(X, y, weights)
        return edited_copy(estimator.fit(X, y, weights), grid.gamma[0], grid.prior[0], y, weights)
    parameters: Any = grid._asdict() | {"prior": grid.prior if any(grid.prior) else None}
    search = ValidationSearch(estimator, **parameters, random_state=estimator.random_state)
    for result in search.fit(X, y, weights).results_:
        chosen = "  (chosen)" * (search.best_params_.items() <= result.items())
        tried = ", ".join(f"{name} {result[name]:g}" for name in search.best_params_)
        typer.echo(f"{tried}: validation {grid.scoring} {result['score']:.4f}{chosen}", err=True)
    return search.best_estimator_
