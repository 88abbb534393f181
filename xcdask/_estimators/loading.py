"""A model store as a fitted estimator."""

from dataclasses import replace
from typing import Any

from .._io.folders import Address, Options
from .._model.features import Text
from .._model.fitted import FittedModel
from . import hierarchical, svc
from .base import MAPPINGS
from .pipeline import Pipeline
from .predictor import Predictor
from .text import TextVectorizer
from .tfidf import TfidfTransformer


def load(
    store: Address,
    *,
    memory_limit: int | str = "auto",
    storage_options: Options = None,
    embed: Address | None = None,
) -> Any:
    """Open a model that `save` wrote, from a path or an fsspec URL.

    Weights too large for `memory_limit` stay in the store, and are read a block at a time.
    A `Pipeline` comes back as one, which takes texts or raw counts as it did. If it has an encoder,
    `embed` may name a folder with a copy of that, so that nothing is downloaded.
    """
    fitted = FittedModel.open(store, storage_options, memory_limit, embed)
    kind = (vars(svc) | vars(hierarchical)).get(fitted.estimator)
    if not (isinstance(kind, type) and issubclass(kind, Predictor)):
        raise ValueError(f"{store} holds a {fitted.estimator}, which needs a newer xcdask")
    parameters: dict[str, Any] = fitted.parameters | {"memory_limit": memory_limit}
    for name in MAPPINGS:
        if isinstance(parameters.get(name), list):
            parameters[name] = dict(parameters[name])
    weights = fitted.weights.in_memory() if fitted.weights.keeps_panels else fitted.weights
    estimator = kind(**parameters)._adopt(replace(fitted, weights=weights, features=None))
    if not (features := fitted.features):
        return estimator
    is_text = isinstance(features, Text)
    first: Any = TextVectorizer if is_text else TfidfTransformer
    first = first(**features.parameters, memory_limit=memory_limit)._adopt(features)
    return Pipeline([("text" if is_text else "tfidf", first), ("svc", estimator)])
