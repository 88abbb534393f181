"""The arguments and options that several subcommands share, and the parsing of their text."""

import inspect
import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

Data = Annotated[
    list[str],
    Argument(metavar="DATA", help="Tables or LIBSVM files, globs, folders, URLs or -; or a store."),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A path or a URL; one file if it is .zip.")]
WordPairs = Annotated[
    bool | None, Option("--word-pairs/--no-word-pairs", help="By default, for short texts.")
]
CharNgrams = Annotated[
    str, Option(metavar="LENGTHS", help="As in 3,5; or none. By default, 3,4 for short texts.")
]
MemoryLimit = Annotated[
    str, Option(metavar="SIZE", help="The most memory to add to a process, as in 2GB.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output that is already there.")]
Progress = Annotated[
    bool | None,
    Option("--progress/--no-progress", help="On standard error. By default, if it is a terminal."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Seed = Annotated[int | None, Option(min=0, max=2**32 - 1, help="For a repeatable fit.")]
Confidence = Annotated[float, Option(help="How sure it must be that --precision will hold.")]
Embed = Annotated[
    str | None, Option(metavar="FOLDER", help="A copy of the model's encoder, not to download it.")
]
Texts = list[str] | None
_SINGLE = ("weight", "id", "group", "within")


def _column(help: str) -> Any:
    return Option(metavar="COLUMN", help=help)


@dataclass
class Reading:
    """The options of every command that reads DATA. The first are those of `read_table`."""

    text: Annotated[Texts, _column("A table's column of texts. May be repeated.")] = None
    numbers: Annotated[Texts, _column("One of numbers or vectors. May be repeated.")] = None
    label: Annotated[Texts, _column("Its column of labels. Several give label sets.")] = None
    label_separator: Annotated[
        str | None, Option(metavar="TEXT", help="What stands between a row's several labels.")
    ] = None
    weight: Annotated[Texts, _column("Its column of the rows' weights.")] = None
    id: Annotated[Texts, _column("Its column of ids, for the answers.")] = None
    group: Annotated[Texts, _column("Its column of groups, which no split parts.")] = None
    within: Annotated[Texts, _column("Its column with an ancestor of each answer.")] = None
    heading: Annotated[
        str | None, Option(metavar="NAMES", help="For a table without one, as in text,label.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252 or utf-16. By default, UTF-8.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="That of numbers: . or ,")] = None
    quoting: Annotated[
        bool | None, Option("--quoting/--no-quoting", help="Whether quotation marks enclose cells.")
    ] = None
    backslash_escapes: Annotated[
        bool | None, Option("--backslash-escapes", help='A mark inside a cell is written as \\".')
    ] = None
    n_features: Annotated[
        int | None, Option(min=1, help="The number of columns; later ones are dropped.")
    ] = None
    ignore_features: Annotated[
        Texts, Option(metavar="COLUMNS", help="Leave these columns empty, as in 0 or 0,17.")
    ] = None
    multilabel: Annotated[
        Literal["error", "first", "all"],
        Option(help="Of a LIBSVM row's several labels: refuse them, keep the first, or all."),
    ] = "error"
    text_labels: Annotated[
        bool, Option("--text-labels", help="Keep labels such as 007 and 1.10 as they are written.")
    ] = False
    memory_limit: MemoryLimit = "auto"
    work_dir: Annotated[
        str | None, Option(metavar="DIR", help="Where temporary files go. Workers must share it.")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, not on threads.")
    ] = None

    def table(self) -> dict[str, Any]:
        """The arguments for `read_table` that were given."""
        names = [*vars(self)][: [*vars(self)].index("n_features")]
        given = {name: value for name in names if (value := vars(self)[name]) not in (None, [], ())}
        for name, value in given.items():
            if value in ("", [""]):
                raise typer.BadParameter("it is empty", param_hint=flag(name))
            if name in _SINGLE and len(value) > 1:
                raise typer.BadParameter("it may be given only once", param_hint=flag(name))
        given |= {name: given[name][0] for name in _SINGLE if name in given}
        return given | ({"heading": self.heading.split(",")} if self.heading else {})


def reads(*left_out: str) -> Callable[[Any], Any]:
    """Give a command the options of `Reading`, but for these, as its first parameter."""

    def decorate(function: Any) -> Any:
        first, *own = inspect.signature(function).parameters.values()
        shared = [
            p for p in inspect.signature(Reading).parameters.values() if p.name not in left_out
        ]

        @wraps(function)
        def command(**given: Any) -> None:
            function(Reading(**{each.name: given.pop(each.name) for each in shared}), **given)

        parameters = sorted([*shared, *own], key=lambda each: each.default is not first.empty)
        vars(command)["__signature__"] = inspect.Signature(parameters)
        return command

    return decorate


def flag(name: str) -> str:
    """As typer names an option in its errors."""
    return f"'--{name.replace('_', '-')}'"


def terms(word_pairs: bool | None, char_ngrams: str) -> dict[str, Any]:
    """The parameters of a `TextVectorizer`."""
    lengths: Any = None if char_ngrams == "none" else char_ngrams
    if found := re.fullmatch(r"(\d{1,2})[,-](\d{1,2})", char_ngrams):
        lengths = int(found[1]), int(found[2])
    elif char_ngrams not in ("auto", "none"):
        cause = f"{char_ngrams!r} is not auto, none, or lengths such as 3,5"
        raise typer.BadParameter(cause, param_hint="'--char-ngrams'")
    return {"word_pairs": "auto" if word_pairs is None else word_pairs, "char_ngrams": lengths}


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


def lengths(text: str | None) -> list[int]:
    """Those of `--levels`."""
    if text is not None and not re.fullmatch(r" *[1-9]\d{0,2} *(, *[1-9]\d{0,2} *)*", text):
        raise typer.BadParameter(f"{text!r} is not lengths such as 2,4,6", param_hint="'--levels'")
    return [int(part) for part in text.split(",")] if text else []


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


def shows(choice: bool | None) -> bool:
    """What `--progress` comes to."""
    return sys.stderr.isatty() if choice is None else choice
