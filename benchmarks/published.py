"""Every estimator beside the published figures, with its settings chosen on validation rows.

Each result is kept in a file as it comes, so the same command goes on after an interruption.
"""

import json
import time
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning

import xcdask

from .datasets import Split, load, parser, warm_up
from .report import publish, publish_hardware, save_figure

SETS = ("clef", "sector", "news20", "lshtc", "aloi")
TEXT_C, IMAGE_C = (0.1, 1, 10), (1, 3, 10, 30, 100)
EXPONENTS = (1.5, 2, 4, 8)
GAMMAS = (0, 0.25, 0.5, 0.75, 1)
MOST_PASSES = 300
FLAT = {
    "Weston-Watkins": xcdask.WestonWatkinsSVC,
    "Crammer-Singer": xcdask.CrammerSingerSVC,
    "one-vs-rest": xcdask.OneVsRestSVC,
    "Crammer-Singer, normalised": xcdask.CrammerSingerSVC,
    "top-k": xcdask.TopKSVC,
    "Lee-Lin-Wahba": xcdask.LeeLinWahbaSVC,
}
NORMS = {"lp-norm": xcdask.LpNormSVC, "Schatten": xcdask.SchattenSVC}
HIERARCHICAL = {
    "HR-SVM": xcdask.HierarchicalSVC,
    "HR-LR": xcdask.HierarchicalLogisticRegression,
    "top-down": xcdask.TopDownSVC,
}
# Kloft, "Extreme Classification" (talk, 2017), where the split is the same as ours.
ALOI_ERRORS = {
    "one-vs-rest": 0.1824,
    "Crammer-Singer": 0.0974,
    "Weston-Watkins": 0.0930,
    "Lee-Lin-Wahba": 0.6560,
}
CLEF_F1 = {
    "Schatten": (0.5842, 0.8021, 0.9048),
    "one-vs-rest": (0.5311, 0.7892, 0.8730),
    "Crammer-Singer": (0.5717, 0.7994, 0.8893),
    "HR-SVM": (0.5392, 0.8002),
    "HR-LR": (0.5583, 0.8012),
    "top-down": (0.3232, 0.7011),
}
Result = dict[str, Any]


class Trial(NamedTuple):
    """One search over C, and the refit of its best."""

    data: str
    model: str
    p: float | None = None
    intercept: bool = False


def _trials(data: Path, name: str) -> Iterator[Trial]:
    """`aloi` is the dearest set, so it gets one p."""
    trials = [Trial(name, model) for model in FLAT]
    exponents = (4,) if name == "aloi" else EXPONENTS
    trials += [Trial(name, model, p) for model in NORMS for p in exponents]
    if (data / name / "hierarchy.txt").exists():
        trials += [Trial(name, model) for model in HIERARCHICAL]
    for trial in trials:
        yield trial
        if name == "clef":
            yield trial._replace(intercept=True)


def _grid(trial: Trial) -> np.ndarray:
    """The logistic loss wants a larger C, and Lee-Lin-Wahba a smaller one on large classes."""
    if trial.data in ("sector", "news20", "lshtc"):
        return np.multiply(TEXT_C, 10 if trial.model == "HR-LR" else 1)
    if trial.model == "Lee-Lin-Wahba":
        return np.divide(TEXT_C, 100)
    return np.multiply(IMAGE_C, 10 if trial.model == "HR-LR" else 1)


@cache
def _split(data: Path, name: str) -> Split:
    return load(data / name)


def _run(data: Path, trial: Trial) -> Result:
    split, kind = _split(data, trial.data), (FLAT | NORMS | HIERARCHICAL)[trial.model]
    own: dict[str, Any] = {"p": trial.p} if trial.p else {}
    if trial.model in HIERARCHICAL:
        own["hierarchy"] = xcdask.read_hierarchy(data / trial.data / "hierarchy.txt")
    model = kind(**own, fit_intercept=trial.intercept, max_iter=MOST_PASSES, random_state=0)
    search = xcdask.ValidationSearch(
        model,
        _grid(trial),
        gamma=GAMMAS if "normalised" in trial.model else [0],
        refit=False,
        random_state=0,
    )
    C, gamma = search.fit(split.X, split.y).best_params_.values()
    began = time.perf_counter()
    model.set_params(C=C).fit(split.X, split.y)
    found = {"seconds": time.perf_counter() - began, "gap": model.duality_gap_}
    found |= xcdask.metrics.evaluate(model.normalize(gamma), split.X_test, split.y_test)
    if trial.model == "Lee-Lin-Wahba":
        found["normalised"] = model.normalize(1).score(split.X_test, split.y_test)
    return trial._asdict() | found | {"C": C, "gamma": gamma, "validation": search.best_score_}


