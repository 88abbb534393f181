"""The arguments and options that several subcommands share, and the parsing of their text."""

import math
import re
import sys
from typing import Annotated, Any, Literal, NamedTuple

import typer
from typer import Argument, Option


class Columns(NamedTuple):
    """What the options say of a table."""

    text: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    label: str | None = None
    label_separator: str | None = None
    weight: str | None = None
    id: str | None = None
    word_pairs: Any = "auto"
    char_ngrams: Any = "auto"
    no_quoting: bool = False

    @classmethod
    def given(cls, context: typer.Context) -> "Columns":
        """From the options of these names, where the command has them."""
        options = context.params
        given = {k: v for k, v in options.items() if k in cls._fields and v is not None}
        given |= {name: tuple(given.get(name, ())) for name in ("text", "numbers")}
        if "" in given.values():
            name = next(name for name, value in given.items() if value == "")
            raise typer.BadParameter("it is empty", param_hint=f"'--{name.replace('_', '-')}'")
        columns = cls(**given)._replace(char_ngrams=_lengths(given.get("char_ngrams", "auto")))
        for name in ("ignore_features", "n_features", "multilabel"):
            if columns != cls() and options.get(name) not in (None, (), [], "error"):
                flag = f"'--{name.replace('_', '-')}'"
                raise typer.BadParameter("it is for LIBSVM files, not tables", param_hint=flag)
        return columns


def _lengths(text: str) -> Any:
    if found := re.fullmatch(r"(\d{1,2})[,-](\d{1,2})", text):
        return int(found[1]), int(found[2])
    if text not in ("auto", "none"):
        raise typer.BadParameter(
            f"{text!r} is not auto, none, or lengths such as 3,5", param_hint="'--char-ngrams'"
        )
    return None if text == "none" else text


def columns(lists: list[str] | None) -> tuple[int, ...]:
    """The columns of every `--ignore-features` that was given."""
    parts = [part.strip() for text in lists or () for part in text.split(",")]
    for part in parts:
        if not (re.fullmatch("[0-9]{1,19}", part) and int(part) < 2**62):
            raise typer.BadParameter(
                f"{part!r} is not a column index", param_hint="'--ignore-features'"
            )
    return tuple(map(int, parts))


def numbers(text: str, flag: str) -> list[float]:
    """The finite numbers of a list such as "0.1,1,10"."""
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise typer.BadParameter(
            f"{text!r} is not a number, or a list such as 0.1,1", param_hint=f"'{flag}'"
        )
    return values


def class_weights(text: str, text_labels: bool) -> dict[Any, float] | str:
    """The `class_weight` for "balanced", or for pairs such as "7=2,12=0.5"."""
    if text == "balanced":
        return text
    pairs = [pair.strip().rsplit("=", 1) for pair in text.split(",")]
    try:
        return {label if text_labels else int(label): float(weight) for label, weight in pairs}
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is neither 'balanced' nor labels of DATA with weights, such as 7=2,12=0.5",
            param_hint="'--class-weight'",
        ) from None


def shows_progress(choice: bool | None) -> bool:
    """What `--progress` comes to."""
    return sys.stderr.isatty() if choice is None else choice


Labels = bool | Literal["text"]
Several = Literal["error", "first", "all"]

Data = Annotated[
    list[str],
    Argument(metavar="DATA", help="Tables or LIBSVM files, globs, folders, URLs or -; or a store."),
]
Text = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A table's column of texts. May be repeated.")
]
Numbers = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="One of numbers or vectors. May be repeated.")
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="Its column of labels.")]
LabelSeparator = Annotated[
    str | None, Option(metavar="TEXT", help="What stands between a row's several labels.")
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Its column of the rows' weights.")]
Id = Annotated[str | None, Option(metavar="COLUMN", help="Its column of ids, for the answers.")]
WordPairs = Annotated[
    bool | None, Option("--word-pairs/--no-word-pairs", help="By default, for short texts.")
]
CharNgrams = Annotated[
    str, Option(metavar="LENGTHS", help="As in 3,5; or none. By default, 3,4 for short texts.")
]
NoQuoting = Annotated[
    bool, Option("--no-quoting", help="Quotation marks in a CSV or TSV file are plain text.")
]
Model = Annotated[str, Argument(metavar="MODEL", help="The model store: a path or a URL.")]
IgnoreFeatures = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="Leave these columns empty, as in 0 or 0,17.")
]
Multilabel = Annotated[
    Several, Option(help="Of a LIBSVM row's several labels: refuse them, keep the first, or all.")
]
TextLabels = Annotated[
    bool, Option("--text-labels", help="Keep labels such as 007 and 1.10 as they are written.")
]
MemoryLimit = Annotated[
    str, Option(metavar="SIZE", help="The most memory to add to a process, as in 2GB.")
]
WorkDir = Annotated[
    str | None, Option(metavar="DIR", help="Where temporary files go. Workers must share it.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, not on threads.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a store that is already there.")]
Progress = Annotated[
    bool | None,
    Option("--progress/--no-progress", help="On standard error. By default, if it is a terminal."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
