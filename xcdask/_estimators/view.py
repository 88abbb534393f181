"""What all our estimators share: how they look in a notebook, and what of them is saved."""

import reprlib
from collections.abc import Mapping
from inspect import signature
from typing import Any

import numpy as np

from .._display import html, svg
from .._display.status import duration, measured, thinned
from .._internals.of_sklearn import OwnView

# These belong to the process that trained, and may hold credentials.
NOT_SAVED = {"checkpoint", "work_dir", "storage_options", "memory_limit", "callbacks"}
_READ_ONLY = {"classes_", "coef_", "intercept_"}


class View(OwnView):
    """What a fit has found is shown, and cannot be set, since a change would be ignored."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _READ_ONLY:
            raise AttributeError(f"{name} follows from the fit, and cannot be set")
        super().__setattr__(name, value)

    def _keep_names(self, names: np.ndarray | None) -> None:
        """Set `feature_names_in_`; or, for None, remove that of an earlier fit."""
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names.astype(object)

    def _saved_parameters(self: Any) -> dict[str, Any]:
        """As JSON holds them."""
        return plain({k: v for k, v in self.get_params(deep=False).items() if k not in NOT_SAVED})

    def _fitted_html(self) -> str:
        return _fitted(self)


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
        note = "edited after the fit, so the certificate does not hold for these weights"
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
