"""A saved model that only answers, for a process that must start quickly and stay small."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, cast

import dask
import numpy as np

from ._io.folders import Address, Options
from ._io.tables.given import as_cells
from ._migrations import pickles
from ._model.answers import Question
from ._model.features import Text
from ._model.fitted import FittedModel, Scoring
from ._model.thresholds import CONFIDENCE
from ._utils.memory import release_memory
from ._utils.queries import check_count

_QUESTIONS = 32


class ServingModel:
    """What `save` wrote, ready to answer a few texts or rows at a time, from any thread.

    It gives the answers of `load`, but is no scikit-learn estimator, and so imports neither
    scikit-learn, Dask's arrays nor the solvers. The weights are read once, here; those too large
    for `memory_limit` go to a temporary file. It can be pickled, and works after a fork.
    `embed` is as for `load`.
    """

    def __init__(
        self,
        store: Address,
        *,
        memory_limit: int | str = "auto",
        storage_options: Options = None,
        embed: Address | None = None,
    ) -> None:
        self._serve(FittedModel.open(store, storage_options, memory_limit, embed))

    @property
    def classes_(self) -> np.ndarray:
        """The labels that it can give, sorted."""
        return self._weights.classes

    def predict(self, X: Any) -> np.ndarray:
        """The best class of each row; or, after a fit to label sets, a tuple of classes."""
        labels = self._apply(self._fitted.answering(), X)[0][:, 0]
        if remembered := self._fitted.remembered:
            return remembered.first(self.classes_, self._keys(X), labels)
        return labels

    def answer(self, X: Any, *, within: Any = None, **asked: Any) -> dict[str, np.ndarray]:
        """As `xcdask.answer`, but without `reasons`."""
        if asked.get("reasons"):
            raise ValueError("A ServingModel gives no reasons. For those, use xcdask.load")
        for name in ("allowed", "excluded"):
            if not isinstance(asked.get(name), str | None):
                asked[name] = tuple(asked[name])
        answerer = self._answerers(Question(**asked, has_within=within is not None))
        cells = None if within is None else as_cells(within)
        found = self._apply(answerer.scoring(), X, *[cells] * (within is not None))
        return answerer.columns(found, self._fitted.remembered and self._keys(X), cells)

    def predict_top_k(
        self, X: Any, k: int = 5, *, probabilities: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best classes of each row, best first, and their scores or `probabilities`."""
        check_count(k, "k")
        labels, *_, values = self._apply(self._fitted.ranking(int(k), probabilities), X)
        return labels, values

    def threshold_for_precision(self, precision: float, confidence: float = CONFIDENCE) -> float:
        """The least probability at which a calibrated model's answers keep this precision."""
        return self._fitted.threshold(precision, confidence).or_warning()

    def __getstate__(self) -> dict[str, Any]:
        return {"_fitted": self._fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._serve(pickles.served(state))

    def _serve(self, fitted: FittedModel) -> None:
        if isinstance(fitted.features, Text) and fitted.features.layout.encoder:
            fitted.features.layout.encoder.started()
        self._weights, self.n_features_in_ = fitted.weights.for_few_rows(), fitted.n_features
        for number in range(len(self._weights.blocks)):
            self._weights.prepare(number)
        # For a pickle, whatever becomes of the store. It takes no memory until then.
        remembered = fitted.remembered if isinstance(fitted.features, Text) else None
        self._fitted = replace(fitted, weights=fitted.weights.mapped(), remembered=remembered)
        # To test a threshold takes longer than to answer.
        self._answerers = lru_cache(_QUESTIONS)(partial(Question.put_to, fitted=self._fitted))
        release_memory()

    def _keys(self, X: Any) -> np.ndarray:
        return cast(Text, self._fitted.features).keys(X)

    def _apply(self, function: Scoring, X: Any, *beside: Any) -> tuple[np.ndarray, ...]:
        if dask.is_dask_collection(X):
            raise TypeError("A ServingModel takes rows in memory. For Dask's, use xcdask.load")
        return function(self._weights, self._fitted.rows(X), *beside)
