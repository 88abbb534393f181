"""The outer loop of every solver: regroup, then passes and certificates until the gap is small."""

import math
import time
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

from .._graph.ledger import Desk, Job, Key, Ledger
from .._graph.workers import check_visible, release_memory
from .._plan import Plan, Shape, Workers, for_workers
from .._storage.checkpoint import Checkpoint, Snapshot
from .._storage.folders import Folder
from .._storage.parcels import store
from .._storage.workspace import Workspace
from .._teams import Block, Team
from .certificate import Certificate
from .fit import Fit, Solver
from .pacing import Pacing
from .progress import Progress, Watch
from .regroup import Source, regroup

_PATIENCE = 100  # passes, before a fit that cannot beat zero weights gives up


class Request(NamedTuple):
    """A fit, as it was asked for."""

    solver: Solver
    source: Source
    shape: Shape
    workers: Workers
    plan: Plan
    workspace: Workspace
    seed: int
    tol: float
    max_iter: int
    watch: Watch


class Result(NamedTuple):
    """A finished fit."""

    fit: Fit
    certificate: Certificate
    history: list[dict[str, Any]]
    snapshot: Snapshot  # to start a later fit from


Warm = Snapshot | Result | None


def solve(request: Request, checkpoint: Checkpoint | None, warm: Warm) -> Result:
    """Go on from the checkpoint if it holds anything; else from `warm` if it suits; else afresh.

    A `Result` is of this same request at another C, and its slabs are taken over too.
    """
    began = time.perf_counter()
    if checkpoint:
        with checkpoint.generation(0) as trial:  # find out now, not after a pass
            check_visible(trial)
    with closing(Progress(request.watch, request.tol)) as progress:
        fit, notes = _begin(request, progress, checkpoint, warm)
        pacing, history = Pacing(**notes.get("pacing", {})), notes.get("history", [])
        progress.begun(fit.plan, history)
        began -= history[-1]["seconds"] if history else 0
        certificate = notes.get("certificate") and Certificate(*notes["certificate"])

        def certify() -> Certificate:
            progress.certifying()
            found = request.solver.certify(fit)
            history[-1] |= {"primal": found.primal, "dual": found.dual, "gap": found.gap}
            pacing.certified(found.gap)
            return found

        def finished() -> bool:
            converged = certificate is not None and certificate.gap <= request.tol
            futile = certificate is not None and certificate.futile and pacing.passes >= _PATIENCE
            return converged or futile or pacing.passes >= request.max_iter or progress.stop_asked

        def snapshot() -> Snapshot:
            notes = {"pacing": asdict(pacing), "history": history, "certificate": certificate}
            return _snapshot(request, fit, notes | {"finished": finished()})

        while not finished():
            owed = certificate is not None and not request.solver.certificate_scans
            scans = owed or pacing.scan_due(len(fit.plan.teams))
            progress.pass_begun(pacing.passes + 1, scans)
            pacing.played(scans, *request.solver.play_pass(fit, pacing.passes + 1, scans))
            history.append({"pass": pacing.passes, "scan": scans, "estimated_gap": pacing.estimate})
            due = pacing.certificate_due(request.tol, len(fit.plan.teams))
            certificate = certify() if due else None
            history[-1]["seconds"] = time.perf_counter() - began
            progress.pass_played(history[-1])
            if checkpoint:
                _save(checkpoint, fit.ledger, snapshot(), pacing.passes)
        certificate = certificate or certify()
        history[-1]["seconds"] = time.perf_counter() - began
        progress.ended(history[-1])
        return Result(fit, certificate, history, snapshot())


def _begin(
    request: Request, progress: Progress, checkpoint: Checkpoint | None, warm: Warm
) -> tuple[Fit, dict[str, Any]]:
    if checkpoint and (saved := checkpoint.latest()):
        if isinstance(warm, Result):
            warm.fit.ledger.clear()
        if fit := _resumed(request, progress, saved):
            if not saved.notes["finished"]:  # else a model may still be using its work files
                request.workspace.remove_sibling(saved.notes["work_folder"])
            return fit, saved.notes
        raise checkpoint.refusal("it was made from other data, labels or weights")
    if isinstance(warm, Result):
        warm.snapshot.parcels.clear()  # or it would keep them in memory
        fit = replace(warm.fit, progress=progress)
        request.solver.adapt(fit, warm.snapshot.notes["C"])
        return fit, {}
    if (
        warm
        and warm.notes["block_bytes"] <= request.plan.block_bytes
        and warm.notes["slab_bytes"] <= request.plan.slab_bytes
        and (fit := _resumed(request, progress, warm))
    ):
        request.solver.adapt(fit, warm.notes["C"])
        return fit, {}
    fit = _regrouped(request, progress, request.plan, request.seed)
    request.solver.start(fit)
    return fit, {}


def _regrouped(request: Request, progress: Progress, plan: Plan, seed: int) -> Fit:
    ledger = Ledger(request.workspace.folder, plan)
    release_memory()
    rows = regroup(ledger, request.source, plan, seed)
    release_memory()
    return Fit(ledger, plan, request.shape, rows, seed, progress)


def _resumed(request: Request, progress: Progress, saved: Snapshot) -> Fit | None:
    """The fit that a snapshot was taken of, or None if that had other data."""
    notes = saved.notes
    if notes["outline"] != request.source.outline():
        return None
    plan = replace(
        request.plan,
        teams=tuple(Team(tuple(Block(*run) for run in runs), n) for runs, n in notes["teams"]),
        blocks=tuple(Block(*block) for block in notes["blocks"]),
        block_bytes=notes["block_bytes"],
        slab_bytes=notes["slab_bytes"],
    )
    fit = _regrouped(
        request, progress, for_workers(plan, request.shape, request.workers), notes["seed"]
    )
    same_mass = math.isclose(fit.rows.empty_mass, notes["empty_mass"])
    if fit.rows.checksums != notes["slabs"] or not same_mass:
        fit.ledger.clear()
        return None
    fit.ledger.update(saved.parcels)  # then copied, since the snapshot may go before the fit ends
    fit.ledger.run_each("restore", _copy, saved.parcels)
    return fit


def _copy(desk: Desk, key: Key) -> None:
    desk.put(key, desk[key])


def _snapshot(request: Request, fit: Fit, notes: dict[str, Any]) -> Snapshot:
    notes |= {
        "C": request.solver.C,
        "seed": fit.seed,
        "teams": fit.plan.teams,
        "blocks": fit.plan.blocks,
        "slab_bytes": fit.plan.slab_bytes,
        "block_bytes": fit.plan.block_bytes,
        "outline": request.source.outline(),
        "empty_mass": fit.rows.empty_mass,
        "work_folder": request.workspace.folder.path,
        "slabs": fit.rows.checksums,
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
    return {key: store(folder, "-".join(map(str, key)), desk[key], durable=True) for key in chosen}
