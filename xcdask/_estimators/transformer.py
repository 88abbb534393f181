"""What the two transformers share: each holds what it has learnt as one part of a model."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import dask
import dask.array as da
from dask.task_spec import TaskRef
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._io.lazy import chunk_refs, lazy_rows, unique
from .._migrations import pickles
from .view import View


class Transformer(  # type: ignore[call-arg]
    View, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None
):
    """A step that can be saved with an SVM."""

    _features: Any

    def set_output(self, *, transform: str | None = None) -> Self:
        """Does nothing: the rows are sparse, and far too wide for a frame."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_features")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        pickles.transformer(self)

    def _adopt(self, features: Any) -> Self:
        self._features = features
        return self

    def _learnt(self) -> Any:
        check_is_fitted(self)
        return self._features

    def _lazy(
        self, name: str, method: Callable[..., Any], chunks: da.Array, heights: Sequence[float] = ()
    ) -> da.Array:
        """A method of the features, for each chunk. A cluster gets them once, under one key."""
        shared = dask.delayed(self._features, name=unique("features"), traverse=False)
        calls = [(method, TaskRef(shared.key), chunk) for chunk in chunk_refs(chunks)]
        sizes, width = heights or chunks.chunks[0], self._features.width
        return lazy_rows(unique(name), calls, sizes, width, [chunks, shared])
