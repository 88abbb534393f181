"""The steps of `xcdask train`."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .._estimators.pipeline import Pipeline
from .._estimators.tfidf import TfidfTransformer
from .._storage import saved_model
from .._storage.stores import Folder, check_writable


def check_destination(model: str, overwrite: bool, *scratch: str | None) -> None:
    """Raise before training if the model could not be saved after it."""
    for folder in filter(None, scratch):
        if f"{Folder(folder).url}/".startswith(f"{Folder(model).url}/"):
            raise ValueError(f"{folder} must be outside the model's store, {model}")
    check_writable(model, saved_model.KIND, overwrite=overwrite)


def connect(scheduler: str | None) -> AbstractContextManager[Any]:
    """A context in which Dask runs on this scheduler; or on local threads, for None."""
    if scheduler is None:
        return nullcontext()
    from distributed import Client  # slow to import

    return Client(scheduler)


def with_tfidf(estimator: Any, memory_limit: str) -> Pipeline:
    """The estimator behind the transformer of `--tfidf`."""
    # With unseen columns dropped, scores depend neither on where a wider file is cut off, nor on
    # whether --ignore-features is given again.
    tfidf = TfidfTransformer(sublinear_tf=True, drop_unseen=True, memory_limit=memory_limit)
    return Pipeline([("tfidf", tfidf), ("svc", estimator)])
