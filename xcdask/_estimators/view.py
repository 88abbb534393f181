"""What all our estimators share: how they look in a notebook, and what of them is saved."""

import reprlib
from collections.abc import Mapping
from inspect import signature
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr

from .._display import html, svg
from .._display.status import duration, measured, thinned

# These belong to the process that trained, and may hold credentials.
NOT_SAVED = {"checkpoint", "work_dir", "storage_options", "memory_limit", "callbacks"}
_BUILT_ON_USE = {"coef_", "idf_"}  # as large as the whole model, or as wide as X
_READ_ONLY = {"classes_", "coef_", "intercept_"}


class ReadOnly:
    """What a fit has found is shown, and a change to it would be ignored."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _READ_ONLY:
            raise AttributeError(f"{name} follows from the fit, and cannot be set")
        super().__setattr__(name, value)

    def _keep_names(self, names: np.ndarray | None) -> None:
        """Set `feature_names_in_`; or, for None, remove that of an earlier fit."""
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names.astype(object)


class View(ReadOnly):
    """Comes before scikit-learn's classes, whose view shows only the parameters."""

    def _saved_parameters(self: Any) -> dict[str, Any]:
        """As JSON holds them."""
        return plain({k: v for k, v in self.get_params(deep=False).items() if k not in NOT_SAVED})

    def _repr_html_inner(self: Any) -> str:
        """What scikit-learn's `_repr_html_` calls, unless it is set to display text."""
        return self._fitted_html() if self.__sklearn_is_fitted__() else estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if get_config()["display"] != "diagram":
            return {"text/plain": repr(self)}
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}

    def _fitted_html(self) -> str:
        return _fitted(self)

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """For scikit-learn's view of what holds this estimator, which reads every attribute."""
        stored = {name: value for name, value in vars(self).items() if name not in _BUILT_ON_USE}
        return BaseEstimator._get_fitted_attr_html(SimpleNamespace(**stored), doc_link)

    def __dir__(self) -> list[str]:
        """scikit-learn's reads every attribute too, and completion in a notebook calls it."""
        return [n for n in object.__dir__(self) if n in _BUILT_ON_USE or hasattr(self, n)]


def plain(value: Any) -> Any:
    """With NumPy's scalars as Python's."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple) or np.ndim(value):
        return [plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _fitted(model: Any) -> str:
    labels = ", ".join(map(reprlib.repr, model.classes_[:3].tolist()))
    seconds, then = model.history_[-1]["seconds"], model._fitted.parameters
    since = {k: now for k, now in model._saved_parameters().items() if now != then.get(k, now)}
    tol, fitted_with = then["tol"], model.get_params(deep=False) | {k: then[k] for k in since}
    facts = {
        "parameters": changed_parameters(model, fitted_with),
        "classes": f"{len(model.classes_):,}: {labels}{', …' * (len(model.classes_) > 3)}",
        "columns": f"{model.n_features_in_:,}",
        "passes": f"{model.n_iter_:,} in {duration(seconds)}",
    }
    if model.duality_gap_ is None:
        note = "pruned or normalised, so the certificate does not hold for these weights"
    else:
        note = "converged" if model.duality_gap_ <= tol else "stopped short of tol"
        facts["gap"] = f"{model.duality_gap_:.3g} (tol {tol:g})"
        facts["optimum"] = f"between {model.dual_objective_:.6g} and {model.primal_objective_:.6g}"
    if since:
        facts["set since the fit"] = ", ".join(f"{k}={reprlib.repr(v)}" for k, v in since.items())
    curve = svg.gap_curve(thinned(measured(model.history_)), tol, seconds)
    return html.table(type(model).__name__, facts, note=note, pictures=[curve])


def changed_parameters(model: Any, values: dict[str, Any] | None = None) -> str:
    """C, and whatever is not as by default. A notebook is saved too, so no credentials."""
    defaults = signature(type(model)).parameters
    return ", ".join(
        f"{name}={text}"
        for name, value in (values or model.get_params(deep=False)).items()
        if name not in NOT_SAVED
        if (text := reprlib.repr(value)) != reprlib.repr(defaults[name].default) or name == "C"
    )
