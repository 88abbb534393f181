"""The choices of `--algorithm`, and the estimators that they stand for."""

from typing import Any, NamedTuple

import typer

import xcdask

from .messages import FLAGS


class Algorithm(NamedTuple):
    """An estimator, by its public name, and the parameters that not every estimator takes."""

    estimator: str
    parameters: tuple[str, ...] = ()


ALGORITHMS = {
    "weston-watkins": Algorithm("WestonWatkinsSVC"),
    "crammer-singer": Algorithm("CrammerSingerSVC"),
    "top-k": Algorithm("TopKSVC", ("k",)),
    "lee-lin-wahba": Algorithm("LeeLinWahbaSVC"),
    "one-vs-rest": Algorithm("OneVsRestSVC", ("loss",)),
    "lp-norm": Algorithm("LpNormSVC", ("p",)),
    "schatten": Algorithm("SchattenSVC", ("p",)),
    "hierarchical": Algorithm("HierarchicalSVC", ("hierarchy",)),
    "hierarchical-logistic": Algorithm("HierarchicalLogisticRegression", ("hierarchy",)),
    "top-down": Algorithm("TopDownSVC", ("hierarchy",)),
}


def taking(parameter: str) -> str:
    """The algorithms that take a parameter, in words."""
    return ", ".join(name for name, each in ALGORITHMS.items() if parameter in each.parameters)


def make_estimator(name: str, codes: Any, **parameters: Any) -> Any:
    """The estimator of an algorithm. A parameter that is None keeps the estimator's default."""
    if name not in ALGORITHMS:
        raise typer.BadParameter(
            f"{name!r} is not one of {', '.join(ALGORITHMS)}", param_hint="'--algorithm'"
        )
    given = {parameter: value for parameter, value in parameters.items() if value is not None}
    for parameter in given:
        if taking(parameter) and parameter not in ALGORITHMS[name].parameters:
            raise typer.BadParameter(
                f"it is for {taking(parameter)}, not {name}", param_hint=f"'{FLAGS[parameter]}'"
            )
    if "hierarchy" in ALGORITHMS[name].parameters:
        if not (codes and (codes.levels or codes.hierarchy)):
            cause = f"{name} needs --hierarchy FILE, or --levels"
            raise typer.BadParameter(cause, param_hint="'--algorithm'")
        given["hierarchy"] = {}  # until the labels have been read
    estimator = getattr(xcdask, ALGORITHMS[name].estimator)(**given)
    estimator._check_parameters()  # now, and not after the files have been read
    return estimator
