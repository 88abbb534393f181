"""The texts that a pipeline remembers: learn them, and put their classes first in its answers."""

from dataclasses import replace
from itertools import repeat
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import TaskRef

from .._internals.of_dask import meta_of
from .._io.chunks import aligned, as_array, fixed_width
from .._io.lazy import chunk_refs, lazy_array, unique
from .._io.targets import aligned_labels
from .._model.fitted import FittedModel
from .._model.remembered import FORGOTTEN, Remembered
from .._planning.taxonomy import node_name
from .._runtime.reductions import reduce_chunks
from .._utils.hashing import digests
from .._utils.labels import coded
from .text import TextVectorizer


def remembering(
    fitted: FittedModel, text: TextVectorizer, X: Any, y: Any, weights: Any
) -> FittedModel:
    """The model, with the texts whose rows all have one of its classes."""
    if fitted.sets:
        raise ValueError("Only a model of one label a row can remember texts")
    arrays = [keys := text._keys(X), aligned_labels(y, keys)]
    arrays += [] if weights is None else [aligned(weights, keys, "sample_weight")]
    keys, labels = reduce_chunks("remember", _of_chunk, Remembered.agreed, arrays)
    order = np.argsort(hashes := _label_keys(fitted.weights.classes))
    classes = Remembered(hashes[order], order).recall(labels)
    kept = classes != FORGOTTEN
    return replace(fitted, remembered=Remembered(keys[kept], classes[kept].astype("i4")))


def remembered_first(fitted: FittedModel, text: Any, X: Any, labels: Any) -> Any:
    """What `predict` or `predict_top_k` gave for X, with the remembered classes put first."""
    if not (fitted.remembered and isinstance(text, TextVectorizer)):
        return labels
    classes = fitted.weights.classes
    if not isinstance(labels, da.Array):
        return fitted.remembered.first(classes, text._learnt().keys(X), labels)
    labels = as_array(labels)
    keys = aligned(text._keys(X), labels, "texts")
    shared = dask.delayed((fitted.remembered, classes), name=unique("remembered"), traverse=False)
    calls = zip(repeat(_first), repeat(TaskRef(shared.key)), chunk_refs(keys), chunk_refs(labels))
    sources, heights = [shared, keys, labels], labels.chunks[0]
    found = lazy_array(unique("recall"), calls, heights, meta_of(labels), sources, labels.shape[1:])
    return fixed_width(found, classes.dtype) if classes.dtype.kind == "U" else found


def _first(known: tuple[Remembered, np.ndarray], keys: np.ndarray, labels: np.ndarray) -> Any:
    return known[0].first(known[1], keys, labels)


def _of_chunk(keys: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Remembered:
    (names, codes), used = coded(y), (keys != 0) & (True if weights is None else weights > 0)
    return Remembered.agreed((keys[used], _label_keys(names)[codes[used]]))


def _label_keys(labels: np.ndarray) -> np.ndarray:
    """Hashes, so that no task needs the list of the classes."""
    return digests(map(node_name, labels.tolist())).view("i8")
