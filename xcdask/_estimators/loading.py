"""A model store as a fitted estimator."""

from typing import Any

from .._io.folders import Address, Options
from .._io.saved_model import read_model
from .._io.tables.layout import Layout
from .._io.tables.roles import Roles
from .._kernels.columns import ColumnMap
from .._model.calibration import Calibration
from .._model.descent import Descent
from .._model.linear import Model, panels_fit
from .._planning.planner import scoring_concurrency
from .._planning.taxonomy import Taxonomy
from .._runtime.workers import local_workers
from . import hierarchical, svc
from .feature_names import keep_names
from .pipeline import Pipeline
from .predictor import Predictor
from .saving import FEATURE_NAMES, MAPPINGS, RESULTS, TAXONOMY
from .scaling import Scaling
from .sets import TrainedSets
from .text import TextVectorizer
from .tfidf import IdfTable, TfidfTransformer


def load(
    store: Address, *, memory_limit: int | str = "auto", storage_options: Options = None
) -> Any:
    """Open a model that `save` wrote, from a path or an fsspec URL.

    Weights too large for `memory_limit` stay in the store, and are read a block at a time.
    A `Pipeline` comes back as one, which takes texts or raw counts as it did.
    """
    facts, names, blocks = read_model(store, storage_options)
    kind = (vars(svc) | vars(hierarchical)).get(facts["estimator"])
    if not (isinstance(kind, type) and issubclass(kind, Predictor)):
        raise ValueError(f"{store} holds a {facts['estimator']}, which needs a newer xcdask")
    parameters = facts["parameters"] | {"memory_limit": memory_limit}
    for name in MAPPINGS:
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
    if TAXONOMY[0] in names:
        model = Descent.of(model, Taxonomy(*(names[name] for name in TAXONOMY)))
    estimator._set_model(model.in_memory() if roomy else model, facts["n_features"])
    estimator.__dict__.update({name: facts["results"][name] for name in RESULTS})
    if sets := facts.get("label_sets"):
        estimator._sets = TrainedSets(sets["form"], names["class_rows"], sets["rows"])
    if calibration := facts.get("calibration"):
        estimator._calibration = Calibration(**calibration)
    keep_names(estimator, names.get(FEATURE_NAMES[0]))
    if not (first := facts.get("text") or facts.get("tfidf")):
        return estimator
    table = IdfTable(names["tfidf_columns"], names["tfidf_idf"], first["unseen_idf"])
    if "text" in facts:
        text = TextVectorizer(**first["parameters"], memory_limit=memory_limit)
        scaling = Scaling(table, names["number_centres"], names["number_factors"])
        text._keep(Layout.from_json(first["layout"]), scaling, Roles(**first["roles"]))
        return Pipeline([("text", text), ("svc", estimator)])
    tfidf = TfidfTransformer(**first["parameters"], memory_limit=memory_limit)
    tfidf._table, tfidf.n_features_in_ = table, facts["n_features"]
    keep_names(tfidf, names.get(FEATURE_NAMES[1]))
    return Pipeline([("tfidf", tfidf), ("svc", estimator)])
