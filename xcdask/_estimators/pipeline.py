"""A pipeline that ends in one of our SVMs, or in a search for one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
from sklearn import pipeline

from .._display import html
from .._io.folders import Address, Options
from .._io.lazy import unique
from .._io.tables.given import columns_of
from .._io.tables.layout import Layout
from .._model.explanation import Explanation
from .._model.linear import Model
from .._model.scaling import Scaling, row_batches
from .._model.sets import predicted_sets
from .._runtime.keeping import keep_for_cluster
from .predictor import Predictor
from .saving import save
from .text import TextVectorizer
from .tfidf import TfidfTransformer
from .view import View
from .wording import explain_texts


class Pipeline(View, pipeline.Pipeline):
    """scikit-learn's `Pipeline`, with `predict_top_k`, `calibrate`, `explain` and `save`.

    `Pipeline(fitted.steps)` gives these methods to one of scikit-learn's, with no new fit.
    """

    def predict(self, X: Any, **params: Any) -> Any:
        """The best class of each row. A Dask series of texts gives a series with its index."""
        match steps_of(self):
            case [TextVectorizer() as text, Predictor() as svc] if hasattr(X, "map_partitions"):
                return _predict_partitions(text, svc, X)
        return super().predict(X, **params)

    def predict_top_k(self, X: Any, k: int = 5, *, probabilities: bool = False) -> tuple[Any, Any]:
        """Transform the rows, and return the last step's `k` best classes and their scores.

        A calibrated pipeline can give `probabilities` in place of the scores.
        """
        last, X = last_step(self, X)
        return last.predict_top_k(X, k=k, probabilities=probabilities)

    def calibrate(self, X: Any, y: Any) -> "Pipeline":
        """A copy that gives probabilities, learnt from rows that it was not trained on."""
        name, last = self.steps[-1]
        for transformer in steps_of(Pipeline(self.steps[:-1])):
            X = transformer.transform(X)
        last = getattr(last, "best_estimator_", last)
        return Pipeline([*self.steps[:-1], (name, last.calibrate(X, y))])

    def explain(self, X: Any) -> list[Explanation]:
        """As an SVM's. After a `TextVectorizer`, the parts are words and columns of numbers."""
        match steps_of(self):
            case [TextVectorizer() as text, Predictor() as svc]:
                return explain_texts(text, svc._fitted_model(), X)
        last, X = last_step(self, X)
        return last.explain(X)

    def save(
        self, store: Address, *, overwrite: bool = False, storage_options: Options = None
    ) -> None:
        """Write a fitted `TextVectorizer` or `TfidfTransformer` and its SVM, for `xcdask.load`."""
        match steps_of(self):
            case [TextVectorizer() | TfidfTransformer() as first, Predictor() as svc]:
                save(svc, store, overwrite, storage_options, first)
            case steps:
                raise ValueError(
                    "Only xcdask's TfidfTransformer or TextVectorizer, followed by one of its SVMs "
                    f"or a search that has refitted one, can be saved, not {steps}. "
                    "Slice the pipeline, or pickle it."
                )

    def _fitted_html(self) -> str:
        """scikit-learn's view would make up a name for each column."""
        steps = html.table("Pipeline", {name: repr(step) for name, step in self.steps})
        return steps + (self[-1]._fitted_html() if isinstance(self[-1], View) else "")


def steps_of(model: Any) -> list[Any]:
    """What rows go through in turn, with pipelines opened and searches replaced by their best."""
    if isinstance(model, pipeline.Pipeline):
        given = (step for _, step in model.steps if step not in (None, "passthrough"))
        return [each for step in given for each in steps_of(step)]
    return steps_of(model.best_estimator_) if hasattr(model, "best_estimator_") else [model]


def last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """A model's classifier, and the rows as it gets them."""
    *transformers, last = steps_of(model)
    for transformer in transformers:
        X = transformer.transform(X)
    return last, X


def _predict_partitions(text: TextVectorizer, svc: Predictor, X: Any) -> Any:
    """In Dask's own terms: an array would lose its rows if the frame were optimised or shuffled."""
    model = svc._fitted_model()
    # One key, so that a cluster gets the model once and not with every partition.
    choose = (
        partial(predicted_sets, share=svc._set_share) if svc._sets else partial(Model.top_k, k=1)
    )
    dtype = object if svc._sets or model.classes.dtype.kind == "U" else model.classes.dtype
    name, parts = unique("model"), (text._layout, text._scaling, partial(choose, model), dtype)
    shared = dask.delayed(parts, name=name, traverse=False)
    keep_for_cluster(model.owner, model, name)
    columns = columns_of(X, text._layout.names)
    return columns.map_partitions(_predict_partition, shared, meta=("label", dtype))


def _predict_partition(
    partition: Any, parts: tuple[Layout, Scaling, Callable[..., Any], Any]
) -> Any:
    import pandas as pd  # which only those who use frames have

    layout, scaling, choose, dtype = parts
    batches = row_batches(layout, scaling, partition.to_numpy(object))
    labels = [choose(rows)[0][:, 0].astype(dtype) for rows in batches]
    return pd.Series(np.concatenate(labels), partition.index, dtype, "label")
