"""The names of a DataFrame's columns, kept as `feature_names_in_` and checked by scikit-learn."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data


def column_names(X: Any) -> np.ndarray | None:
    """The names, if X has columns that are all named by strings."""
    names = list(getattr(X, "columns", ()))
    is_named = names and all(isinstance(name, str) for name in names)
    return np.array(names, object) if is_named else None


def keep_names(estimator: Any, names: np.ndarray | None) -> None:
    """Set `feature_names_in_`; or, for None, remove that of an earlier fit."""
    vars(estimator).pop("feature_names_in_", None)
    if names is not None:
        estimator.feature_names_in_ = names.astype(object)


def check_names(estimator: Any, X: Any) -> None:
    """Raise if X is a DataFrame whose columns are not those of the fit, in the same order."""
    if hasattr(estimator, "feature_names_in_") and hasattr(X, "columns"):
        # A Dask DataFrame has an empty one of pandas', which scikit-learn knows how to read.
        validate_data(estimator, getattr(X, "_meta", X), reset=False, skip_check_array=True)
