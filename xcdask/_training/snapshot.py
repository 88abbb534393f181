"""A fit between two passes, less its slabs, which can be made again: to resume or start from."""

from dataclasses import asdict, astuple, dataclass, fields
from functools import partial
from typing import Any, NamedTuple

from .._io.checkpoint import Checkpoint, Manifest, is_unfinished
from .._io.folders import Folder
from .._io.parcels import Stored, store_as_array
from .._migrations import checkpoints
from .._planning.plan import Plan
from .._planning.teams import Block, Run, Team
from .._runtime.fit_state import FitState, Job, Parcels
from .._runtime.keys import Key, Kind
from .._runtime.task_state import TaskState
from .._solvers.certificate import Certificate
from .._solvers.loop import LoopState
from .._solvers.pacing import Pacing


@dataclass(frozen=True)
class Notes:
    """What a snapshot knows besides the solver's state. docs/formats.md describes each."""

    C: float
    seed: int
    teams: tuple[Team, ...]
    blocks: tuple[Block, ...]
    slab_bytes: int
    block_bytes: int
    strip_width: int | None  # None in version 1, where it followed from the teams and blocks
    outline: list[int]
    empty_mass: float
    fingerprint: int | list[int]  # before version 3, of each slab, and so only for the same cuts
    work_folder: str
    loop: LoopState

    @property
    def is_old(self) -> bool:
        """Whether it is of version 1 or 2."""
        return isinstance(self.fingerprint, list)

    def has_cuts_of(self, plan: Plan) -> bool:
        """Whether its state is in this plan's slabs and blocks."""
        return (self.teams, self.blocks) == (plan.teams, plan.blocks)

    def to_json(self) -> dict[str, Any]:
        """With the loop's entries among the rest."""
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        loop = plain.pop("loop")
        certificate = loop.certificate and astuple(loop.certificate)
        return plain | vars(loop) | {"pacing": asdict(loop.pacing), "certificate": certificate}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> "Notes":
        """From what `to_json` gave."""
        plain = checkpoints.notes(plain)
        certificate = plain.pop("certificate")
        plain["loop"] = LoopState(
            Pacing(**plain.pop("pacing")),
            plain.pop("history"),
            certificate and Certificate(*certificate),
            plain.pop("finished"),
        )
        plain["teams"] = tuple(Team(tuple(Run(*r) for r in runs), n) for runs, n in plain["teams"])
        plain["blocks"] = tuple(Block(*block) for block in plain["blocks"])
        return cls(**plain)


class Snapshot(NamedTuple):
    """The notes, and the solver's state."""

    notes: Notes
    parcels: Parcels


def save(
    checkpoint: Checkpoint, notes: Notes, state: FitState, kinds: tuple[Kind[Any], ...]
) -> None:
    """Write the state of these kinds as a new generation."""
    owned = state.by_owner(state.keys(*kinds)).items()
    with checkpoint.generation(notes.loop.pacing.passes) as folder:
        jobs = [
            Job(partial(_export, keys=keys, folder=folder), keys, (), owner)
            for owner, keys in owned
        ]
        copies = [(k.on_disk, p) for each in state.run("checkpoint", jobs) for k, p in each]
        if len(dict(copies)) < sum(len(keys) for _, keys in owned):
            raise FileNotFoundError(f"A worker cannot see {folder.url}, or it has been removed")
        checkpoint.commit(folder, Manifest(notes.to_json(), copies))


def latest(checkpoint: Checkpoint, kinds: tuple[Kind[Any], ...]) -> Snapshot | None:
    """The newest whole generation, of a solver whose state has these kinds."""
    if (manifest := checkpoint.latest()) is None:
        return None
    # Two kinds may share a name on disk, but then not their count of numbers.
    known = {(kind.name, len(kind.numbers) or 1): kind for kind in (*checkpoints.KINDS, *kinds)}
    parcels: Parcels = {}
    for (name, *numbers), parcel in manifest.parcels:
        if (kind := known.get((name, len(numbers)))) is None:
            raise checkpoint.refusal(f"it holds {name!r}, which this estimator does not know")
        key = kind(*numbers[: len(kind.numbers)])
        parcels[key] = *parcels.get(key, ()), parcel
    return Snapshot(Notes.from_json(manifest.notes), parcels)


def _export(
    state: TaskState, keys: list[Key[Any]], folder: Folder
) -> list[tuple[Key[Any], Stored]]:
    if not is_unfinished(folder):  # Dask runs old tasks again, to make a lost worker's state
        return []
    return [
        (k, store_as_array(folder, str(k), page.load())) for k in keys for page in state.pages(k)
    ]
