"""A million generated classes, on one thread under a memory limit. It takes over an hour."""

import tempfile
from pathlib import Path
from typing import Any

from .generated import Recipe
from .measure import alone, status
from .report import publish, publish_hardware
from .stored import fit

RECIPE, N_ROWS, LIMIT = Recipe(n_classes=10**6, n_columns=10**6, row_words=20), 2 * 10**6, "4GB"


def _show(record: dict[str, Any]) -> None:
    print(record, f"peak {status('VmHWM') / 1e6:,.0f} MB", flush=True)


def main() -> None:
    """Write the table."""
    with tempfile.TemporaryDirectory() as folder:
        RECIPE.write(Path(folder), N_ROWS)
        run = alone(fit, Path(folder), 1, memory_limit=LIMIT, callbacks=[_show])
    searches = 1 + sum(record["scan"] for record in run.history)
    passes = f"{len(run.history)} ({searches})"
    figures = (
        f"{run.scoring_bytes / 1e6:,.0f}",
        len(run.plan.blocks),
        f"{run.cpu_seconds:,.0f}",
        passes,
    )
    line = [f"{run.n_rows:,}", LIMIT, *figures, f"{run.history[-1]['gap']:.3f}"]
    heading = "rows|limit|added MB|blocks|CPU seconds|passes (searches)|gap"
    publish("benchmarks", "million", heading, [line])
    publish_hardware("benchmarks", "million")


if __name__ == "__main__":
    main()