def _published(name: str, model: str) -> str:
    if name == "aloi" and model in ALOI_ERRORS:
        return f"error {ALOI_ERRORS[model]:.4f}"
    figures = CLEF_F1.get(model, ()) if name == "clef" else ()
    return ", ".join(f"{figure:.3f}" for figure in figures)


def _done(results: list[Result]) -> set[Trial]:
    return {Trial(*(result[field] for field in Trial._fields)) for result in results}


def _best(results: list[Result], **fixed: Any) -> Result:
    """Of the results with these values, the one that did best on the validation rows."""
    return max((r for r in results if fixed.items() <= r.items()), key=lambda r: r["validation"])


def _lines(results: list[Result]) -> Iterator[list[Any]]:
    for model in dict.fromkeys(result["model"] for result in results):
        best = _best(results, model=model)
        chosen = {"C": best["C"], "p": best["p"], "γ": best["gamma"]}
        settings = [f"{name} {value:g}" for name, value in chosen.items() if value]
        figures = (1 - best["accuracy"], best["macro_f1"], best["micro_f1"], best["coverage"])
        yield [
            model,
            ", ".join(settings + ["intercept"] * best["intercept"]),
            *(f"{figure:.3f}" for figure in figures),
            f"{best['seconds']:.1f}",
            f"{best['gap']:.3f}",
            _published(best["data"], model),
        ]


def _intercepts(results: list[Result]) -> Iterator[list[Any]]:
    for model, (_, published, *_) in CLEF_F1.items():
        ours = (_best(results, data="clef", model=model, intercept=b) for b in (False, True))
        yield [model, *(f"{result['micro_f1']:.3f}" for result in ours), f"{published:.3f}"]


def _collapse(results: list[Result], data: Path) -> Iterator[list[Any]]:
    models = "Lee-Lin-Wahba", "Weston-Watkins"
    names = {result["data"] for result in results if result["model"] == models[0]}
    for n_classes, name in sorted((len(set(_split(data, name).y)), name) for name in names):
        ours, plain = (_best(results, data=name, model=model) for model in models)
        figures = ours["accuracy"], ours["normalised"], plain["accuracy"]
        yield [f"`{name}`", f"{n_classes:,}", *(f"{figure:.3f}" for figure in figures)]


def _plot(results: list[Result]) -> None:
    names = [name for name in SETS if name != "aloi"]
    figure = Figure(figsize=(10, 6), layout="constrained")
    grid = figure.subplots(3, len(names), sharex=True)
    for name, column in zip(names, grid.T, strict=True):
        column[0].set_title(name)
        for measure, axes in zip(("accuracy", "macro_f1", "coverage"), column, strict=True):
            for model in NORMS:
                own = [_best(results, data=name, model=model, p=p) for p in EXPONENTS]
                axes.semilogx(EXPONENTS, [result[measure] for result in own], "o-", label=model)
            axes.set_xticks(EXPONENTS, [f"{p:g}" for p in EXPONENTS])
            axes.minorticks_off()
            axes.set_ylabel(measure.replace("_f", "-F") if name == names[0] else "")
        column[-1].set_xlabel("p")
    grid[0, 0].legend()
    save_figure(figure, "exponents")


def main() -> None:
    """Write docs/comparison.md's tables and plot."""
    arguments = parser(__doc__)
    arguments.add_argument("--results", type=Path, default=Path("comparison.json"))
    arguments.add_argument("--sets", nargs="+", default=SETS)
    options = arguments.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # a shortfall shows in the table
    dask.config.set(num_workers=1)
    results = json.loads(options.results.read_text()) if options.results.exists() else []
    for model in (xcdask.LpNormSVC(), xcdask.OneVsRestSVC()):
        warm_up(model)
    heading = "model|chosen|error|macro-F1|micro-F1|coverage|seconds|gap|published"
    for name in options.sets:
        for trial in _trials(options.data, name):
            if trial not in _done(results):
                results.append(_run(options.data, trial))
                print(results[-1], flush=True)
                (draft := options.results.with_suffix(".draft")).write_text(json.dumps(results))
                draft.replace(options.results)
        publish("comparison", name, heading, _lines([r for r in results if r["data"] == name]))
        if name == "clef":
            columns = "micro-F1|no intercept|intercept|published"
            publish("comparison", "intercept", columns, _intercepts(results))
    if not {trial for name in SETS for trial in _trials(options.data, name)} <= _done(results):
        return  # the rest is drawn from every set
    heading = "set|classes|Lee-Lin-Wahba|the same, `normalize(1)`|Weston-Watkins"
    publish("comparison", "collapse", heading, _collapse(results, options.data))
    publish_hardware("comparison", "published")
    _plot(results)


if __name__ == "__main__":
    main()
