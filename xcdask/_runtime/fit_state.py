"""The state of a fit, as the client keeps track of it, and the means to change it by jobs.

Jobs are pure, so Dask can make a lost worker's state again by running them again. It would go back
to the start of the fit for that, and the scheduler would have to remember every task. So now and
then the state is *anchored*: what is only in workers' memory is stored, and later graphs start from
the files. No file is deleted between two anchors, since a task that runs again may need it.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
from dask.task_spec import TaskRef

from .._io.folders import METADATA, Folder
from .._io.parcels import Held, Stored, discard, store
from .._planning.plan import Plan
from .bundles import Bundle, Entry, Version, Work, loaded
from .executors import executor
from .graph import Graph
from .keys import Key, Kind, T
from .placement import Placement
from .resident import Allowance
from .task_state import Room, TaskState

_SMALL = 2**16  # bytes that may go from the client to workers inside each task
_MOST_REMEMBERED = 20_000  # jobs since the last anchor
# Seconds of work between two anchors, unless they would take more than this share of the time.
_MOST_AT_RISK, _ANCHOR_SHARE = 300, 0.05

Parcels = dict[Key[Any], tuple[Held | Stored, ...]]  # values' pages, which need no worker's memory


class Job(NamedTuple):
    """`call(state, *chunks)`, and the keys that it may read and write.

    What it writes goes to its owner, or to a new one. It may write any key if it declares none, but
    then nothing can be added after it until it has run.
    """

    call: Callable[..., Any]
    reads: Collection[Key[Any]]
    writes: Collection[Key[Any]] | None = None
    owner: Hashable = None

    def also_reading(self, keys: Iterable[Key[Any]]) -> "Job":
        """The same job, with more keys that it may read."""
        return self._replace(reads=[*self.reads, *keys])


class FitState:
    """Which owner has each value, and where each owner's bundle is."""

    def __init__(self, folder: Folder, plan: Plan) -> None:
        staying, travelling = plan.allowances
        whole = Allowance(f"{folder.url} {id(self)}", staying)
        first = whole._replace(nbytes=staying - plan.favoured_bytes)
        second = first if plan.shared_memory else Allowance(f"{first.name} shared", travelling)
        self.folder, self._plan = folder, plan
        self._room = Room(folder, first, second, whole, plan.heap_slack, bool(plan.processes))
        self._owners: dict[Key[Any], Hashable] = {}  # with what waiting jobs will write
        self._owned: dict[Hashable, set[Key[Any]]] = defaultdict(set)
        self._versions: dict[Hashable, Version] = {}
        self._entries: dict[Key[Any], Entry] = {}  # of what has been written
        self._graph = Graph(self._room, plan.shared_memory)
        self._waiting: list[tuple[list[Any], list[Any]]] = []
        self._changed: set[Hashable] = set()  # the owners whose next version is in the graph
        self._cached: set[Hashable] = set()  # those whose bundle is a copy of their files
        self._garbage: list[Stored] = []
        self._placement = Placement()
        self._n_remembered, self._anchored_at, self._anchor_seconds = 0, time.monotonic(), 0.0

    def __contains__(self, key: Key[Any]) -> bool:
        return key in self._owners

    def keys(self, *kinds: Kind[Any]) -> list[Key[Any]]:
        """The keys of every value of these kinds, in order of their numbers."""
        return sorted((key for key in self._owners if key.kind in kinds), key=lambda k: k.numbers)

    def by_owner(self, keys: Iterable[Key[Any]]) -> dict[Hashable, list[Key[Any]]]:
        """Those of the keys that have a value, by its owner."""
        found = defaultdict(list)
        for key in keys:
            if (owner := self._owners.get(key)) is not None:
                found[owner].append(key)
        return found

    def nbytes(self, key: Key[Any]) -> int:
        """The size of a value."""
        return self._entries[key].nbytes

    def has_files(self, kind: Kind[Any]) -> bool:
        """Whether memory had no room for some of the values of a kind."""
        return any(entry.files for key, entry in self._entries.items() if key.kind == kind)

    def add(
        self,
        name: str,
        jobs: Sequence[Job],
        arrays: Sequence[da.Array] = (),
        then: Callable[[Any], None] | None = None,
    ) -> list[Any]:
        """Add jobs to the graph as one layer, keyed `name-…`. They do not see each other's writes.

        Job i also gets chunk i of each of the arrays. `compute` fills the list that is returned.
        `then` is told the owner of each job that has ended, at least once and from any thread.
        """
        graph, added = self._graph, []
        graph.begin_layer(name, then)
        chunks = [graph.chunks(array) for array in arrays]
        for i, (call, reads, writes, named) in enumerate(jobs):
            owner = object() if named is None else named
            sources = self.by_owner(reads)
            sources.pop(owner, None)
            others = [
                graph.part(self._versions[other], keys, len(keys) == len(self._owned[other]))
                for other, keys in sources.items()
            ]
            kept = frozenset(self._owned.get(owner, ()))
            writes = None if writes is None else frozenset(writes)
            work = Work(call, reads, writes, kept, list(sources.values()))
            own = self._versions.get(owner) or Bundle({})
            added.append(
                (owner, writes, graph.add(work, named, own, [*others, *(c[i] for c in chunks)]))
            )
        for owner, writes, version in added:
            self._versions[owner] = version
            self._changed.add(owner)
            for key in writes or ():
                self._give(key, owner)
        results: list[Any] = []
        self._waiting.append((results, added))
        return results

    def compute(self) -> None:
        """Run the jobs that have been added."""
        if not self._waiting:
            return
        graph, waiting, changed = self._graph, self._waiting, self._changed
        self._graph = Graph(self._room, self._plan.shared_memory)
        self._waiting, self._changed = [], set()
        wanted = {owner: self._versions[owner] for owner in changed if owner in self._versions}
        keys = [version.key for version in wanted.values() if isinstance(version, TaskRef)]
        layers, versions = executor(graph, self._plan, self._placement)(graph, keys)
        self._versions.update(zip(wanted, versions, strict=True))
        touched: set[Key[Any]] = set()
        for (results, added), receipts in zip(waiting, layers, strict=True):
            self._n_remembered += len(added)
            for (owner, writes, _), (result, changes) in zip(added, receipts, strict=True):
                results.append(result)
                touched.update(writes or changes)
                for key, entry in changes.items():
                    self._record(key, entry)
                    if writes is None and entry:
                        self._give(key, owner)
        self._remove(key for key in touched if key not in self._entries or key not in self._owners)
        for owner in wanted:
            self._trim(owner)
        self._collect()

    def run(self, name: str, jobs: Sequence[Job], arrays: Sequence[da.Array] = ()) -> list[Any]:
        """Add jobs, and run them with all those before. Returns their results."""
        results = self.add(name, jobs, arrays)
        self.compute()
        return results

    def change(self, name: str, kind: Kind[T], function: Callable[[T], T]) -> None:
        """Replace every page of a kind by a function of it."""
        self._for_owners(name, partial(_change, function=function), self.keys(kind))

    def read(self, key: Key[T]) -> T:
        """Bring a small value to the client."""
        if pages := self._pages(key):
            return key.kind.decode(pages[0].load())
        return self.run("read", [Job(partial(TaskState.get, key=key), [key])])[0]

    def put(self, key: Key[T], value: T) -> None:
        """Send a value from the client."""
        held = Held(key.kind.encode(value))
        stays = self._plan.shared_memory or held.nbytes <= _SMALL
        if not isinstance(self._versions.get(key), Bundle | None):  # a job took it to a worker
            self.compute()
            self._versions.pop(key, None)
        self._adopt(key, (held if stays else store(self.folder, str(key), held.arrays),), key)

    def restore(self, parcels: Parcels, owner: Callable[[Key[Any]], Hashable]) -> None:
        """Take copies of another fit's parcels, which may go before this one ends."""
        for key, pages in parcels.items():
            self._adopt(key, pages, owner(key))
        self._for_owners("restore", partial(_change, function=_same), parcels)
        self.anchor()

    def parcels(self, *kinds: Kind[Any]) -> Parcels:
        """The values of these kinds, in a form that needs no worker's memory."""
        if not all(map(self._pages, self.keys(*kinds))):
            self.anchor()
        return {key: self._pages(key) for key in self.keys(*kinds)}

    def forget(self, *kinds: Kind[Any]) -> None:
        """Delete every value of these kinds, once the jobs that were added are done with it."""
        self._remove(self.keys(*kinds))
        self._collect()

    def keep_only(self, *kinds: Kind[Any]) -> None:
        """Delete all other values and files, even those that a task made when it ran again."""
        self._remove([key for key in self._owners if key.kind not in kinds])
        self.anchor()
        files = (file for entry in self._entries.values() for file in entry.files)
        kept = {file.path.rpartition("/")[2] for file in files}
        self.folder.delete(sorted(set(self.folder.entries()) - kept - {METADATA}))

    def cache(self, kind: Kind[Any]) -> None:
        """Have workers keep copies of stored values that never change, and own nothing else."""
        for owner in self.by_owner(self.keys(kind)):
            self._versions[owner] = self._graph.helper("load", loaded, self._versions[owner])
            self._changed.add(owner)
            self._cached.add(owner)

    def anchor(self) -> None:
        """Make the state one that outlasts every worker, and delete the files that it replaces."""
        began = time.monotonic()
        self.compute()
        if not self._plan.shared_memory:
            at_risk = [key for key, entry in self._entries.items() if not entry.safe]
            self._for_owners("anchor", TaskState.spill, at_risk)
            for owner in self._owned.keys() - self._cached:
                keys = self._owned[owner]
                self._versions[owner] = Bundle({key: self._entries[key].safe for key in keys})
        discard(self.folder, self._garbage)
        self._garbage, self._n_remembered, self._anchored_at = [], 0, time.monotonic()
        self._anchor_seconds = self._anchored_at - began

    def anchor_if_due(self) -> None:
        """Anchor if that costs little beside what has been stored or done since the last time."""
        at_risk = sum(entry.nbytes for entry in self._entries.values() if not entry.safe)
        seconds = time.monotonic() - self._anchored_at
        if (
            at_risk <= sum(parcel.nbytes for parcel in self._garbage)
            or self._n_remembered > _MOST_REMEMBERED
            or seconds > max(_MOST_AT_RISK, self._anchor_seconds / _ANCHOR_SHARE)
        ):
            self.anchor()

    def _for_owners(self, name: str, task: Callable[..., None], keys: Iterable[Key[Any]]) -> None:
        owned = self.by_owner(keys).items()
        self.run(name, [Job(partial(task, keys=each), each, each, owner) for owner, each in owned])

    def _pages(self, key: Key[Any]) -> tuple[Held | Stored, ...]:
        """None, if they are on a worker."""
        self.compute()
        if (pages := self._entries[key].safe) or not isinstance(
            bundle := self._versions[self._owners[key]], Bundle
        ):
            return pages
        return tuple(p if isinstance(p, Stored) else Held(p.load()) for p in bundle.parcels[key])

    def _adopt(self, key: Key[Any], pages: tuple[Held | Stored, ...], owner: Hashable) -> None:
        self._give(key, owner)
        bundle = self._versions.setdefault(owner, Bundle({}))
        assert isinstance(bundle, Bundle)
        bundle.parcels[key] = pages
        self._record(key, Entry(sum(page.nbytes for page in pages), pages))

    def _give(self, key: Key[Any], owner: Hashable) -> None:
        if (earlier := self._owners.get(key)) != owner:
            self._owners[key] = owner
            self._owned[owner].add(key)
            if earlier is not None:
                self._owned[earlier].remove(key)
                self._trim(earlier)

    def _record(self, key: Key[Any], entry: Entry | None) -> None:
        if earlier := self._entries.pop(key, None):
            kept = {file.path for file in entry.files} if entry else ()
            self._garbage += [file for file in earlier.files if file.path not in kept]
        if entry:
            self._entries[key] = entry

    def _remove(self, keys: Iterable[Key[Any]]) -> None:
        owners = set()
        for key in list(keys):
            self._record(key, None)
            if (owner := self._owners.pop(key, None)) is not None:
                self._owned[owner].remove(key)
                owners.add(owner)
        for owner in owners:
            self._trim(owner)

    def _trim(self, owner: Hashable) -> None:
        """Drop what an owner no longer has. A bundle on a worker loses it in its next job."""
        if not self._owned.get(owner):
            self._owned.pop(owner, None)
            self._versions.pop(owner, None)
        elif isinstance(version := self._versions.get(owner), Bundle):
            self._versions[owner] = version.only(self._owned[owner])

    def _collect(self) -> None:
        """Where no task can run again, files go at once."""
        if not self._waiting and not self._plan.processes:
            discard(self.folder, self._garbage)
            self._garbage = []


def _same(value: T) -> T:
    return value


def _change(state: TaskState, keys: list[Key[T]], function: Callable[[T], T]) -> None:
    for key in keys:
        state.put_pages(key, [state.page(key, function(page)) for page in state.each(key)])
