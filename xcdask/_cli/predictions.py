"""Predictions as lines of text, a few chunks at a time."""

from collections.abc import Iterator

import dask
import dask.array as da
import numpy as np
from dask.system import CPU_COUNT

from .messages import one_line


def as_text(labels: da.Array, scores: da.Array, with_scores: bool) -> Iterator[tuple[int, str]]:
    """Yield the number of rows in each chunk and their lines, in order. Tabs part the fields."""
    # Optimising the two apart would predict every chunk twice.
    chunks = [array.to_delayed(optimize_graph=False).ravel() for array in (labels, scores)]
    pairs = list(zip(*chunks, strict=True))
    for start in range(0, len(pairs), CPU_COUNT):
        for best, values in dask.compute(*pairs[start : start + CPU_COUNT]):
            yield len(best), _lines(best, values if with_scores else None)


def _lines(labels: np.ndarray, scores: np.ndarray | None) -> str:
    distinct, codes = np.unique(labels, return_inverse=True)
    names = np.array([one_line(str(label)) for label in distinct.tolist()], object)
    fields = names[codes].reshape(labels.shape)
    if scores is not None:
        fields = fields + np.char.mod("\t%.6g", scores).astype(object)
    return "".join("\t".join(row) + "\n" for row in fields.tolist())
