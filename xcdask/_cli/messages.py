"""What the command prints: errors and warnings as one line each, in terms of its flags."""

import json
import os
import re
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import typer
from typer.core import TyperGroup

from .._utils.interrupts import interruptible
from .._utils.messages import Argument, Either, Message

_SAME = """gamma prior precision confidence min_probability loss hierarchy tol max_iter class_weight
n_blocks memory_limit work_dir n_features ignore_features multilabel overwrite char_ngrams top_k
threshold text numbers label label_separator weight id group heading encoding decimal quoting
backslash_escapes levels embed within allowed excluded"""
FLAGS = {name: f"--{name.replace('_', '-')}" for name in _SAME.split()}
"""The flag for each parameter that the library's messages name."""
FLAGS |= {"C": "-C", "k": "-k", "p": "-p", "fit_intercept": "--intercept"}
FLAGS |= {"random_state": "--seed", "sublinear_tf": "--tfidf"}

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class OneLineGroup(TyperGroup):
    """Runs a subcommand, and reports whatever goes wrong without a traceback."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Typer still ends quietly on Ctrl-C and on a closed pipe."""
        options["standalone_mode"] = False
        with interruptible(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                status = super().main(*arguments, **options)
            except typer.TyperException as error:
                status = error.exit_code
                _report("error", error.format_message())
            except Exception as error:
                if os.environ.get("XCDASK_TRACEBACK"):
                    raise
                status = 1
                _report("error", _explain(error))
        sys.exit(status)


def one_line(text: str) -> str:
    """With tabs, line ends and other control characters written as Python escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text)


def show(facts: Mapping[str, Any], as_json: bool = False) -> None:
    """Print results on standard output: a name and a value a line, or one JSON object."""
    if as_json:
        typer.echo(json.dumps(facts))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        text = f"{value:.6g}" if isinstance(value, float) else str(value)
        typer.echo(f"{name:{width}}  {one_line(text)}")


def in_flags(part: Any) -> str:
    """A message of the library's, or a part of one, with flags for its Python arguments."""
    match part:
        case Exception(args=[Message() as message]) | (Message() as message):
            return "".join(map(in_flags, message.parts))
        case Either():
            return part.command_line
        case Argument(name, None | True) if name in FLAGS:
            return FLAGS[name]
        case Argument(name, value) if name in FLAGS:
            return (
                f"{FLAGS[name]} {','.join(map(str, value)) if isinstance(value, list) else value}"
            )
    return str(part)


def _explain(error: Exception) -> str:
    if isinstance(error, ValueError | OSError | ImportError):
        return in_flags(error)
    return f"{type(error).__name__}: {error} (set XCDASK_TRACEBACK=1 to see where)"


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    _report("warning", in_flags(message))


def _report(level: str, message: str) -> None:
    typer.echo(f"xcdask: {level}: {one_line(' '.join(message.splitlines()))}", err=True)
