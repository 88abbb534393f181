"""The lists that `xcdask train` may choose from."""

from typing import Any, NamedTuple

import typer

import xcdask

from .._utils.checks import check_not_negative
from .._utils.queries import check_share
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
        xcdask.metrics.scorer(grid.scoring)
        return grid

    @property
    def chooses(self) -> bool:
        """Whether there is anything to choose."""
        return len(self.C) * len(self.gamma) * len(self.prior) > 1

    def fit_best(
        self, estimator: Any, X: Any, y: Any, weights: Any, codes: Any, **split: Any
    ) -> Any:
        """The SVM, fitted to all the rows at the best of the values."""
        if not (self.chooses or self.calibrate):
            (gamma,), (prior,) = self.gamma, self.prior
            svc = estimator.fit(X, y, weights, codes=codes)
            svc = svc.normalize(gamma) if gamma else svc
            return svc.add_prior(y, prior, sample_weight=weights) if prior else svc
        parameters: Any = self._asdict() | {"prior": self.prior if any(self.prior) else None}
        search = xcdask.ValidationSearch(
            estimator, **parameters, random_state=estimator.random_state
        )
        for result in search.fit(X, y, weights, codes=codes, **split).results_:
            chosen = "  (chosen)" * (search.best_params_.items() <= result.items())
            tried = ", ".join(f"{name} {result[name]:g}" for name in search.best_params_)
            typer.echo(
                f"{tried}: validation {self.scoring} {result['score']:.4f}{chosen}", err=True
            )
        if self.calibrate and self.chooses:
            pooled = f"validation {self.scoring} {search.best_score_:.4f}"
            typer.echo(f"The chosen values, on all the rows that were held out: {pooled}", err=True)
        return search.best_estimator_
