"""The commands that go from data to a model: `convert` and `train`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import xcdask

from . import options
from .algorithms import ALGORITHMS, make_estimator, taking
from .messages import show
from .options import Reading


@options.reads("scheduler")
def convert(
    reading: Reading,
    files: Annotated[list[str], Argument(metavar="FILES", help="Tables, or LIBSVM files.")],
    store: Annotated[str, Argument(metavar="STORE", help="The data store: a path or a URL.")],
    word_pairs: options.WordPairs = None,
    char_ngrams: options.CharNgrams = "auto",
    no_labels: Annotated[bool, Option("--no-labels", help="Store rows without labels.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Parse tables or LIBSVM files once, into a Zarr store."""
    from .._io import dataset, stores
    from .._io.tables.layout import Recipe
    from .data import read, running
    from .describe import describe

    if no_labels and (reading.text_labels or reading.label):
        flag = "'--label'" if reading.label else "'--text-labels'"
        raise typer.BadParameter("it contradicts --no-labels", param_hint=flag)
    Recipe((), **(terms := options.terms(word_pairs, char_ngrams))).checked()
    stores.check_writable(store, dataset.KIND, overwrite=overwrite)
    with running(reading):
        X, y, *_ = read(files, reading, labels=not no_labels)
        if isinstance(X, xcdask.Table):
            X.to_zarr(store, **terms, overwrite=overwrite)
        else:
            xcdask.to_zarr(X, y, store, overwrite=overwrite)
    show(describe(store))


@options.reads("n_features", "within")
def train(
    reading: Reading,
    data: options.Data,
    model: options.Model,
    word_pairs: options.WordPairs = None,
    char_ngrams: options.CharNgrams = "auto",
    embed: Annotated[
        str | None, Option(metavar="NAME_OR_FOLDER", help="Add a pretrained encoder's vectors.")
    ] = None,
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
    validation: Annotated[
        str | None, Option(metavar="FILE", help="Choose and calibrate on these rows, not on DATA.")
    ] = None,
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
    classes: Annotated[
        str | None, Option(metavar="FILE", help="The official list: a table of code and title.")
    ] = None,
    levels: Annotated[
        str | None, Option(metavar="LENGTHS", help="Of the prefixes that are ancestors: 2,4,6.")
    ] = None,
    hierarchy: Annotated[
        str | None, Option(metavar="FILE", help="Or the ancestors as paths from the roots.")
    ] = None,
    remember: Annotated[
        bool, Option("--remember", help="Give a training text its code, if it always has one.")
    ] = False,
    tfidf: Annotated[
        bool, Option("--tfidf", help="Sublinear TF-IDF and rows of length 1, kept in the model.")
    ] = False,
    tol: Annotated[float | None, Option(help="Stop at this duality gap.")] = None,
    max_iter: Annotated[int | None, Option(min=1, help="Stop after so many passes.")] = None,
    intercept: Annotated[bool, Option("--intercept", help="Add a constant column.")] = False,
    class_weight: Annotated[
        str | None, Option(metavar="WEIGHTS", help="'balanced', or pairs as in 7=2,12=0.5.")
    ] = None,
    seed: options.Seed = None,
    n_blocks: Annotated[int | None, Option(min=1, help="The least number of class blocks.")] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="DIR", help="Keep each pass here; the same command resumes.")
    ] = None,
    plan: Annotated[
        bool, Option("--plan", help="Print how the fit would be cut up, and stop.")
    ] = False,
    overwrite: options.Overwrite = False,
    progress: options.Progress = None,
) -> None:
    """Train a model, and save it."""
    from .._estimators.listing import Upstream
    from .._io.folders import Folder
    from .._io.saved_model import check_destination
    from .._io.tables.encoder import Encoder
    from .._io.tables.layout import Recipe
    from .data import distinct_labels, read, read_code_list, read_validation, running
    from .describe import describe
    from .grid import Grid

    verbose, limit = options.shows(progress), reading.memory_limit
    grid = Grid.parse(C, gamma, prior, scoring, calibrate)
    Recipe((), **(terms := options.terms(word_pairs, char_ngrams))).checked()
    if (validation or reading.group) and not (grid.chooses or calibrate):
        flag = "'--validation'" if validation else "'--group'"
        raise typer.BadParameter("it needs --calibrate, or a list to choose from", param_hint=flag)
    codes = read_code_list(classes, options.lengths(levels), hierarchy, reading)
    estimator = make_estimator(
        algorithm,
        codes,
        C=grid.C[0],
        k=k,
        loss=loss,
        p=p,
        tol=tol,
        max_iter=max_iter,
        fit_intercept=intercept,
        random_state=seed,
        n_blocks=n_blocks,
        memory_limit=limit,
        checkpoint=checkpoint,
        work_dir=reading.work_dir,
        verbose=verbose,
    )
    for folder in filter(None, [checkpoint, reading.work_dir]):
        if f"{Folder(folder).url}/".startswith(f"{Folder(model).url}/"):
            raise ValueError(f"{folder} must be outside the model's store, {model}")
    check_destination(model, overwrite or plan)
    if embed is not None:
        if not reading.text:
            raise typer.BadParameter("it needs a table's --text", param_hint="'--embed'")
        Encoder.find(embed)
    with running(reading):
        X, y, weights, groups = training = read(data, reading)
        held: Any = validation and read_validation(validation, reading, training)
        first: Any = None
        if isinstance(X, xcdask.Table):
            first = xcdask.TextVectorizer(*X._request[:2], **terms, memory_limit=limit)
            first.set_params(embed=embed, verbose=verbose)
        elif tfidf:
            # With unseen columns dropped, scores depend neither on where a wider file is cut off,
            # nor on whether --ignore-features is given again.
            first = xcdask.TfidfTransformer(sublinear_tf=True, drop_unseen=True, memory_limit=limit)
        if remember and not (isinstance(X, xcdask.Table) and X._spool and X._request.text):
            raise ValueError("--remember needs the files of a table, with a column of texts")
        if first:
            X = first.fit_transform(X)
            held = held and (first.transform(held[0]), held[1])
        if codes and hasattr(estimator, "hierarchy"):
            given = codes.hierarchy or codes.parents(distinct_labels(y).tolist())
            estimator.set_params(hierarchy=given)
        if class_weight is not None:
            are_text = distinct_labels(y).dtype.kind == "U"
            estimator.set_params(class_weight=options.class_weights(class_weight, are_text))
        if plan:
            return typer.echo(estimator.plan(X, y))
        if verbose:
            typer.echo(f"Training on {X.shape[0]:,} rows of {X.shape[1]:,} columns", err=True)
        split = {"groups": None if held else groups, "validation": held}
        upstream = Upstream.of(codes, training.X, [first] * bool(first))
        svc = grid.fit_best(estimator, X, y, weights, upstream, **split)
        fitted = xcdask.Pipeline([("first", first), ("svc", svc)])
        if remember:
            fitted = fitted.remember(training.X, y, sample_weight=weights)
        fitted.save(model, overwrite=overwrite)
    return show(describe(model))
