"""A million generated classes, on one thread, beside Omikuji. It takes an hour, and 20 GB."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from . import trees
from .datasets import Split
from .generated import Recipe
from .measure import alone
from .report import publish, publish_hardware
from .stored import fit

RECIPE, N_CHUNKS, LIMIT = Recipe(n_classes=10**6, n_columns=10**6, row_words=20), 84, "4GB"


def _ours() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        RECIPE.write(Path(folder), N_CHUNKS * RECIPE.chunk_rows)
        run = alone(fit, Path(folder), 1, memory_limit=LIMIT, callbacks=[print])
    searches = 1 + sum(record["scan"] for record in run.history)
    figures = f"{run.cpu_seconds:,.0f}", f"{run.scoring_bytes / 1e6:,.0f}", f"{run.accuracy:.3f}"
    note = f"{len(run.history)} passes, {searches} searches, gap {run.history[-1]['gap']:.3f}"
    return [f"Weston-Watkins, under {LIMIT}", *figures, note]


def _omikuji() -> list[str]:
    X = sp.csr_matrix(sp.vstack([RECIPE.rows(number) for number in range(N_CHUNKS)]))
    y = np.concatenate([RECIPE.labels(number) for number in range(N_CHUNKS)])
    data = Split(X, y, sp.csr_matrix(RECIPE.rows(N_CHUNKS)), RECIPE.labels(N_CHUNKS))
    cost, best = alone(trees.omikuji, data)
    figures = f"{cost.cpu_seconds:,.0f}", f"{cost.added_bytes / 1e6:,.0f}"
    return ["Omikuji", *figures, f"{np.mean(best[:, 0] == data.y_test):.3f}", ""]


def main() -> None:
    """Write the table."""
    lines = (line() for line in (_ours, _omikuji))
    publish("benchmarks", "million", "|CPU seconds|added MB|accuracy|notes", lines)
    publish_hardware("benchmarks", "million")


if __name__ == "__main__":
    main()
