"""A fitted estimator as a model store, which holds no pickle."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._io.folders import Address, Options
from .._io.saved_model import write_model
from .._model.descent import Descent
from .._model.stored import FEATURE_NAMES, TAXONOMY
from .._planning.taxonomy import is_missing
from .predictor import Predictor
from .text import TextVectorizer
from .tfidf import TfidfTransformer
from .view import NOT_SAVED

RESULTS = ("n_iter_", "history_", "primal_objective_", "dual_objective_", "duality_gap_")
MAPPINGS = ("class_weight", "hierarchy")  # saved as pairs, since JSON's keys could only be text


def parameters_to_save(estimator: Predictor) -> dict[str, Any]:
    """As JSON holds them."""
    parameters = {k: v for k, v in estimator.get_params().items() if k not in NOT_SAVED}
    for name in MAPPINGS:
        if isinstance(given := parameters.get(name), Mapping):
            parameters[name] = [(k, None if is_missing(v) else v) for k, v in given.items()]
    if not isinstance(parameters["random_state"], Integral):
        parameters["random_state"] = None
    return _plain(parameters)


def save(
    estimator: Predictor,
    store: Address,
    overwrite: bool,
    options: Options,
    first: TextVectorizer | TfidfTransformer | None = None,
) -> None:
    """Write a fitted estimator, and the transformer that its rows go through first."""
    model = estimator._fitted_model()
    ours = next(kind for kind in type(estimator).__mro__ if kind.__module__.startswith("xcdask."))
    facts = {
        "estimator": ours.__name__,
        "parameters": estimator._fitted_with,
        "results": {name: getattr(estimator, name) for name in RESULTS},
        "n_features": estimator.n_features_in_,
        "intercept": model.columns.intercept,
    }
    names = {"classes": model.classes, "columns": model.columns.originals, "shared": model.shared}
    names["scale"] = model.scale
    for key, each in zip(FEATURE_NAMES, (estimator, first), strict=True):
        if hasattr(each, "feature_names_in_"):
            names[key] = np.array(each.feature_names_in_, str)  # type: ignore[union-attr]
    if sets := estimator._sets:
        facts["label_sets"] = {
            "form": sets.form,
            "rows": sets.n_rows,
            "share": estimator._set_share,
        }
        names["class_rows"] = sets.class_rows
    if estimator._calibration:
        facts["calibration"] = estimator._calibration._asdict()
    if isinstance(model, Descent):
        names.update(zip(TAXONOMY, model.taxonomy, strict=True))
    if first is not None:
        _add_transformer(first, facts, names)
    write_model(store, facts, names, model.block_matrices(), overwrite, options)


def _add_transformer(
    first: TextVectorizer | TfidfTransformer, facts: dict[str, Any], names: dict[str, np.ndarray]
) -> None:
    check_is_fitted(first)
    settings = {k: v for k, v in first.get_params().items() if k not in NOT_SAVED}
    described = {"parameters": _plain(settings)}
    if isinstance(first, TextVectorizer):
        key, width = "text", first._layout.width
        table, names["number_centres"], names["number_factors"] = first._scaling
        described |= {"layout": first._layout.as_json(), "roles": first._roles._asdict()}
    else:
        key, width, table = "tfidf", first.n_features_in_, first._fitted_table()
    if width != facts["n_features"]:
        raise ValueError("The transformer and the SVM were fitted to different widths of X")
    facts[key] = described | {"unseen_idf": table.unseen}
    names |= {"tfidf_columns": table.columns, "tfidf_idf": table.idf}


def _plain(value: Any) -> Any:
    """With NumPy's scalars as Python's."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple) or np.ndim(value):
        return [_plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value
