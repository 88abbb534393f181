"""The ways to run a graph of jobs. `executor` chooses one from the plan and the scheduler."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Task

from .._internals.of_distributed import is_running
from .._io.retries import retried
from .._planning.plan import Plan
from .._utils import interrupts
from .bundles import Bundle, Receipt, Version, receipt_of
from .cluster import finished, on_worker, submitted
from .graph import Graph, Layer
from .placement import Placement
from .workers import at_most, current_client, scheduler

_WINDING_DOWN = 2.0  # seconds that a broken-off fit waits for its tasks to notice
_RETRIES = 3  # on a cluster, of the tasks that read the user's arrays

Computed = tuple[list[list[Receipt]], list[Version]]  # each layer's receipts; the wanted versions
Executor = Callable[[Graph, list[Any]], Computed]


def executor(graph: Graph, plan: Plan, placement: Placement) -> Executor:
    """What runs this graph, given the keys of the versions that are wanted."""
    if plan.shared_memory:
        in_turn = plan.is_tiny and not graph.reads_data
        return _in_turn if in_turn else partial(_on_threads, concurrency=plan.concurrency)
    if client := current_client():
        return partial(_on_cluster, client=client, placement=placement)
    return partial(_on_scheduler, concurrency=plan.concurrency)


def _in_turn(graph: Graph, wanted: list[Any]) -> Computed:
    """For tasks that are over sooner than a scheduler could order them."""
    done: dict[Any, Version] = {}
    with _Here(graph) as here:
        for key, task in graph.tasks.items():
            done[key] = task(done)
    return here.receipts(), [done[key] for key in wanted]


def _on_threads(graph: Graph, wanted: list[Any], concurrency: int) -> Computed:
    """Dask's threads in this process, which share every parcel."""
    get = retried(scheduler()) if graph.reads_data else scheduler()
    with _Here(graph) as here:
        jobs = [key for layer in graph.layers for key in layer.keys]
        needed = {each for key in jobs for each in graph.tasks[key].dependencies}
        ends = [key for key in jobs if key not in needed]
        versions, _ = get(graph.tasks, [wanted, ends], **at_most(concurrency))
    return here.receipts(), versions


def _on_scheduler(graph: Graph, wanted: list[Any], concurrency: int) -> Computed:
    """Any other `get`, such as that of a pool of processes."""
    keys = [_sent_away(graph), wanted]
    receipts, versions = retried(scheduler())(graph.tasks, keys, **at_most(concurrency))
    for layer in graph.layers:
        layer.tell(*range(len(layer.keys)))
    return receipts, versions


def _on_cluster(graph: Graph, wanted: list[Any], client: Any, placement: Placement) -> Computed:
    """The versions stay on the workers, and only receipts come back."""
    keys = [_sent_away(graph), wanted]
    tasks = _placed(graph, client.nthreads(), placement)
    layers, versions = submitted(client, tasks, keys, _RETRIES * graph.reads_data)
    del tasks
    graph.clear()  # so that the versions that these replace can be released
    places = {
        future.key: (layer, number)
        for futures, layer in zip(layers, graph.layers, strict=True)
        for number, future in enumerate(futures)
    }
    try:
        for future in finished(client, [*flatten(layers)]):
            Layer.tell(*places[future.key])
        receipts = client.gather(layers)
    except BaseException:
        for future in [*flatten(layers), *versions]:
            future.release()
        busy = partial(client.run, is_running, graph.token, on_error="ignore")
        _wait_until(lambda: client.status != "running" or not any(busy().values()))
        raise
    return receipts, versions


class _Here:
    """Has a graph's jobs report straight to this process, and stop when its `with` block ends."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._receipts = graph, dict[Any, Receipt]()
        self._n_running, self._is_over, self._lock = 0, False, threading.Lock()

    def __enter__(self) -> "_Here":
        for layer in self._graph.layers:
            for key in layer.keys:
                own, *others = (task := self._graph.tasks[key]).args
                # In a list that the task empties, or the graph would keep the old state to its end.
                boxed = [own] if isinstance(own, Bundle) and own.parcels else own
                call = partial(self._do, task.func, layer, key)
                self._graph.tasks[key] = Task(key, call, boxed, *others)
        return self

    def __exit__(self, *error: object) -> None:
        self._is_over = True
        self._graph.clear()
        _wait_until(lambda: not self._n_running)

    def receipts(self) -> list[list[Receipt]]:
        return [[self._receipts[key] for key in layer.keys] for layer in self._graph.layers]

    def _do(
        self, call: Callable[..., Bundle], layer: Layer, key: Any, own: Any, *others: Any
    ) -> Bundle:
        with self._lock:
            self._n_running += 1
        try:
            with interrupts.checking(self._check_wanted):
                bundle = call(own.pop() if isinstance(own, list) else own, *others)
        finally:
            with self._lock:
                self._n_running -= 1
        self._receipts[key] = receipt_of(bundle)
        layer.tell(key[1])
        return bundle

    def _check_wanted(self) -> None:
        if self._is_over:
            raise interrupts.Abandoned


def _sent_away(graph: Graph) -> list[list[Any]]:
    """Fit the jobs to run in other processes. Returns the keys of their receipts."""
    for key in (key for layer in graph.layers for key in layer.keys):
        task = graph.tasks[key]
        graph.tasks[key] = Task(key, partial(on_worker, graph.room.folder, task.func), *task.args)
    return [[graph.receipt(key) for key in layer.keys] for layer in graph.layers]


def _placed(graph: Graph, threads: dict[str, int], placement: Placement) -> HighLevelGraph:
    homes: dict[Any, str] = {}
    for layer in graph.layers if threads and not graph.reads_data else ():
        homes.update(zip(layer.keys, placement.spread(layer.owners, threads), strict=True))
    wishes = {"workers": homes.get, "allow_other_workers": True}
    return HighLevelGraph(
        {graph.token: MaterializedLayer(graph.tasks, wishes)}, {graph.token: set()}
    )


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _WINDING_DOWN
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
