"""The commands that go from data to a model: `convert` and `train`."""

from typing import Annotated

import typer
from typer import Argument, Option

import xcdask

from . import options
from .algorithms import ALGORITHMS, make_estimator, taking
from .messages import show


def convert(
    context: typer.Context,
    files: Annotated[list[str], Argument(metavar="FILES", help="Tables, or LIBSVM files.")],
    store: Annotated[str, Argument(metavar="STORE", help="The data store: a path or a URL.")],
    text: options.Text = None,
    numbers: options.Numbers = None,
    label: options.Label = None,
    label_separator: options.LabelSeparator = None,
    weight: options.Weight = None,
    id: options.Id = None,
    word_pairs: options.WordPairs = None,
    char_ngrams: options.CharNgrams = "auto",
    no_quoting: options.NoQuoting = False,
    n_features: Annotated[
        int | None, Option(min=1, help="The number of columns; later ones are dropped.")
    ] = None,
    ignore_features: options.IgnoreFeatures = None,
    multilabel: options.Multilabel = "error",
    text_labels: options.TextLabels = False,
    no_labels: Annotated[bool, Option("--no-labels", help="Store rows without labels.")] = False,
    work_dir: options.WorkDir = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Parse tables or LIBSVM files once, into a Zarr store."""
    from .._io import dataset, stores
    from . import tables
    from .data import read_data, temporary_files_in
    from .describe import describe

    if no_labels and (text_labels or label):
        flag = "'--label'" if label else "'--text-labels'"
        raise typer.BadParameter("it contradicts --no-labels", param_hint=flag)
    stores.check_writable(store, dataset.KIND, overwrite=overwrite)
    if (columns := options.Columns.given(context)) != options.Columns():
        tables.convert(files, columns, not no_labels, store, overwrite)
    else:
        labels: options.Labels = "text" if text_labels else not no_labels
        with temporary_files_in(work_dir):
            X, y = read_data(
                files, options.columns(ignore_features), multilabel, labels, n_features
            )
        xcdask.to_zarr(X, y, store, overwrite=overwrite)
    show(describe(store))


def train(
    context: typer.Context,
    data: options.Data,
    model: options.Model,
    text: options.Text = None,
    numbers: options.Numbers = None,
    label: options.Label = None,
    label_separator: options.LabelSeparator = None,
    weight: options.Weight = None,
    id: options.Id = None,
    word_pairs: options.WordPairs = None,
    char_ngrams: options.CharNgrams = "auto",
    no_quoting: options.NoQuoting = False,
    algorithm: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(ALGORITHMS)}.")
    ] = "weston-watkins",
    C: Annotated[
        str,
        Option("-C", metavar="VALUES", help="The weight of the loss; or a list, as in 0.1,1,10."),
    ] = "1",
    gamma: Annotated[
        str,
        Option(metavar="VALUES", help="Divide each class by this power of its norm; or a list."),
    ] = "0",
    prior: Annotated[
        str,
        Option(metavar="VALUES", help="Add this times the log of a class's rows; or a list."),
    ] = "0",
    calibrate: Annotated[
        bool, Option("--calibrate", help="Learn probabilities from rows that are held out.")
    ] = False,
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="For lists: the figure of evaluate to choose by.")
    ] = None,
    k: Annotated[
        int | None, Option("-k", min=1, help=f"For {taking('k')}: the rivals in a row's loss.")
    ] = None,
    loss: Annotated[
        str | None, Option(metavar="NAME", help=f"For {taking('loss')}: hinge or squared_hinge.")
    ] = None,
    p: Annotated[float | None, Option("-p", help=f"For {taking('p')}: the norm, from 1.")] = None,
    hierarchy: Annotated[
        str | None, Option(metavar="FILE", help=f"For {taking('hierarchy')}: paths from the roots.")
    ] = None,
    tfidf: Annotated[
        bool, Option("--tfidf", help="Sublinear TF-IDF and rows of length 1, kept in the model.")
    ] = False,
    tol: Annotated[float | None, Option(help="Stop at this duality gap.")] = None,
    max_iter: Annotated[int | None, Option(min=1, help="Stop after so many passes.")] = None,
    intercept: Annotated[bool, Option("--intercept", help="Add a constant column.")] = False,
    class_weight: Annotated[
        str | None, Option(metavar="WEIGHTS", help="'balanced', or pairs as in 7=2,12=0.5.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, max=2**32 - 1, help="For a repeatable fit.")] = None,
    n_blocks: Annotated[int | None, Option(min=1, help="The least number of class blocks.")] = None,
    memory_limit: options.MemoryLimit = "auto",
    checkpoint: Annotated[
        str | None, Option(metavar="DIR", help="Keep each pass here; the same command resumes.")
    ] = None,
    scheduler: options.Scheduler = None,
    ignore_features: options.IgnoreFeatures = None,
    multilabel: options.Multilabel = "error",
    text_labels: options.TextLabels = False,
    work_dir: options.WorkDir = None,
    overwrite: options.Overwrite = False,
    progress: options.Progress = None,
) -> None:
    """Train a model, and save it."""
    from . import tables, training
    from .data import connect, distinct_labels, read_data, temporary_files_in
    from .describe import describe

    verbose = options.shows_progress(progress)
    grid = training.Grid.parse(C, gamma, prior, scoring, calibrate)
    estimator = make_estimator(
        algorithm,
        C=grid.C[0],
        k=k,
        loss=loss,
        p=p,
        hierarchy=hierarchy,
        tol=tol,
        max_iter=max_iter,
        fit_intercept=intercept,
        random_state=seed,
        n_blocks=n_blocks,
        memory_limit=memory_limit,
        checkpoint=checkpoint,
        work_dir=work_dir,
        verbose=verbose,
    )
    training.check_destination(model, overwrite, checkpoint, work_dir)
    with connect(scheduler), temporary_files_in(work_dir):
        labels: options.Labels = "text" if text_labels else True
        if table := tables.for_training(data, options.Columns.given(context), memory_limit):
            X, y = table.X, table.y
        else:
            X, y = read_data(data, options.columns(ignore_features), multilabel, labels)
        if class_weight is not None:
            are_text = distinct_labels(y).dtype.kind == "U"
            estimator.set_params(class_weight=options.class_weights(class_weight, are_text))
        if verbose:
            typer.echo(f"Training on {X.shape[0]:,} rows of {X.shape[1]:,} columns", err=True)
        if table:
            fitted = training.train_on_table(estimator, grid, table)
        else:
            fitted = training.train(estimator, grid, tfidf, X, y)
        fitted.save(model, overwrite=overwrite)
    show(describe(model))
