"""The commands that use a model: `predict` and `evaluate`."""

from typing import Annotated

import typer
from typer import Option

import xcdask

from . import options
from .messages import show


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
    top_k: Annotated[
        int | None,
        Option(min=1, help="So many labels a row, best first. By default 1, or its set."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Print its probability after each label.")
    ] = False,
    min_probability: Annotated[
        float | None, Option(help="Leave a label empty if its probability is less.")
    ] = None,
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
    file = predictions.answer_file(output, overwrite, data)
    wanted = predictions.Wanted(top_k, scores, probabilities, min_probability)
    wanted = wanted.checked(fitted, in_file=bool(file))
    with temporary_files_in(work_dir):
        if table := tables.for_model(fitted, data, options.Columns.given(context), ids=bool(file)):
            fitted, X = fitted[-1], table.X
        else:
            ignored = options.columns(ignore_features)
            X, _ = read_data(data, ignored, labels=False, n_features=fitted.n_features_in_)
    with connect(scheduler):
        answers, shown = wanted.answers(fitted, X), options.shows_progress(progress)
        if file:
            predictions.write_predictions(file, answers, table, shown)
        else:
            predictions.print_predictions(answers, shown)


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
    precision: Annotated[
        float | None, Option(help="Find the least probability that gives this precision.")
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Write each class's figures, as a table.")
    ] = None,
    confusions: Annotated[
        str | None, Option(metavar="FILE", help="Write the commonest mistakes, as a table.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace those files.")] = False,
    ignore_features: options.IgnoreFeatures = None,
    multilabel: options.Multilabel = "error",
    memory_limit: options.MemoryLimit = "auto",
    work_dir: options.WorkDir = None,
    progress: options.Progress = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Print accuracy, F1, coverage and more; for label sets, precision and recall at k."""
    from tqdm.dask import TqdmCallback

    from . import evaluation, tables
    from .data import connect, read_data, temporary_files_in

    fitted = xcdask.load(model, memory_limit=memory_limit)
    wanted = evaluation.Wanted.of(fitted, top_k, precision, (report, confusions), overwrite, data)
    if multilabel == "error" and evaluation.takes_sets(fitted):
        multilabel = "all"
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
        figures = wanted.figures(fitted, X, y)
    show(figures, as_json)
