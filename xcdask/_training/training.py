"""From a training set to models: the solvers' one door, which also owns the work files."""

import math
import time
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple, Self

from .._io.checkpoint import Checkpoint
from .._io.temporary import TemporaryFolder
from .._migrations import checkpoints
from .._model.linear import Model
from .._planning.plan import Plan, Workers
from .._planning.planner import for_workers, strip_width
from .._runtime.cluster import check_visible
from .._runtime.fit_state import FitState
from .._solvers.certificate import Certificate
from .._solvers.events import Listener, Record
from .._solvers.fit import Fit, Solver
from .._solvers.loop import LoopState, Stopping, certify_again, run_passes
from .._solvers.prepare.shuffle import shuffle
from .._solvers.prepare.survey import Source
from .._solvers.stalls import likely_stall, warn_of_stall
from .._solvers.state import WEIGHTS
from .._utils.memory import release_memory
from .._utils.messages import Argument, Message
from . import snapshot
from .snapshot import Notes, Snapshot

_NEGLIGIBLE = 1e-12  # of the objective


class Solution(NamedTuple):
    """What a solver hands back."""

    model: Model
    certificate: Certificate
    history: list[Record]
    plan: Plan
    row_length: float  # the root mean square
    stall: Message | None  # why it was likely to, as the user was told at the start


class WarmStart(NamedTuple):
    """What a later fit of the same data can start from."""

    snapshot: Snapshot
    work: TemporaryFolder  # which holds its files


