"""A saved model that only answers, for a process that must start quickly and stay small."""

from dataclasses import replace
from typing import Any

import dask
import numpy as np

from . import _migrations
from ._io.folders import Address, Options
from ._model.fitted import FittedModel, Scoring
from ._model.thresholds import CONFIDENCE
from ._utils.memory import release_memory
from ._utils.queries import check_k


class ServingModel:
    """What `save` wrote, ready to answer a few texts or rows at a time, from any thread.

    It gives the answers of `load`, but is no scikit-learn estimator, and so imports neither
    scikit-learn, Dask's arrays nor the solvers. The weights are read once, here; those too large
    for `memory_limit` go to a temporary file. It can be pickled, and works after a fork.
    """

    def __init__(
        self, store: Address, *, memory_limit: int | str = "auto", storage_options: Options = None
    ) -> None:
        self._serve(FittedModel.open(store, storage_options, memory_limit))

    @property
    def classes_(self) -> np.ndarray:
        """The labels that it can give, sorted."""
        return self._weights.classes

    def predict(self, X: Any) -> np.ndarray:
        """The best class of each row; or, after a fit to label sets, a tuple of classes."""
        return self._apply(self._fitted.answering(), X)[0][:, 0]

    def predict_top_k(
        self, X: Any, k: int = 5, *, probabilities: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best classes of each row, best first, and their scores or `probabilities`."""
        check_k(k)
        labels, *_, values = self._apply(self._fitted.ranking(int(k), probabilities), X)
        return labels, values

    def threshold_for_precision(self, precision: float, confidence: float = CONFIDENCE) -> float:
        """The least probability at which a calibrated model's answers keep this precision."""
        return self._fitted.threshold(precision, confidence).or_warning()

    def __getstate__(self) -> dict[str, Any]:
        return {"_fitted": self._fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._serve(_migrations.served(state))

    def _serve(self, fitted: FittedModel) -> None:
        self._weights, self.n_features_in_ = fitted.weights.for_few_rows(), fitted.n_features
        for number in range(len(self._weights.blocks)):
            self._weights.prepare(number)
        # For a pickle, whatever becomes of the store. It takes no memory until then.
        self._fitted = replace(fitted, weights=fitted.weights.mapped())
        release_memory()

    def _apply(self, function: Scoring, X: Any) -> tuple[np.ndarray, ...]:
        if dask.is_dask_collection(X):
            raise TypeError("A ServingModel takes rows in memory. For Dask's, use xcdask.load")
        return function(self._weights, self._fitted.rows(X))
