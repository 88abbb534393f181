"""Jobs as a Dask graph, in which each task depends on just those whose state it reads."""

import threading
import time
import uuid
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dask.array as da
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Task, TaskRef

from .._io.retries import retried
from .._planning.plan import Plan
from .._utils import interrupts
from .bundles import Bundle, Receipt, Version, Work, do, receipt_of
from .cluster import is_running, on_worker
from .keys import Key
from .placement import Placement
from .task_state import Room
from .workers import at_most, current_client, scheduler

_WINDING_DOWN = 2.0  # seconds that a broken-off fit waits for its tasks to notice
_RETRIES = 3  # on a cluster, of the tasks that read the user's arrays

Computed = tuple[list[list[Receipt]], list[Version]]


@dataclass
class _Layer:
    name: str
    then: Callable[[Any], None] | None
    keys: list[Any] = field(default_factory=list)
    owners: list[Hashable | None] = field(default_factory=list)
    receipts: dict[Any, Receipt] = field(default_factory=dict)  # as they come, from our own threads

    def tell(self, *numbers: int) -> None:
        """Of the end of these tasks."""
        for number in numbers:
            if self.then:
                self.then(self.owners[number])


class Graph:
    """Layers of tasks that have not run yet. It is computed once."""

    def __init__(self, plan: Plan, room: Room) -> None:
        self._plan, self._room, self._token = plan, room, uuid.uuid4().hex[:24]
        self._tasks: dict[Any, Any] = {}
        self._layers: list[_Layer] = []
        self._parts: dict[tuple[Any, frozenset[Key[Any]]], TaskRef] = {}
        self._reads_data = False
        self._n_running, self._is_over, self._lock = 0, False, threading.Lock()

    def begin_layer(self, name: str, then: Callable[[Any], None] | None) -> None:
        """The next tasks are keyed `name-…`. `then` is called here with each one's owner."""
        self._layers.append(_Layer(f"{name}-{self._token}{len(self._layers):08x}", then))

    def chunks(self, array: da.Array) -> list[TaskRef]:
        """An array's chunks, as arguments for tasks."""
        self._tasks.update(array.__dask_graph__())
        self._reads_data = True
        return [TaskRef(key) for key in flatten(array.__dask_keys__())]

    def part(self, version: Version, keys: Collection[Key[Any]], is_all: bool) -> Version:
        """Some of another owner's parcels. No more than those go from one worker to another."""
        if isinstance(version, Bundle):
            return version.only(keys)
        if is_all or self._plan.shared_memory:
            return version
        if (wanted := (version.key, frozenset(keys))) not in self._parts:
            self._parts[wanted] = self.helper("share", Bundle.only, version, wanted[1])
        return self._parts[wanted]

    def helper(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """A task that is no job."""
        key = f"{name}-{self._token}00000000", len(self._tasks)
        self._tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def add(
        self, work: Work, owner: Hashable | None, own: Version, others: Sequence[Any]
    ) -> TaskRef:
        """The owner's next version. `others` are a version for each source, and then any chunks."""
        layer = self._layers[-1]
        layer.keys.append(key := (layer.name, len(layer.keys)))
        layer.owners.append(owner)
        call = partial(do, work, self._room)
        if not self._plan.shared_memory:
            self._tasks[key] = Task(key, partial(on_worker, self._room.folder, call), own, *others)
            return TaskRef(key)
        # In a list that the task empties, or the graph would keep the old weights to its end.
        boxed = [own] if isinstance(own, Bundle) and own.parcels else own
        self._tasks[key] = Task(key, partial(self._do_here, call, layer, key), boxed, *others)
        return TaskRef(key)

    def compute(self, wanted: Sequence[Any], placement: Placement) -> Computed:
        """Run every task. Returns each layer's receipts, and the versions that are wanted."""
        keys = [version.key for version in wanted]
        if self._plan.shared_memory:
            return self._compute_here(keys)
        receipts = [
            [self.helper("receipt", receipt_of, TaskRef(key)).key for key in layer.keys]
            for layer in self._layers
        ]
        if client := current_client():
            return self._compute_on(client, receipts, keys, placement)
        options = at_most(self._plan.concurrency)
        receipts, bundles = retried(scheduler())(self._tasks, [receipts, keys], **options)
        for layer in self._layers:
            layer.tell(*range(len(layer.keys)))
        return receipts, bundles

    def _compute_here(self, keys: list[Any]) -> Computed:
        try:
            bundles = (
                self._in_turn(keys)
                if self._plan.is_tiny and not self._reads_data
                else self._on_threads(keys)
            )
        finally:
            self._is_over = True
            self._tasks.clear()  # they refer back to this graph
            _wait_until(lambda: not self._n_running)
        return [[layer.receipts[key] for key in layer.keys] for layer in self._layers], bundles

    def _on_threads(self, keys: list[Any]) -> list[Version]:
        get = retried(scheduler()) if self._reads_data else scheduler()
        jobs = [key for layer in self._layers for key in layer.keys]
        needed = {each for key in jobs for each in self._tasks[key].dependencies}
        ends = [key for key in jobs if key not in needed]
        return get(self._tasks, [keys, ends], **at_most(self._plan.concurrency))[0]

    def _in_turn(self, keys: list[Any]) -> list[Version]:
        """For tasks that are over sooner than a scheduler could order them."""
        done: dict[Any, Version] = {}
        for key, task in self._tasks.items():
            done[key] = task(done)
        return [done[key] for key in keys]

    def _do_here(
        self, call: Callable[..., Bundle], layer: _Layer, key: Any, own: Any, *others: Any
    ) -> Bundle:
        with self._lock:
            self._n_running += 1
        try:
            with interrupts.checking(self._check_wanted):
                bundle = call(own.pop() if isinstance(own, list) else own, *others)
        finally:
            with self._lock:
                self._n_running -= 1
        layer.receipts[key] = receipt_of(bundle)
        layer.tell(key[1])
        return bundle

    def _check_wanted(self) -> None:
        if self._is_over:
            raise interrupts.Abandoned

    def _compute_on(
        self, client: Any, receipts: list[list[Any]], keys: list[Any], placement: Placement
    ) -> Computed:
        layers, versions = client.get(
            self._placed(client.nthreads(), placement),
            [receipts, keys],
            sync=False,
            retries=_RETRIES * self._reads_data,
        )
        self._tasks.clear()  # so that the versions that these replace can be released
        self._parts.clear()
        gathered = []
        try:
            for futures, layer in zip(layers, self._layers, strict=True):
                for number, future in enumerate(futures if layer.then else ()):
                    future.add_done_callback(partial(_tell_if_finished, layer, number))
                gathered.append(client.gather(futures))
                layer.tell(*range(len(futures)))  # Dask's callbacks may be late
        except BaseException:
            for future in [*flatten(layers), *versions]:
                future.release()
            busy = partial(client.run, is_running, self._token, on_error="ignore")
            _wait_until(lambda: client.status != "running" or not any(busy().values()))
            raise
        return gathered, versions

    def _placed(self, threads: dict[str, int], placement: Placement) -> HighLevelGraph:
        homes: dict[Any, str] = {}
        for layer in self._layers if threads and not self._reads_data else ():
            homes.update(zip(layer.keys, placement.spread(layer.owners, threads), strict=True))
        wishes = {"workers": homes.get, "allow_other_workers": True, "xcdask": True}
        return HighLevelGraph(
            {self._token: MaterializedLayer(self._tasks, wishes)}, {self._token: set()}
        )


def _tell_if_finished(layer: _Layer, number: int, future: Any) -> None:
    if future.status == "finished":
        layer.tell(number)


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _WINDING_DOWN
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
