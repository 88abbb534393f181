"""Fitted estimators to and from a model store, which holds no pickle."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

import xcdask  # whose estimators import this module

from .._descent import Descent
from .._graph.workers import local_workers
from .._kernels.columns import ColumnMap
from .._model import Model, panels_fit
from .._plan import scoring_concurrency
from .._storage.folders import Address, Options
from .._storage.saved_model import read_model, write_model
from .._taxonomy import Taxonomy, is_missing
from .predictor import Predictor
from .tfidf import IdfTable, TfidfTransformer

_RESULTS = ("n_iter_", "history_", "primal_objective_", "dual_objective_", "duality_gap_")
# These belong to the process that trained, and may hold credentials.
NOT_SAVED = {"checkpoint", "work_dir", "storage_options", "memory_limit", "callbacks"}
_MAPPINGS = ("class_weight", "hierarchy")  # saved as pairs, since JSON's keys could only be text
_TAXONOMY = ("nodes", "node_parents", "class_nodes")


def parameters_to_save(estimator: Predictor) -> dict[str, Any]:
    """As JSON holds them."""
    parameters = {k: v for k, v in estimator.get_params().items() if k not in NOT_SAVED}
    for name in _MAPPINGS:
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
    tfidf: TfidfTransformer | None = None,
) -> None:
    """Write a fitted estimator, and the transformer that its rows go through first."""
    model = estimator._fitted_model()
    ours = next(kind for kind in type(estimator).__mro__ if kind.__module__.startswith("xcdask."))
    facts = {
        "estimator": ours.__name__,
        "parameters": estimator._fitted_with,
        "results": {name: getattr(estimator, name) for name in _RESULTS},
        "n_features": estimator.n_features_in_,
        "intercept": model.columns.intercept,
    }
    names = {"classes": model.classes, "columns": model.columns.originals, "shared": model.shared}
    names["scale"] = model.scale
    if isinstance(model, Descent):
        names.update(zip(_TAXONOMY, model.taxonomy, strict=True))
    if tfidf is not None:
        table = tfidf._fitted_table()
        if tfidf.n_features_in_ != estimator.n_features_in_:
            raise ValueError("The transformer and the SVM were fitted to different widths of X")
        settings = {k: v for k, v in tfidf.get_params().items() if k not in NOT_SAVED}
        facts["tfidf"] = {"parameters": _plain(settings), "unseen_idf": table.unseen}
        names |= {"tfidf_columns": table.columns, "tfidf_idf": table.idf}
    write_model(store, facts, names, model.block_matrices(), overwrite, options)


def load(
    store: Address, *, memory_limit: int | str = "auto", storage_options: Options = None
) -> Any:
    """Open a model that `save` wrote, from a path or an fsspec URL.

    Weights too large for `memory_limit` stay in the store, and are read a block at a time.
    A model that was saved with its TF-IDF comes back as a `Pipeline`, which takes raw counts.
    """
    facts, names, blocks = read_model(store, storage_options)
    kind = getattr(xcdask, facts["estimator"], None)
    if not (isinstance(kind, type) and issubclass(kind, Predictor)):
        raise ValueError(f"{store} holds a {facts['estimator']}, which needs a newer xcdask")
    parameters = facts["parameters"] | {"memory_limit": memory_limit}
    for name in _MAPPINGS:
        if isinstance(parameters.get(name), list):
            parameters[name] = dict(parameters[name])
    estimator = kind(**parameters)
    estimator._fitted_with = facts["parameters"]
    columns = ColumnMap.of(names["columns"], facts["intercept"])
    block_bytes = max(block.nbytes for block in blocks)
    workers = local_workers(memory_limit)
    concurrency, spare = scoring_concurrency(workers, columns.n_columns, block_bytes)
    roomy = panels_fit(blocks, columns, len(names["scale"]), spare)
    model = Model(
        blocks,
        names["shared"],
        names["scale"],
        columns,
        names["classes"],
        spare if roomy else block_bytes,
        roomy,
        concurrency,
    )
    if _TAXONOMY[0] in names:
        model = Descent.of(model, Taxonomy(*(names[name] for name in _TAXONOMY)))
    estimator._set_model(model.in_memory() if roomy else model, facts["n_features"])
    estimator.__dict__.update({name: facts["results"][name] for name in _RESULTS})
    if "tfidf" not in facts:
        return estimator
    tfidf = TfidfTransformer(**facts["tfidf"]["parameters"], memory_limit=memory_limit)
    tfidf._table = IdfTable(
        names["tfidf_columns"], names["tfidf_idf"], facts["tfidf"]["unseen_idf"]
    )
    tfidf.n_features_in_ = facts["n_features"]
    return xcdask.Pipeline([("tfidf", tfidf), ("svc", estimator)])


def _plain(value: Any) -> Any:
    """With NumPy's scalars as Python's."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value
