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

FLAGS = {
    "C": "-C",
    "k": "-k",
    "p": "-p",
    "gamma": "--gamma",
    "loss": "--loss",
    "hierarchy": "--hierarchy",
    "tol": "--tol",
    "max_iter": "--max-iter",
    "fit_intercept": "--intercept",
    "class_weight": "--class-weight",
    "random_state": "--seed",
    "n_blocks": "--n-blocks",
    "memory_limit": "--memory-limit",
    "work_dir": "--work-dir",
    "n_features": "--n-features",
    "ignore_features": "--ignore-features",
    "sublinear_tf": "--tfidf",
}
"""The flag for each parameter that the library's messages name."""

_PHRASES = {
    "checkpoint=": "--checkpoint",
    "overwrite=True": "--overwrite",
    'multilabel="first"': "--multilabel first",
    "; pass labels=False to read rows for prediction": (
        "; only predict and convert --no-labels take such rows"
    ),
    " (or else Dask's temporary-directory)": "",
    " If they are hashed, hash them with alternate_sign=False.": "",
    "y is continuous, but must hold classes": (
        "some labels are fractions; if they name classes, read the files with --text-labels"
    ),
    "y needs at least two classes, but has": "Training needs at least two classes, but DATA has",
    "scale them to 1.": "scale them to 1, as --tfidf does for counts.",
}
# Quoted text and the parts of a path are the user's own words, and stay as they are.
_PARAMETER = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")|(?<![^\s(])(?P<name>\w+)"""
    r"(?:=\[(?P<items>[^]]*)]|=(?P<value>[\w.+-]*\w)?|(?=[.,]?(?:\s|$)))"
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class OneLineGroup(TyperGroup):
    """Runs a subcommand, and reports whatever goes wrong without a traceback."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Typer still ends quietly on Ctrl-C and on a closed pipe."""
        options["standalone_mode"] = False
        with warnings.catch_warnings():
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


def in_flags(message: str) -> str:
    """A message of the library's, with flags for its Python arguments."""
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return _PARAMETER.sub(_as_flag, message)


def _as_flag(match: re.Match[str]) -> str:
    if match["name"] not in FLAGS:
        return match.group()
    return f"{FLAGS[match['name']]} {match['items'] or match['value'] or ''}".rstrip()


def _explain(error: Exception) -> str:
    if isinstance(error, ValueError | OSError | ImportError):
        return in_flags(str(error))
    return f"{type(error).__name__}: {error} (set XCDASK_TRACEBACK=1 to see where)"


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    _report("warning", in_flags(str(message)))


def _report(level: str, message: str) -> None:
    typer.echo(f"xcdask: {level}: {one_line(' '.join(message.splitlines()))}", err=True)
