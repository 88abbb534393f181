"""The commands that use a model: `predict`, `evaluate`, `mislabelled` and `prune`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import xcdask

from . import options
from .messages import show
from .options import Reading

_OF_TRAINING = ("weight", "n_features", "text_labels")
_CONFUSIONS, _CHANCE = 1000, 0.05
Output = Annotated[str | None, Option(metavar="FILE", help="Write a .csv, .tsv or .parquet table.")]


@options.reads(*_OF_TRAINING, "label", "label_separator", "multilabel", "group")
def predict(
    reading: Reading,
    model: options.Model,
    data: options.Data,
    output: Output = None,
    overwrite: options.Overwrite = False,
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
    precision: Annotated[
        float | None, Option(help="Give only the deepest code that is safe at this precision.")
    ] = None,
    confidence: options.Confidence = 0.9,
    scores: Annotated[bool, Option("--scores", help="Print its score after each label.")] = False,
    reasons: Annotated[
        int, Option(min=0, help="Add the runner-up, and so many words that count against it.")
    ] = 0,
    allowed: Annotated[
        str | None, Option(metavar="FILE", help="Give only these codes, or those below them.")
    ] = None,
    excluded: Annotated[
        str | None, Option(metavar="FILE", help="Give none of these codes, nor those below them.")
    ] = None,
    embed: options.Embed = None,
    progress: options.Progress = None,
) -> None:
    """Print the predicted labels, one line a row; or write them as a table, with ids."""
    from .._estimators.answers import answer_tables, put_to, write_tables
    from .._io.tables.code_list import read_bare_codes
    from .._model.answers import Question
    from .data import answer_file, load, read, running
    from .printing import print_rows

    fitted, verbose = load(model, reading, embed), options.shows(progress)
    file = answer_file(output, overwrite, data)
    chances = probabilities or (None if output else False)
    encoding = reading.encoding or "utf-8"
    lists: Any = [None if f is None else read_bare_codes(f, encoding) for f in (allowed, excluded)]
    question = Question(top_k, scores, chances, min_probability, precision, confidence, reasons)
    question = question._replace(allowed=lists[0], excluded=lists[1])
    answerer = put_to(fitted, question._replace(has_within=bool(reading.within)))
    with running(reading):
        X = read(data, reading, fitted, labels=False).X
        batches = answer_tables(answerer, fitted, X, X.within if reading.within else None, verbose)
        if file:
            write_tables(file, batches, X)
        else:  # without a heading, a mark that most models lack would only puzzle
            print_rows(each.drop_columns({"full"} & {*each.column_names}) for each in batches)


@options.reads(*_OF_TRAINING, "id", "within")
def evaluate(
    reading: Reading,
    model: options.Model,
    data: options.Data,
    as_json: options.Json = False,
    top_k: Annotated[int, Option(min=1, help="The k of the top-k accuracy.")] = 5,
    precision: Annotated[
        float | None, Option(help="Find the least probability that keeps this precision.")
    ] = None,
    confidence: options.Confidence = 0.9,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Count the answers that differ from this one's.")
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Write each class's figures, as a table.")
    ] = None,
    confusions: Annotated[
        str | None, Option(metavar="FILE", help="Write the commonest mistakes, as a table.")
    ] = None,
    overwrite: options.Overwrite = False,
    embed: options.Embed = None,
    progress: options.Progress = None,
) -> None:
    """Print accuracy, F1, coverage and more; for label sets, precision and recall at k."""
    import pyarrow as pa
    from tqdm.dask import TqdmCallback

    from .._estimators.coding import compared
    from .._estimators.pipeline import fitted_model
    from .._estimators.reports import reliability, tested_threshold
    from .._utils.queries import check_share
    from .data import answer_file, load, read, running, with_labels

    fitted, metrics = load(model, reading, embed), xcdask.metrics
    other = against and load(against, reading, None)
    whole = fitted_model(fitted)
    if precision is not None:
        check_share(precision, "precision")
        check_share(confidence, "confidence")
        whole.calibrated()
    by_class, by_pair = (answer_file(each, overwrite, data) for each in (report, confusions))
    if by_class and confusions and by_class.is_at(confusions):
        raise ValueError("--report and --confusions need a file each")
    hidden = bool(reading.scheduler) or not options.shows(progress)  # a cluster has its dashboard
    with running(reading), TqdmCallback(unit=" tasks", disable=hidden, leave=False):
        X, y, _, groups = read(data, reading, fitted)
        figures: dict[str, Any] = metrics.evaluate(
            fitted,
            X,
            y,
            k=top_k,
            precision=precision if whole.levels else None,
            confidence=confidence,
        )
        if hasattr(fitted, "predict_proba"):
            found = reliability(fitted, X, y)
            figures["calibration_error"] = found.calibration_error()
            if precision is not None:
                tested = tested_threshold(fitted, X, y, precision, confidence, groups)
                if not whole.levels:  # or else ancestors may do, where no full code is safe
                    tested.or_warning()
                figures["threshold"] = None if tested.refusal else tested.probability
                figures["accepted"] = found.accepted(tested.probability)
                figures |= {"accepted_rows": tested.n_accepted, "confidence": confidence}
        if other:
            theirs = X
            if isinstance(X, xcdask.Table) and _columns(other) != _columns(fitted):
                theirs = read(data, with_labels(reading, X), other).X
            figures |= compared((fitted, X), (other, theirs), y, groups)
            figures["beyond_chance"] = figures["p_value"] < _CHANCE
        if by_class:
            by_class.write([pa.table(metrics.class_report(fitted, X, y))])
        if by_pair:
            by_pair.write([pa.table(metrics.confusions(fitted, X, y, _CONFUSIONS))])
    show(figures, as_json)


@options.reads(*_OF_TRAINING, "label_separator", "within")
def mislabelled(
    reading: Reading,
    model: options.Model,
    data: options.Data,
    output: Output = None,
    overwrite: options.Overwrite = False,
    n: Annotated[int, Option("-n", min=1, help="List so many rows at most.")] = 100,
    folds: Annotated[int, Option(min=2, help="So many fits, with the model's settings.")] = 5,
    seed: options.Seed = None,
    embed: options.Embed = None,
) -> None:
    """List the rows whose labels the other rows speak against, the most doubtful first."""
    import pyarrow as pa

    from .data import answer_file, load, read, running
    from .printing import print_rows

    fitted = load(model, reading, embed)
    file, svc = answer_file(output, overwrite, data), getattr(fitted, "steps", [(0, fitted)])[-1][1]
    svc.set_params(work_dir=reading.work_dir, **({} if seed is None else {"random_state": seed}))
    with running(reading):
        X, y, _, groups = read(data, reading, fitted)
        found = xcdask.metrics.likely_mislabelled(
            fitted, X, y, n, folds=folds, random_state=seed, groups=groups
        )
    (file.write if file else print_rows)([pa.table(found | {"row": found["row"] + 1})])


def prune(
    model: options.Model,
    pruned: Annotated[str, Argument(metavar="NEW_MODEL", help="Where the smaller model goes.")],
    threshold: Annotated[float, Option(help="Drop the weights that are smaller in size.")],
    memory_limit: options.MemoryLimit = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Save a copy of a model without its small weights."""
    from .describe import describe

    fitted = xcdask.load(model, memory_limit=memory_limit)
    fitted.prune(threshold).save(pruned, overwrite=overwrite)
    if hasattr(fitted, "predict_proba"):
        typer.echo("The copy gives no probabilities, since its scores have changed", err=True)
    show(describe(pruned))


def _columns(model: Any) -> Any:
    """Those of a table that it takes."""
    from .._estimators.pipeline import fitted_model

    return getattr(getattr(fitted_model(model).features, "layout", None), "names", None)
