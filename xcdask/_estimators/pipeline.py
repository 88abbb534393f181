"""A pipeline that ends in one of our SVMs, or in a search for one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import dask
import numpy as np
from sklearn import pipeline

from .._display import html
from .._io.folders import Address, Options
from .._io.lazy import unique
from .._io.tables.given import columns_of
from .._model.explanation import Explanation
from .._model.features import Text
from .._model.fitted import FittedModel, Scoring
from .._model.linear import Model
from .._model.thresholds import CONFIDENCE
from .._runtime.keeping import keep_for_cluster
from .listing import Upstream
from .predictor import Predictor
from .remembering import remembered_first, remembering
from .text import TextVectorizer
from .transformer import Transformer
from .view import View


class Pipeline(View, pipeline.Pipeline):
    """scikit-learn's `Pipeline`, with the further methods of our SVMs.

    `Pipeline(fitted.steps)` gives these methods to one of scikit-learn's, with no new fit.
    """

    def fit(self, X: Any, y: Any = None, *, codes: Any = None, **params: Any) -> Self:
        """As scikit-learn's. With `codes`, a `CodeList`, each title is one more training text."""
        if codes is not None:
            earlier = Pipeline(self.steps[:-1])
            params[f"{self.steps[-1][0]}__codes"] = Upstream.of(codes, X, steps_of(earlier))
        return super().fit(X, y, **params)

    def predict(self, X: Any, **params: Any) -> Any:
        """The best class of each row. A Dask series of texts gives a series with its index."""
        match steps_of(self):
            case [TextVectorizer(), Predictor()] if hasattr(X, "map_partitions"):
                return _predict_partitions(fitted_model(self), X)
            case [TextVectorizer() as text, Predictor() as svc]:
                labels = super().predict(X, **params)
                return remembered_first(svc._fitted, text, X, labels)
        return super().predict(X, **params)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """The accuracy of `predict`."""
        match steps_of(self):
            case [TextVectorizer(), Predictor() as svc] if svc._fitted_model().remembered:
                return svc._accuracy(ranked_labels(self, X, 1), y, sample_weight)
        return super().score(X, y, sample_weight, **params)

    def remember(self, X: Any, y: Any, *, sample_weight: Any = None) -> "Pipeline":
        """A copy that gives each of these texts its label, if all its rows have the same one.

        Case and spacing are ignored. Anyone who has the model can tell which texts it remembers.
        """
        match steps_of(self):
            case [TextVectorizer() as text, Predictor() as svc]:
                fitted = remembering(svc._fitted_model(), text, X, y, sample_weight)
                return Pipeline([("text", text), ("svc", svc._copy(fitted))])
        raise ValueError("Only a TextVectorizer, followed by one of our SVMs, can remember texts")

    def predict_top_k(self, X: Any, k: int = 5, *, probabilities: bool = False) -> tuple[Any, Any]:
        """Transform the rows, and return the last step's `k` best classes and their scores.

        A calibrated pipeline can give `probabilities` in place of the scores.
        """
        last, X = last_step(self, X)
        return last.predict_top_k(X, k=k, probabilities=probabilities)

    def calibrate(self, X: Any, y: Any, *, groups: Any = None) -> "Pipeline":
        """A copy that gives probabilities, learnt from rows that it was not trained on."""
        for transformer in steps_of(Pipeline(self.steps[:-1])):
            X = transformer.transform(X)
        return self._with_last("calibrate", X, y, groups=groups)

    def threshold_for_precision(self, precision: float, confidence: float = CONFIDENCE) -> float:
        """As a calibrated SVM's."""
        return steps_of(self)[-1]._fitted_model().threshold(precision, confidence).or_warning()

    def add_prior(self, y: Any, weight: float = 0.02, *, sample_weight: Any = None) -> "Pipeline":
        """A copy whose last step is edited as an SVM's method does it."""
        return self._with_last("add_prior", y, weight, sample_weight=sample_weight)

    def prune(self, threshold: float) -> "Pipeline":
        """A copy whose last step is edited as an SVM's method does it."""
        return self._with_last("prune", threshold)

    def normalize(self, gamma: float = 1.0) -> "Pipeline":
        """A copy whose last step is edited as an SVM's method does it."""
        return self._with_last("normalize", gamma)

    def explain(self, X: Any) -> list[Explanation]:
        """As an SVM's. After a `TextVectorizer`, the parts are words and columns of numbers."""
        return [*explanations(self, X)]

    def save(
        self, store: Address, *, overwrite: bool = False, storage_options: Options = None
    ) -> None:
        """Write a fitted `TextVectorizer` or `TfidfTransformer` and its SVM, for `xcdask.load`."""
        fitted_model(self).save(store, overwrite, storage_options)

    def _with_last(self, method: str, *arguments: Any, **options: Any) -> "Pipeline":
        name, last = self.steps[-1]
        edit = getattr(getattr(last, "best_estimator_", last), method)
        return Pipeline([*self.steps[:-1], (name, edit(*arguments, **options))])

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


