"""Kill clients, workers and schedulers, and fill the disk, at random moments of many small fits.

Each fit is called again until it ends. It must then have the bits of an undisturbed one, and have
left no file behind. This needs Linux's `unshare`, for a small disk of its own to fill.
"""

import argparse
import errno
import gc
import hashlib
import json
import logging
import random
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import dask
import numpy as np
import scipy.sparse as sp
from distributed import Client

import xcdask
from xcdask._planning.plan import Plan

from .generated import Recipe
from .report import publish
from .victims import Cluster, FileClock, finished, forked, killed

CLIENT, WORKER, SCHEDULER, DISK = "client killed", "worker killed", "scheduler killed", "disk full"
MACHINE = "all workers but one killed together"
FAULTS, MOST_IN_A_FIT = 200, 5
RECIPE = Recipe(n_classes=24, n_columns=500, row_words=20)
TREE = {c: f"group {c % 4}" for c in range(24)} | {f"group {g}": None for g in range(4)}
ESTIMATORS = [
    xcdask.WestonWatkinsSVC,
    xcdask.OneVsRestSVC,
    xcdask.CrammerSingerSVC,
    xcdask.SchattenSVC,
    xcdask.TopKSVC,
    xcdask.LeeLinWahbaSVC,
    xcdask.LpNormSVC,
    partial(xcdask.HierarchicalSVC, TREE),
    partial(xcdask.HierarchicalLogisticRegression, TREE),
    partial(xcdask.TopDownSVC, TREE),
]
SETTINGS = {"random_state": 0, "max_iter": 3, "tol": 1e-4, "n_blocks": 2, "memory_limit": "500MB"}
_ON_OWN_DISK = [
    *("unshare", "--map-root-user", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"),
    *("sh", "-c", 'mount -t tmpfs -o size=16m soak "$0" && "$@"'),
]


class Case(NamedTuple):
    """One way to fit."""

    estimator: int
    on_cluster: bool = False
    checkpoints: bool = True
    in_files: bool = False  # as when the weights do not fit in memory


class Soak:
    """Fits that keep their files in `folder`/disk."""

    def __init__(self, folder: Path, seed: int, cluster: Cluster, clock: FileClock) -> None:
        self.disk, self._answer = folder / "disk", folder / "answer.json"
        self._seed, self._cluster, self._clock = seed, cluster, clock
        self._X, self._y = RECIPE.rows(0)[:200], RECIPE.labels(0)[:200]
        self._expected: dict[Case, tuple[str, int]] = {}
        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)

    def trial(self, number: int, most: int) -> tuple[int, list[str]]:
        """Take a fit through some faults. Returns their count, and whatever was wrong."""
        draw = random.Random(f"{self._seed} {number}")
        case = Case(number % len(ESTIMATORS), *(draw.random() < p for p in (0.75, 0.85, 0.3)))
        bits, n_operations = self._undisturbed(case._replace(on_cluster=False))
        kinds = [CLIENT, DISK] + [WORKER, MACHINE, MACHINE, SCHEDULER] * case.on_cluster
        faults = [
            (draw.choice(kinds), draw.randint(1, n_operations // 2), draw.choice([0, 0.05]))
            for _ in range(most)
        ]
        faults = [(kind, wait, draw.uniform(0, delay)) for kind, wait, delay in faults]
        struck, wrong, answer = [], [], {}
        while "bits" not in answer and not wrong:
            answer, now = self._call(case, faults[len(struck) :])
            struck += now
            wrong = self._unexpected(answer, now[-1] if now else None)
            for at, kind in enumerate(now, 1):
                self.outcomes[kind][
                    "went on" if at < len(now) or "bits" in answer else "again"
                ] += 1
        if not wrong:
            wrong = ["other bits"] * (answer["bits"] != bits) + self._left_behind()
        self._clear()
        print(number, case, struck, *wrong or ["ok"], file=sys.stderr, flush=True)
        return len(struck), wrong

    def _undisturbed(self, case: Case) -> tuple[str, int]:
        """The bits, and the operations on files. It also loads the kernels for every child."""
        if case not in self._expected:
            with dask.config.set(scheduler="sync"), self._clock.counting() as operations:
                bits = self._fit(case)
            self._expected[case] = bits, len(operations)
            self._clear()
        return self._expected[case]

    def _fit(self, case: Case) -> str:
        checkpoint = self.disk / "checkpoint" if case.checkpoints else None
        model = ESTIMATORS[case.estimator](
            work_dir=self.disk / "work", checkpoint=checkpoint, verbose=False, **SETTINGS
        )
        with ExitStack() as stack:
            if case.in_files:
                stack.enter_context(mock.patch.object(Plan, "resident_bytes", 0))
            model.fit(self._X, self._y).save(self.disk / "model", overwrite=True)
        weights = sp.csr_array(xcdask.load(self.disk / "model").coef_).toarray()
        assert weights.any()
        bounds = np.array([model.primal_objective_, model.dual_objective_, model.n_iter_])
        return hashlib.sha256(weights.tobytes() + bounds.tobytes()).hexdigest()

    def _be_the_client(self, case: Case) -> None:
        try:
            with Client(self._cluster.address) if case.on_cluster else ExitStack():
                answer = {"bits": self._fit(case)}
        except Exception as error:
            answer = {"errno": getattr(error, "errno", None), "error": traceback.format_exc()}
        gc.collect()  # a forked process runs no hooks at exit
        self._answer.write_text(json.dumps(answer))

    def _call(self, case: Case, faults: list[tuple[str, int, float]]) -> tuple[dict, list[str]]:
        """Run one client to its end. Only lost workers are followed by another fault."""
        self._answer.write_text("{}")
        self._cluster.revive()
        self._clock.stop_after(faults[0][1] if faults else None)
        client, struck = forked(self._be_the_client, case), []
        while not finished(client):
            if self._clock.has_stopped():
                kind, _, delay = faults[len(struck)]
                if delay:  # so that it also falls between two operations
                    self._clock.stop_after(None)
                    time.sleep(delay)
                if not client.is_alive():
                    break
                self._strike(kind, client, len(struck) % 2)
                struck.append(kind)
                goes_on = kind in (WORKER, MACHINE) and len(struck) < len(faults)
                self._clock.stop_after(faults[len(struck)][1] if goes_on else None)
            self._cluster.revive()
        self._clock.stop_after(None)
        (self.disk / "ballast").unlink(missing_ok=True)
        return json.loads(self._answer.read_text() or "{}"), struck

    def _strike(self, kind: str, client, worker: int) -> None:
        if kind == DISK:
            with suppress(OSError), open(self.disk / "ballast", "wb", buffering=0) as ballast:
                while ballast.write(bytes(2**20)):
                    pass
        elif kind == MACHINE:
            killed(*(each for at, each in enumerate(self._cluster.workers) if at != worker))
        else:
            cluster = self._cluster
            victims = {
                CLIENT: client,
                WORKER: cluster.workers[worker],
                SCHEDULER: cluster.scheduler,
            }
            killed(victims[kind])

    def _unexpected(self, answer: dict, fault: str | None) -> list[str]:
        """A call may fail for a lost scheduler, or by saying that the disk is full."""
        if "bits" in answer or fault == CLIENT:
            return []
        if "error" not in answer:
            return ["the client hung, or crashed"]
        if fault == SCHEDULER or (fault == DISK and answer["errno"] == errno.ENOSPC):
            return [f"left after an error: {path}" for path in self.disk.glob("work/*")]
        return [answer["error"]]

    def _left_behind(self) -> list[str]:
        """All but the model's one generation, and what the last checkpoint's manifest names."""
        found = {*self.disk.glob("*/*"), *self.disk.glob("checkpoint/*/*")}
        found -= {path for path in found if path.name == "zarr.json"}
        found -= {*sorted(self.disk.glob("model/generation-*"))[:1]}
        for manifest in sorted(self.disk.glob("checkpoint/*/manifest.json"))[-1:]:
            parcels = json.loads(manifest.read_text())["content"]["parcels"]
            found -= {manifest, manifest.parent, *(manifest.parent / p["name"] for p in parcels)}
        return [f"left behind: {path.relative_to(self.disk)}" for path in sorted(found)]

    def _clear(self) -> None:
        for folder in self.disk.iterdir():
            shutil.rmtree(folder)


def _run(folder: Path, n_faults: int, seed: int) -> bool:
    warnings.simplefilter("ignore")
    logging.disable()
    clock, left, n_wrong = FileClock(folder / "disk"), n_faults, 0
    with Cluster(folder / "scratch") as cluster:
        soak = Soak(folder, seed, cluster, clock)
        for n_fits in count(1):
            n_struck, wrong = soak.trial(n_fits - 1, min(left, MOST_IN_A_FIT))
            left, n_wrong = left - n_struck, n_wrong + bool(wrong)
            if not left:
                break
    outcomes = {kind: soak.outcomes[kind] for kind in (CLIENT, WORKER, MACHINE, SCHEDULER, DISK)}
    outcomes[f"in {n_fits} fits, of which {n_wrong} went wrong"] = sum(outcomes.values(), Counter())
    rows = [[kind, n.total(), n["went on"], n["again"]] for kind, n in outcomes.items()]
    if (n_faults, seed) == (FAULTS, 0):
        publish("benchmarks", "soak", "fault|times|the call went on|it was made again", rows)
    else:
        print(*rows, sep="\n")
    return not n_wrong


def main() -> None:
    """Exit with 1 if any fit went wrong. Only the default run is put in the manual."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=FAULTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.folder:
        sys.exit(not _run(given.folder, given.faults, given.seed))
    with tempfile.TemporaryDirectory() as folder:
        (disk := Path(folder, "disk")).mkdir()
        again = [sys.executable, "-m", "benchmarks.soak", *sys.argv[1:], "--folder", folder]
        sys.exit(subprocess.call([*_ON_OWN_DISK, disk, *again]))


if __name__ == "__main__":
    main()
