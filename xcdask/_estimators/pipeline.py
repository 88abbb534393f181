"""A pipeline that ends in one of our SVMs."""

from typing import Any

from sklearn import pipeline

from .._display import html
from .._io.folders import Address, Options
from .predictor import Predictor
from .saving import save
from .tfidf import TfidfTransformer
from .view import View


class Pipeline(View, pipeline.Pipeline):
    """scikit-learn's `Pipeline`, with `predict_top_k` and `save`.

    `Pipeline(fitted.steps)` gives these methods to one of scikit-learn's, with no new fit.
    """

    def predict_top_k(self, X: Any, k: int = 5) -> tuple[Any, Any]:
        """Transform the rows, and return the last step's `k` best classes and their scores."""
        return self[-1].predict_top_k(self[:-1].transform(X) if len(self) > 1 else X, k=k)

    def save(
        self, store: Address, *, overwrite: bool = False, storage_options: Options = None
    ) -> None:
        """Write a fitted `TfidfTransformer` and its SVM as one store, for `xcdask.load`."""
        match [step for _, step in self.steps]:
            case [TfidfTransformer() as tfidf, Predictor() as svc]:
                save(svc, store, overwrite, storage_options, tfidf)
            case steps:
                raise ValueError(
                    "Only xcdask's TfidfTransformer followed by one of its SVMs can be saved, "
                    f"not {steps}. Slice the pipeline, or pickle it."
                )

    def _fitted_html(self) -> str:
        """scikit-learn's view would make up a name for each column."""
        steps = html.table("Pipeline", {name: repr(step) for name, step in self.steps})
        return steps + (self[-1]._fitted_html() if isinstance(self[-1], View) else "")
