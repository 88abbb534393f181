"""The `xcdask` command. Each subcommand imports what it needs, so that `--help` is quick."""

from typing import Annotated

import typer
from typer import Argument, Option

import xcdask

from . import options
from .algorithms import ALGORITHMS, make_estimator, taking
from .messages import OneLineGroup, show

app = typer.Typer(
    cls=OneLineGroup, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback(invoke_without_command=True)
def main(context: typer.Context) -> None:
    """Exact linear multi-class SVMs for very many classes."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(2)


@app.command()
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


@app.command()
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
    from .data import connect, read_data, temporary_files_in
    from .describe import describe

    verbose = options.shows_progress(progress)
    grid = training.Grid.parse(C, gamma, scoring)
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
        are_text = bool(table) or y.dtype.kind == "U"
        estimator.set_params(class_weight=options.class_weights(class_weight, are_text))
        if verbose:
            typer.echo(f"Training on {X.shape[0]:,} rows of {X.shape[1]:,} columns", err=True)
        if table:
            fitted = training.train_on_table(estimator, grid, table)
        else:
            fitted = training.train(estimator, grid, tfidf, X, y)
        fitted.save(model, overwrite=overwrite)
    show(describe(model))


@app.command()
def predict(
    context: typer.Context,
    model: options.Model,
    data: options.Data,
    output: Annotated[
        str | None, Option(metavar="FILE", help="Write a .csv, .tsv or .parquet table, with ids.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    text: options.Text = None,
    numbers: options.Numbers = None,
    id: options.Id = None,
    no_quoting: options.NoQuoting = False,
    top_k: Annotated[int, Option(min=1, help="Print so many labels a row, best first.")] = 1,
    scores: Annotated[bool, Option("--scores", help="Print its score after each label.")] = False,
    ignore_features: options.IgnoreFeatures = None,
    memory_limit: options.MemoryLimit = "auto",
    work_dir: options.WorkDir = None,
    progress: options.Progress = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Print the predicted labels, one line a row; or write them as a table."""
    from . import predictions, tables
    from .data import connect, read_data, temporary_files_in

    fitted = xcdask.load(model, memory_limit=memory_limit)
    file = None if output is None else predictions.answer_file(output, overwrite, data)
    with temporary_files_in(work_dir):
        if table := tables.for_model(fitted, data, options.Columns.given(context), ids=bool(file)):
            fitted, X = fitted[-1], table.X
        else:
            ignored = options.columns(ignore_features)
            X, _ = read_data(data, ignored, labels=False, n_features=fitted.n_features_in_)
    with connect(scheduler):
        best, values = fitted.predict_top_k(X, k=top_k)
        if file:
            ranked = {"label": best, "score": values} if scores else {"label": best}
            predictions.write_predictions(file, ranked, table, options.shows_progress(progress))
        else:
            predictions.print_predictions(best, values, scores, options.shows_progress(progress))


@app.command()
def evaluate(
    context: typer.Context,
    model: options.Model,
    data: options.Data,
    text: options.Text = None,
    numbers: options.Numbers = None,
    label: options.Label = None,
    label_separator: options.LabelSeparator = None,
    no_quoting: options.NoQuoting = False,
    as_json: options.Json = False,
    top_k: Annotated[int, Option(min=1, help="The k of the top-k accuracy.")] = 5,
    ignore_features: options.IgnoreFeatures = None,
    multilabel: options.Multilabel = "error",
    memory_limit: options.MemoryLimit = "auto",
    work_dir: options.WorkDir = None,
    progress: options.Progress = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Print accuracy, macro- and micro-F1, coverage and top-k accuracy."""
    from tqdm.dask import TqdmCallback

    from . import tables
    from .data import connect, read_data, temporary_files_in

    fitted = xcdask.load(model, memory_limit=memory_limit)
    # The labels of a test file may all look like numbers, though those of training did not.
    labels: options.Labels = "text" if fitted.classes_.dtype.kind == "U" else True
    with temporary_files_in(work_dir):
        if table := tables.for_model(fitted, data, options.Columns.given(context), labels=True):
            fitted, X, y = fitted[-1], table.X, table.y
        else:
            ignored = options.columns(ignore_features)
            X, y = read_data(data, ignored, multilabel, labels, fitted.n_features_in_)
    hidden = bool(scheduler) or not options.shows_progress(progress)  # a cluster has its dashboard
    with connect(scheduler), TqdmCallback(unit=" tasks", disable=hidden, leave=False):
        figures = xcdask.metrics.evaluate(fitted, X, y, k=top_k)
    show(figures, as_json)


@app.command()
def info(
    store: Annotated[str, Argument(metavar="MODEL_OR_STORE", help="A path or a URL.")],
    as_json: options.Json = False,
) -> None:
    """Describe a model or a data store."""
    from .describe import describe

    show(describe(store), as_json)


@app.command()
def demo() -> None:
    """Learn which of 1,000 installed Python modules a passage of source code is from."""
    from .demonstration import run

    run()
