"""Predictions as lines of text, a few chunks at a time."""

from collections.abc import Iterator

import dask
import dask.array as da
import numpy as np
import typer
from tqdm import tqdm

from .._io.chunks import as_array
from .._io.lazy import delayed_chunks
from .._runtime.workers import current_client, total_threads
from .._utils.labels import coded
from .messages import one_line


def print_predictions(
    labels: da.Array, scores: da.Array, with_scores: bool, progress: bool
) -> None:
    """On standard output, with a bar on standard error if `progress`."""
    with tqdm(total=labels.shape[0], unit=" rows", disable=not progress, leave=False) as bar:
        for n_rows, text in as_text(labels, scores, with_scores):
            bar.clear()  # the lines may be going to the same terminal
            typer.echo(text.encode(), nl=False)  # UTF-8 as in the files, whatever the locale
            bar.update(n_rows)


def as_text(labels: da.Array, scores: da.Array, with_scores: bool) -> Iterator[tuple[int, str]]:
    """Yield the number of rows in each chunk and their lines, in order. Tabs part the fields."""
    labels = as_array(labels)
    if current_client():  # or each batch would send the model again
        labels, scores = dask.persist(labels, scores, optimize_graph=False)
    chunks = map(delayed_chunks, (labels, scores))
    pairs, step = list(zip(*chunks, strict=True)), total_threads()
    for start in range(0, len(pairs), step):
        for best, values in dask.compute(*pairs[start : start + step]):
            yield len(best), _lines(best, values if with_scores else None)


def _lines(labels: np.ndarray, scores: np.ndarray | None) -> str:
    distinct, codes = coded(labels)
    # A backslash is doubled, so that an escape can be told from the same letters in a label.
    names = [one_line(str(label).replace("\\", "\\\\")) for label in distinct.tolist()]
    fields = np.array(names, object)[codes]
    if scores is not None:
        fields = fields + np.char.mod("\t%.6g", scores).astype(object)
    return "".join("\t".join(row) + "\n" for row in fields.tolist())
