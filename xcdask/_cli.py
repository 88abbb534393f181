"""The `xcdask` command. Each subcommand imports what it needs, so that `--help` is quick."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Exact linear multi-class SVMs for very many classes."""


@app.command()
def demo() -> None:
    """Learn which of 1,000 installed Python modules a passage of source code is from."""
    from xcdask import _demo

    _demo.run()
