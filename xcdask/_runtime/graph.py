"""Jobs as a Dask graph, in which each task depends on just those whose state it reads."""

import uuid
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dask.array as da
from dask.core import flatten
from dask.task_spec import Task, TaskRef

from .bundles import Bundle, Version, Work, do, receipt_of
from .keys import Key
from .task_state import Room


@dataclass
class Layer:
    """Jobs that do not see each other's writes."""

    name: str
    then: Callable[[Any], None] | None
    keys: list[Any] = field(default_factory=list)
    owners: list[Hashable | None] = field(default_factory=list)

    def tell(self, *numbers: int) -> None:
        """Of the end of these tasks."""
        for number in numbers:
            if self.then:
                self.then(self.owners[number])


class Graph:
    """Layers of tasks that have not run yet. One of the `executors` runs it, once."""

    def __init__(self, room: Room, shared_memory: bool) -> None:
        self.room, self.token, self._shared_memory = room, uuid.uuid4().hex[:24], shared_memory
        self.tasks: dict[Any, Any] = {}
        self.layers: list[Layer] = []
        self.reads_data = False
        self._parts: dict[tuple[Any, frozenset[Key[Any]]], TaskRef] = {}

    def begin_layer(self, name: str, then: Callable[[Any], None] | None) -> None:
        """The next tasks are keyed `name-…`. `then` is called here with each one's owner."""
        self.layers.append(Layer(f"{name}-{self.token}{len(self.layers):08x}", then))

    def chunks(self, array: da.Array) -> list[TaskRef]:
        """An array's chunks, as arguments for tasks."""
        self.tasks.update(array.__dask_graph__())
        self.reads_data = True
        return [TaskRef(key) for key in flatten(array.__dask_keys__())]

    def part(self, version: Version, keys: Collection[Key[Any]], is_all: bool) -> Version:
        """Some of another owner's parcels. No more than those go from one worker to another."""
        if isinstance(version, Bundle):
            return version.only(keys)
        if is_all or self._shared_memory:
            return version
        if (wanted := (version.key, frozenset(keys))) not in self._parts:
            self._parts[wanted] = self.helper("share", Bundle.only, version, wanted[1])
        return self._parts[wanted]

    def helper(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """A task that is no job."""
        key = f"{name}-{self.token}00000000", len(self.tasks)
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def add(
        self, work: Work, owner: Hashable | None, own: Version, others: Sequence[Any]
    ) -> TaskRef:
        """The owner's next version. `others` are a version for each source, and then any chunks."""
        layer = self.layers[-1]
        layer.keys.append(key := (layer.name, len(layer.keys)))
        layer.owners.append(owner)
        self.tasks[key] = Task(key, partial(do, work, self.room), own, *others)
        return TaskRef(key)

    def receipt(self, key: Any) -> Any:
        """The key of a task that gives a job's receipt alone."""
        return self.helper("receipt", receipt_of, TaskRef(key)).key

    def clear(self) -> None:
        """Let go of the tasks, and so of the versions that they start from."""
        self.tasks.clear()
        self._parts.clear()
