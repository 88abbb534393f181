"""Switch each of the tournament's special cases off in turn, and count the passes and searches."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import xcdask
from tests.problems import HARD
from xcdask._solvers.tuning import TUNING

from .datasets import load, load_table, parser
from .report import publish

# The values that switch each off.
SWITCHES = {
    "a tie that follows τ": {
        "least_size": 1e4,
        "large_size": float("inf"),
        "tie": 25,
        "tie_of_label_sets": 45,
        "sharing": 40,
    },
    "a firmer tie in large classes": {"crowd": float("inf")},
    "further turns": {"most_turns": 0},
    "recentring": {"recentring": 0},
    "the proximal term": {"least_kappa": float("inf")},
    "least own scores": {"depth": 10**8},
    "quotas that follow τ": {"rivals_a_box": 0},
    "random rivals": {"random_rivals": 0},
    "a start for small C": {"least_start": 1},
    "a start for copies": {"least_copies": 10**9},
    "bold labels": {"bold_passes": 0},
}
SETS = ["products", "clef", "bibtex"]
PATIENCE = 2  # times the passes that a fit takes with everything on


@contextmanager
def switched_off(name: str) -> Iterator[None]:
    """For fits on this process's threads."""
    before = dict(vars(TUNING))
    vars(TUNING).update(SWITCHES[name])
    try:
        yield
    finally:
        vars(TUNING).update(before)


def _cost(model: Any, X: Any, y: Any) -> str:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y)
    if model.duality_gap_ > model.tol:
        return f"over {model.n_iter_}"
    return f"{model.n_iter_} ({1 + sum(record['scan'] for record in model.history_)})"


def _lines(data: Path, sets: list[str]) -> Iterator[list[str]]:
    problems = {name: make() for name, make in HARD.items()}
    for name in sets:
        split = (load_table if (data / name / "train.csv").exists() else load)(data / name)
        problems[f"`{name}`"] = xcdask.WestonWatkinsSVC(), split.X, split.y
    for name, (model, X, y) in problems.items():
        line = [name, _cost(model.set_params(random_state=0, n_blocks=2), X, y)]
        for switch in SWITCHES:
            with switched_off(switch):
                cost = _cost(clone(model).set_params(max_iter=PATIENCE * model.n_iter_), X, y)
            line.append("" if cost == line[1] else cost)
        yield line


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="*", default=SETS)
    options = arguments.parse_args()
    heading = "|".join(["problem", "with all", *(f"without {name}" for name in SWITCHES)])
    publish("benchmarks", "ablation", heading, _lines(options.data, options.sets))