def svc_and_rows(model: Any, X: Any) -> tuple[Predictor, Any]:
    """The same for one of our SVMs, with the rows in chunks of known sizes."""
    svc, X = last_step(model, X)
    if not isinstance(svc, Predictor):
        raise TypeError(f"Expected one of xcdask's fitted SVMs, or a pipeline of one, not {svc!r}")
    return svc, svc._in_chunks(X)


def ranked_labels(model: Any, X: Any, k: int) -> Any:
    """Each row's k best classes, lazily, with one that is remembered first."""
    svc, rows = svc_and_rows(model, X)
    return remembered_first(svc._fitted, steps_of(model)[0], X, svc._top_k(rows, k)[0])


def fitted_model(model: Any) -> FittedModel:
    """What an SVM, a pipeline or a search has learnt, as one object."""
    match steps_of(model):
        case [Predictor() as svc]:
            return svc._fitted_model()
        case [Transformer() as first, Predictor() as svc]:
            if first._learnt().width != svc._fitted_model().n_features:
                raise ValueError("The transformer and the SVM were fitted to different widths of X")
            return replace(svc._fitted, features=first._features)
        case [other]:
            raise TypeError(
                f"Expected a fitted SVM or pipeline, as from xcdask.load, not {other!r}"
            )
        case steps:
            raise ValueError(
                "Only xcdask's TfidfTransformer or TextVectorizer, followed by one of its SVMs "
                f"or a search that has refitted one, makes a whole model, not {steps}. "
                "Slice the pipeline, or pickle it."
            )


def explanations(model: Any, X: Any) -> Iterator[Explanation]:
    """One for each row, made a chunk at a time."""
    match steps_of(model):
        case [TextVectorizer() as text, Predictor() as svc]:
            return text._explanations(svc._fitted_model().weights, X)
    last, X = last_step(model, X)
    return last._explanations(X)


def _predict_partitions(fitted: Any, X: Any) -> Any:
    """In Dask's own terms: an array would lose its rows if the frame were optimised or shuffled."""
    weights, name = fitted.weights, unique("model")
    dtype = object if fitted.sets or weights.classes.dtype.kind == "U" else weights.classes.dtype
    # One key, so that a cluster gets the model once and not with every partition.
    parts = fitted.features, weights, fitted.answering(), fitted.remembered, dtype
    shared = dask.delayed(parts, name=name, traverse=False)
    keep_for_cluster(weights.owner, weights, name)
    columns = columns_of(X, fitted.features.layout.names)
    return columns.map_partitions(_predict_partition, shared, meta=("label", dtype))


def _predict_partition(partition: Any, parts: tuple[Text, Model, Scoring, Any, Any]) -> Any:
    import pandas as pd  # which only those who use frames have

    text, weights, answer, remembered, dtype = parts
    batches = text.batches(partition.to_numpy(object))
    labels = np.concatenate([answer(weights, rows)[0][:, 0].astype(dtype) for rows in batches])
    if remembered:
        labels = remembered.first(weights.classes, text.keys(partition), labels)
    return pd.Series(labels, partition.index, dtype, "label")
