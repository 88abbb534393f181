"""The outer loop of every solver: regroup, then passes and certificates until the gap is small."""

import math
import time
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

from .._graph import Desk, Job, Key, Ledger, check_visible, release_memory
from .._plan import Block, Plan, Shape, Workers, for_workers
from .._storage.checkpoint import Checkpoint, Snapshot
from .._storage.workspace import Folder
from .certificate import Certificate
from .fit import Fit, Solver
from .pacing import Pacing
from .progress import Progress
from .regroup import Source, fingerprint, regroup


class Task(NamedTuple):
    """A fit, as it was asked for."""

    solver: Solver
    source: Source
    shape: Shape
    workers: Workers
    plan: Plan
    folder: Folder
    seed: int
    tol: float
    max_iter: int
    verbose: bool | str


class Result(NamedTuple):
    """A finished fit."""

    fit: Fit
    certificate: Certificate
    history: list[dict[str, Any]]
    snapshot: Snapshot  # to start a later fit from


def solve(task: Task, checkpoint: Checkpoint | None, warm: Snapshot | None) -> Result:
    """Go on from the checkpoint if it holds anything; else from `warm` if it suits; else afresh."""
    began = time.perf_counter()
    if checkpoint:
        with checkpoint.generation(0) as trial:  # find out now, not after a pass
            check_visible(trial)
    with closing(Progress(task.verbose, task.tol)) as progress:
        fit, notes = _begin(task, progress, checkpoint, warm)
        pacing, history = Pacing(**notes.get("pacing", {})), notes.get("history", [])
        began -= history[-1]["seconds"] if history else 0
        certificate = notes.get("certificate") and Certificate(*notes["certificate"])

        def certify() -> Certificate:
            found = task.solver.certify(fit)
            history[-1] |= {"primal": found.primal, "dual": found.dual, "gap": found.gap}
            pacing.certified(found.gap)
            return found

        def finished() -> bool:
            converged = certificate is not None and certificate.gap <= task.tol
            return converged or pacing.passes >= task.max_iter

        def report() -> Snapshot:
            history[-1]["seconds"] = time.perf_counter() - began
            progress.pass_played(history[-1])
            notes = {"pacing": asdict(pacing), "history": history, "certificate": certificate}
            return _snapshot(task, fit, notes | {"finished": finished()})

        while not finished():
            scans = pacing.scan_due(len(fit.plan.blocks))
            pacing.played(scans, *task.solver.play_pass(fit, pacing.passes + 1, scans))
            history.append({"pass": pacing.passes, "scan": scans, "estimated_gap": pacing.estimate})
            certificate = certify() if pacing.certificate_due(task.tol) else None
            if checkpoint:
                _save(checkpoint, fit.ledger, report(), pacing.passes)
            else:
                report()
        certificate = certificate or certify()
        return Result(fit, certificate, history, report())


def _begin(
    task: Task, progress: Progress, checkpoint: Checkpoint | None, warm: Snapshot | None
) -> tuple[Fit, dict[str, Any]]:
    if checkpoint and (saved := checkpoint.latest()):
        if fit := _resumed(task, progress, saved):
            if not saved.notes["finished"]:  # else a model may still be using its work files
                task.folder.remove_sibling(saved.notes["work_folder"])
            return fit, saved.notes
        raise checkpoint.refusal("it was made from other data, labels or weights")
    if (
        warm
        and warm.notes["block_bytes"] <= task.plan.block_bytes
        and (fit := _resumed(task, progress, warm))
    ):
        task.solver.adapt(fit, warm.notes["C"])
        return fit, {}
    fit = _regrouped(task, progress, task.plan, task.seed)
    task.solver.start(fit)
    return fit, {}


def _regrouped(task: Task, progress: Progress, plan: Plan, seed: int) -> Fit:
    ledger = Ledger(task.folder, plan.concurrency, plan.resident_bytes)
    release_memory()
    rows = regroup(ledger, task.source, plan, seed)
    release_memory()
    return Fit(ledger, plan, task.shape, rows, seed, progress)


def _resumed(task: Task, progress: Progress, saved: Snapshot) -> Fit | None:
    """The fit that a snapshot was taken of, or None if that had other data."""
    notes = saved.notes
    if notes["outline"] != task.source.outline():
        return None
    blocks = tuple(Block(*block) for block in notes["blocks"])
    plan = replace(task.plan, blocks=blocks, block_bytes=notes["block_bytes"])
    fit = _regrouped(task, progress, for_workers(plan, task.shape, task.workers), notes["seed"])
    same_mass = math.isclose(fit.rows.empty_mass, notes["empty_mass"])
    if fingerprint(fit.ledger) != notes["slabs"] or not same_mass:
        fit.ledger.update(dict.fromkeys(fit.ledger.parcels))
        return None
    fit.ledger.update(saved.parcels)  # then copied, since the snapshot may go before the fit ends
    fit.ledger.run("restore", [Job(partial(_copy, key=key), [key]) for key in saved.parcels])
    return fit


def _copy(desk: Desk, key: Key) -> None:
    desk.put(key, desk[key])


def _snapshot(task: Task, fit: Fit, notes: dict[str, Any]) -> Snapshot:
    notes |= {
        "C": task.solver.C,
        "seed": fit.seed,
        "blocks": fit.plan.blocks,
        "block_bytes": fit.plan.block_bytes,
        "outline": task.source.outline(),
        "empty_mass": fit.rows.empty_mass,
        "work_folder": task.folder.path,
        "slabs": fingerprint(fit.ledger),
    }
    return Snapshot(notes, {k: p for k, p in fit.ledger.parcels.items() if k[0] != "slab"})


def _save(checkpoint: Checkpoint, ledger: Ledger, snapshot: Snapshot, number: int) -> None:
    by_block: dict[int, list[Key]] = {}
    for key in snapshot.parcels:
        by_block.setdefault(key[1], []).append(key)
    with checkpoint.generation(number) as folder:
        jobs = [Job(partial(_export, chosen=k, folder=folder), k) for k in by_block.values()]
        copies = {k: p for copied in ledger.run("checkpoint", jobs) for k, p in copied.items()}
        checkpoint.commit(folder, Snapshot(snapshot.notes, copies))


def _export(desk: Desk, chosen: list[Key], folder: Folder) -> dict[Key, Any]:
    return {key: folder.put("-".join(map(str, key)), desk[key], durable=True) for key in chosen}
