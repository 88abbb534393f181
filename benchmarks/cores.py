"""How the time of a fit falls with the cores, simulated; and the cost model that follows from it.

Each finished simulation is kept in the results folder, and is not run again while it is there.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
import numpy as np
from scipy.optimize import nnls

import xcdask

from .datasets import load, parser, warm_up
from .measure import alone, status
from .report import publish, publish_hardware
from .simulation import simulate

WW = "WestonWatkinsSVC"
RUNS = [
    *(("debdocs", WW, cores) for cores in (1, 8, 32)),
    *((name, WW, cores) for name in ("wordnet", "geonames") for cores in (1, 32)),
    *(("wordnet", "CrammerSingerSVC", cores) for cores in (1, 32)),
]
SWEEP_TASKS = "pair-update", "merge", "recentre"
SEARCH_TASKS = "outline", "screens", "search", "admit", "score"
PREDICTED_ROWS = 30_000
Result = dict[str, Any]


def _simulated(folder: Path, estimator: str, cores: int) -> Result:
    data, model = load(folder), getattr(xcdask, estimator)(random_state=0)
    warm_up(model)
    fit = simulate(lambda: model.fit(data.X, data.y), cores)
    peak, history = status("VmHWM"), model.history_
    predicting = simulate(lambda: model.predict(data.X_test[:PREDICTED_ROWS]), cores)
    with dask.config.set(num_workers=1):
        accuracy = model.score(data.X_test, data.y_test)
    return fit._asdict() | {
        "predicting": predicting.elapsed,
        "peak": peak,
        "accuracy": accuracy,
        "gap": model.duality_gap_,
        "passes": len(history),
        "searches": 1 + sum(record["scan"] for record in history),
        "certificates": sum("gap" in record for record in history),
        "blocks": len(model.plan_.blocks),
        "rows": data.X.shape[0],
        "values": data.X.nnz,
        "classes": len(model.classes_),
        "weights": sum(block.nbytes for block in model._fitted.weights.blocks) // 8,
    }


def _speed_ups(results: dict[Any, Result]) -> Iterator[list[Any]]:
    for (name, estimator, cores), run in results.items():
        if one := results.get((name, estimator, 1)):
            yield [
                f"`{name}`" + f", {estimator}" * (estimator != WW),
                cores,
                run["blocks"],
                f"{run['passes']} ({run['searches']}, {run['certificates']})",
                *(f"{run[key]:,.1f}" for key in ("cpu", "elapsed")),
                f"{one['cpu'] / run['elapsed']:.1f}",
                f"{one['predicting'] / run['predicting']:.1f}",
                f"{run['peak'] / 1e6:,.0f}",
                f"{run['accuracy']:.3f}",
            ]


def _costs(run: Result) -> dict[str, tuple[float, list[float]]]:
    """For each part of a fit: its CPU seconds, and the amounts that they should follow."""
    spent, visits = Counter(run["by_name"]), run["blocks"] * run["rows"]
    scan = [run["values"] * run["classes"], visits]
    certifying = sum(seconds for name, seconds in spent.items() if name.startswith("certify"))
    return {
        "sweep": (
            sum(spent[name] for name in SWEEP_TASKS) / run["passes"],
            [run["weights"], visits],
        ),
        "search": (sum(spent[name] for name in SEARCH_TASKS) / run["searches"], scan),
        "certificate": (certifying / run["certificates"], scan),
    }


def _cost_model(results: dict[Any, Result]) -> Iterator[list[Any]]:
    """Fitted to `debdocs` alone, and then compared with the other sets."""
    costs = {
        (name, cores): _costs(run) for (name, kind, cores), run in results.items() if kind == WW
    }
    for part, amount in {"sweep": "E", "search": "n v K", "certificate": "n v K"}.items():
        seconds, amounts = zip(
            *(c[part] for key, c in costs.items() if key[0] == "debdocs"), strict=True
        )
        scales = np.max(amounts, axis=0)
        rates = nnls(amounts / scales, seconds)[0] / scales
        checks = [
            f"{rates @ c[part][1]:.3g} / {c[part][0]:.3g}"
            if (c := costs.get((name, cores)))
            else ""
            for name in ("wordnet", "geonames")
            for cores in (1, 32)
        ]
        work, visit = (float(f"{1e9 * rate:.2g}") for rate in rates)
        yield [part, f"{work:g} ns × {amount} + {visit:g} ns × B n", *checks]


def main() -> None:
    """Run what is missing, and write the two tables."""
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="*", default=[name for name, _, _ in RUNS])
    arguments.add_argument("--cores", nargs="+", type=int, default=[1, 8, 32])
    arguments.add_argument("--results", type=Path, default=Path("simulations"))
    options = arguments.parse_args()
    options.results.mkdir(exist_ok=True)
    paths = {run: options.results / "{}-{}-{}.json".format(*run) for run in RUNS}
    for (name, estimator, cores), path in paths.items():
        if name in options.sets and cores in options.cores and not path.exists():
            path.write_text(json.dumps(alone(_simulated, options.data / name, estimator, cores)))
    results = {run: json.loads(path.read_text()) for run, path in paths.items() if path.exists()}
    heading = "set|cores|blocks|passes|CPU seconds|seconds|speed-up|predicting|peak MB|accuracy"
    publish("benchmarks", "cores", heading, _speed_ups(results))
    if any(name == "debdocs" for name, _, _ in results):
        heading = "CPU time of a|model|`wordnet`, 1|`wordnet`, 32|`geonames`, 1|`geonames`, 32"
        publish("benchmarks", "cost model", heading, _cost_model(results))
    publish_hardware("benchmarks", "cores")


if __name__ == "__main__":
    main()
