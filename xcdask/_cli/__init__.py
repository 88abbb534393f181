"""The `xcdask` command. Each subcommand imports what it needs, so that `--help` is quick."""

from typing import Annotated

import typer
from typer import Argument, Option

from .._utils.version import __version__
from . import options
from .answering import evaluate, mislabelled, predict, prune
from .fitting import convert, train
from .messages import OneLineGroup, show

app = typer.Typer(
    cls=OneLineGroup, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Print the version, and end.")] = False,
) -> None:
    """Exact linear multi-class SVMs for very many classes."""
    if version:
        typer.echo(f"xcdask {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(2)


for command in (convert, train, predict, evaluate, mislabelled, prune):
    app.command()(command)


@app.command()
def info(
    store: Annotated[str, Argument(metavar="MODEL_OR_STORE", help="A path or a URL.")],
    as_json: options.Json = False,
) -> None:
    """Describe a model or a data store."""
    from .describe import describe

    show(describe(store), as_json)


@app.command("compile")
def compile_kernels(
    algorithm: Annotated[
        options.Texts, Option(metavar="NAME", help="Only for this one. May be repeated.")
    ] = None,
) -> None:
    """Compile the kernels now, as when an image is built, so that no fit has to."""
    from .algorithms import ALGORITHMS
    from .compiling import run

    run(algorithm or [*ALGORITHMS])


@app.command()
def demo() -> None:
    """Learn which of 1,000 installed Python modules a passage of source code is from."""
    from .demonstration import run

    run()
