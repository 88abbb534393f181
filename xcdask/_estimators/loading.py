"""A model store as a fitted estimator."""

from typing import Any

from .._io.folders import Address, Options
from .._io.tables.roles import Roles
from .._model.stored import FEATURE_NAMES, Stored
from . import hierarchical, svc
from .feature_names import keep_names
from .pipeline import Pipeline
from .predictor import Predictor
from .saving import MAPPINGS, RESULTS
from .sets import TrainedSets
from .text import TextVectorizer
from .tfidf import TfidfTransformer


def load(
    store: Address, *, memory_limit: int | str = "auto", storage_options: Options = None
) -> Any:
    """Open a model that `save` wrote, from a path or an fsspec URL.

    Weights too large for `memory_limit` stay in the store, and are read a block at a time.
    A `Pipeline` comes back as one, which takes texts or raw counts as it did.
    """
    facts, names, model = stored = Stored.open(store, storage_options, memory_limit)
    kind = (vars(svc) | vars(hierarchical)).get(facts["estimator"])
    if not (isinstance(kind, type) and issubclass(kind, Predictor)):
        raise ValueError(f"{store} holds a {facts['estimator']}, which needs a newer xcdask")
    parameters = facts["parameters"] | {"memory_limit": memory_limit}
    for name in MAPPINGS:
        if isinstance(parameters.get(name), list):
            parameters[name] = dict(parameters[name])
    estimator = kind(**parameters)
    estimator._fitted_with = facts["parameters"]
    estimator._set_model(model.in_memory() if model.keeps_panels else model, facts["n_features"])
    estimator.__dict__.update({name: facts["results"][name] for name in RESULTS})
    if sets := facts.get("label_sets"):
        estimator._sets = TrainedSets(sets["form"], names["class_rows"], sets["rows"])
    estimator._calibration = stored.calibration
    keep_names(estimator, names.get(FEATURE_NAMES[0]))
    if not (first := facts.get("text") or facts.get("tfidf")):
        return estimator
    if "text" in facts:
        text = TextVectorizer(**first["parameters"], memory_limit=memory_limit)
        text._keep(*stored.text, Roles(**first["roles"]))
        return Pipeline([("text", text), ("svc", estimator)])
    tfidf = TfidfTransformer(**first["parameters"], memory_limit=memory_limit)
    tfidf._table, tfidf.n_features_in_ = stored.idf, facts["n_features"]
    keep_names(tfidf, names.get(FEATURE_NAMES[1]))
    return Pipeline([("tfidf", tfidf), ("svc", estimator)])
