"""A saved model that only answers, for a process that must start quickly and stay small."""

from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from ._io.csr import as_csr
from ._io.folders import Address, Options
from ._io.tables.given import as_cells, columns_of
from ._model.calibration import NOT_CALIBRATED
from ._model.idf import weigh
from ._model.scaling import scaled_rows
from ._model.sets import predicted_sets
from ._model.stored import FEATURE_NAMES, Stored
from ._runtime.memory import release_memory
from ._utils.queries import check_k, check_width


class ServingModel:
    """What `save` wrote, ready to answer a few texts or rows at a time, from any thread.

    It gives the answers of `load`, but is no scikit-learn estimator, and so imports neither
    scikit-learn, Dask's arrays nor the solvers. The weights are read once, here; those too large
    for `memory_limit` go to a temporary file.
    """

    def __init__(
        self, store: Address, *, memory_limit: int | str = "auto", storage_options: Options = None
    ) -> None:
        self._stored = stored = Stored.open(store, storage_options, memory_limit)
        self._text = stored.text if "text" in stored.facts else None
        self._model = stored.model.for_few_rows()
        for number in range(len(self._model.blocks)):
            self._model.prepare(number)
        release_memory()
        self.classes_, self.n_features_in_ = self._model.classes, stored.facts["n_features"]

    def predict(self, X: Any) -> np.ndarray:
        """The best class of each row; or, after a fit to label sets, a tuple of classes."""
        if sets := self._stored.facts.get("label_sets"):
            return predicted_sets(self._model, self._rows(X), sets["share"])[0][:, 0]
        return self.predict_top_k(X, k=1)[0][:, 0]

    def predict_top_k(
        self, X: Any, k: int = 5, *, probabilities: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `k` best classes of each row, best first, and their scores or `probabilities`."""
        check_k(k)
        k = min(int(k), len(self.classes_))
        if not probabilities:
            return self._model.top_k(self._rows(X), k)
        if (calibration := self._stored.calibration) is None:
            raise ValueError(NOT_CALIBRATED)
        labels, _, chances = calibration.top_k(self._model, self._rows(X), k)
        return labels, chances

    def _rows(self, X: Any) -> sp.csr_array:
        if dask.is_dask_collection(X):
            raise TypeError("A ServingModel takes rows in memory. For Dask's, use xcdask.load")
        if self._text:
            return scaled_rows(*self._text, as_cells(columns_of(X, self._text[0].names)))
        facts, names, _ = self._stored
        fitted = names.get(FEATURE_NAMES["tfidf" in facts])
        if fitted is not None and list(getattr(X, "columns", fitted)) != list(fitted):
            raise ValueError("X must have the columns that the model was fitted to, in that order")
        check_width(rows := as_csr(X), self)
        if "tfidf" not in facts:
            return rows
        settings = facts["tfidf"]["parameters"]
        return weigh(rows, self._stored.idf, settings["sublinear_tf"], settings["norm"])