class Training:
    """Solves one problem, or several in turn that differ only in C, on the same slabs.

    A solution's model lasts until the next is begun, or the training's `with` block ends; the last
    one can be kept for longer with `hand_over`.
    """

    def __init__(
        self, source: Source, plan: Plan, workers: Workers, work: TemporaryFolder, seed: int
    ) -> None:
        self.source, self.plan, self._workers = source, plan, workers
        self._work, self._seed = work, seed
        self._last: tuple[Solver, Fit, LoopState] | None = None
        self._handed_over = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._last = None
        if not self._handed_over:
            self._work.close()
        release_memory()

    def holding(self, checkpoint: Checkpoint | None) -> AbstractContextManager[None]:
        """The context in which to `solve` with a checkpoint, which no other fit may then use."""
        return checkpoint.held(self._work) if checkpoint else nullcontext()

    def solve(
        self,
        solver: Solver,
        stopping: Stopping,
        listener: Listener,
        checkpoint: Checkpoint | None = None,
        warm: WarmStart | None = None,
    ) -> Solution:
        """Go on from the checkpoint if it holds anything; else from the last solution, or from
        `warm` if it suits; else start afresh.
        """
        began = time.perf_counter()
        resumed = checkpoint and self._from_checkpoint(solver, listener, checkpoint)
        fit, loop = resumed or (self._started(solver, listener, warm), LoopState())
        _check_faint_rows(solver, fit)
        if stall := None if loop.finished else likely_stall(fit, solver.C):
            warn_of_stall(stall)

        def save() -> None:
            if not loop.finished:
                fit.state.anchor_if_due()
            if checkpoint:
                snapshot.save(checkpoint, self._notes(solver, fit, loop), fit.state, solver.kinds)

        certificate = run_passes(solver, fit, loop, stopping, began, save)
        self._last = solver, fit, loop
        model = solver.model(fit, certificate)
        row_length = math.sqrt(fit.rows.mean_square)
        return Solution(model, certificate, loop.history, fit.plan, row_length, stall)

    def hand_over(self, model: Model, warm_start: bool) -> WarmStart | None:
        """Delete the work files that neither the last model nor a warm start needs."""
        assert self._last is not None
        solver, fit, loop = self._last
        kinds = solver.kinds if warm_start else ()
        fit.state.keep_only(WEIGHTS, *kinds)
        parcels = fit.state.parcels(*kinds)
        if any(map(fit.state.has_files, (WEIGHTS, *kinds))):
            model.owner, self._handed_over = self._work, True
        notes = self._notes(solver, fit, loop)
        return WarmStart(Snapshot(notes, parcels), self._work) if warm_start else None

    def _from_checkpoint(
        self, solver: Solver, listener: Listener, checkpoint: Checkpoint
    ) -> tuple[Fit, LoopState] | None:
        with checkpoint.generation(0) as trial:  # find out now, not after a pass
            check_visible(trial)
        if (saved := snapshot.latest(checkpoint, solver.kinds)) is None:
            return None
        if self._last:
            self._last[1].state.keep_only()
        if (fit := self._restored(solver, saved, listener)) is None:
            raise checkpoint.refusal(
                "it was made from other data, labels or weights, or another order of rows"
            )
        if not saved.notes.loop.finished:  # else a model may still be using its work files
            self._work.remove_sibling(saved.notes.work_folder)
        if solver.relayout and (saved.notes.is_old or not saved.notes.has_cuts_of(fit.plan)):
            certify_again(solver, fit, saved.notes.loop)  # its weights now round in another way
        return fit, saved.notes.loop

    def _started(self, solver: Solver, listener: Listener, warm: WarmStart | None) -> Fit:
        if self._last:
            earlier, fit, _ = self._last
            solver.adapt(fit := replace(fit, listener=listener), earlier.C)
            return fit
        saved = warm.snapshot if warm and self._has_room_for(solver, warm.snapshot.notes) else None
        if saved and (restored := self._restored(solver, saved, listener)):
            solver.adapt(restored, saved.notes.C)
            return restored
        if warm:
            warn_of_cold_start(
                "the data, labels or weights differ" if saved else "there is less memory"
            )
        solver.start(fit := self._shuffled(self.plan, self._seed, listener))
        return fit

    def _has_room_for(self, solver: Solver, notes: Notes) -> bool:
        fits = (
            notes.block_bytes <= self.plan.block_bytes and notes.slab_bytes <= self.plan.slab_bytes
        )
        return fits or solver.relayout is not None

    def _shuffled(self, plan: Plan, seed: int, listener: Listener) -> Fit:
        source, state = self.source, FitState(self._work.folder, plan)
        release_memory()
        rows = shuffle(state, source, plan, seed)
        release_memory()
        return Fit(state, plan, source.shape, rows, source.classes, source.columns, seed, listener)

    def _restored(self, solver: Solver, saved: Snapshot, listener: Listener) -> Fit | None:
        """The fit that a snapshot was taken of, or None if that had other data."""
        notes = saved.notes
        if notes.outline != self.source.outline():
            return None
        plan = self.plan if solver.relayout and not notes.is_old else self._with_cuts_of(notes)
        fit = self._shuffled(plan, notes.seed, listener)
        fingerprint = fit.rows.checksums if notes.is_old else fit.rows.fingerprint
        if fingerprint != notes.fingerprint or not math.isclose(
            fit.rows.empty_mass, notes.empty_mass
        ):
            fit.state.keep_only()
            return None
        if solver.relayout and not notes.has_cuts_of(plan):
            solver.relayout(fit, notes.blocks, saved.parcels)
        else:
            fit.state.restore(saved.parcels, fit.owner)
        if notes.is_old:
            checkpoints.migrate(solver, fit)
        solver.resume(fit)
        return fit

    def _with_cuts_of(self, notes: Notes) -> Plan:
        plan = replace(
            self.plan,
            teams=notes.teams,
            blocks=notes.blocks,
            block_bytes=notes.block_bytes,
            slab_bytes=notes.slab_bytes,
        )
        n_strips = 2 * len(plan.blocks if plan.needs.independent else plan.teams)
        plan = replace(plan, strip_width=notes.strip_width or strip_width(plan, n_strips))
        return for_workers(plan, self.source.shape, self._workers)

    def _notes(self, solver: Solver, fit: Fit, loop: LoopState) -> Notes:
        return Notes(
            C=solver.C,
            seed=fit.seed,
            teams=fit.plan.teams,
            blocks=fit.plan.blocks,
            slab_bytes=fit.plan.slab_bytes,
            block_bytes=fit.plan.block_bytes,
            strip_width=fit.plan.strip_width,
            outline=self.source.outline(),
            empty_mass=fit.rows.empty_mass,
            fingerprint=fit.rows.fingerprint,
            work_folder=self._work.folder.path,
            loop=loop,
        )


def warn_of_cold_start(cause: str) -> None:
    """Say that the last fit is of no use to this one, as a user may expect it to be added to."""
    warnings.warn(
        f"warm_start has no effect, because {cause}: this fit starts afresh, and keeps nothing of "
        "the last one. To learn from more rows, fit on all of them together.",
        stacklevel=2,
    )


def _check_faint_rows(solver: Solver, fit: Fit) -> None:
    """Rows whose squares underflow count as empty, which is right only if no dual could make
    anything of them. They add at most C K s_i ‖x_i‖ each to the weights.
    """
    if solver.C * (fit.plan.n_classes * fit.rows.faint) ** 2 > _NEGLIGIBLE * fit.rows.mass:
        raise ValueError(
            Message(
                "Some rows are too short for float32, yet ",
                Argument("C"),
                " is so large that they count: scale rows to length 1.",
            )
        )
