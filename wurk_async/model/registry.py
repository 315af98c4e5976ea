"""Everything an app has declared, in the form that workers and producers read."""

import inspect
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple

from wurk_async.model import checks, options
from wurk_async.model.codec.calls import CallCodec
from wurk_async.model.hooks import Hooks, Middleware
from wurk_async.model.job import Job
from wurk_async.model.options import Layer
from wurk_async.model.payload import Fields
from wurk_async.model.resources import Resource
from wurk_async.model.ticks import Ticks


class TaskSpec:
    """A task as one app sees it. One that lives elsewhere has no function."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any] | None,
        layers: tuple[Layer, ...],
        hooks: Hooks,
        codec: CallCodec | None = None,
    ) -> None:
        self.name = name
        self.function = function
        self.layers = layers
        self.hooks = hooks
        self.is_async = function is None or is_async(function)
        self.settings = options.resolve(*layers)
        self.executor = options.choose_executor(self.settings, is_async=self.is_async)
        self.codec = codec or CallCodec(name, function)


class Periodic(NamedTuple):
    name: str
    task: str
    queue: str
    ticks: Ticks
    enqueue: Callable[[Fields], Awaitable[object]]


class Registry:
    # Integrations that switch themselves on, by the module that each waits for. Once the program
    # has imported that module, the integration is tried until it returns True.
    automatic: ClassVar[dict[str, Callable[["Registry"], bool]]] = {}

    def __init__(self, defaults: Layer) -> None:
        self.defaults = defaults
        self.settings = options.resolve(defaults)
        self.tasks: dict[str, TaskSpec] = {}
        self.hooks = Hooks()
        self.middleware: list[Middleware] = []
        self.enqueue_middleware: list[Middleware] = []
        # Middleware stays in the worker; these go around a task in its child process.
        self.in_child: list[Callable[[Job], AbstractContextManager[None]]] = []
        self.resources: list[Resource[Any]] = []
        self.periodic: dict[str, Periodic] = {}
        self._dormant = tuple(self.automatic)

    def add(self, spec: TaskSpec) -> None:
        checks.unused_task_name(spec.name, self.tasks)
        self.tasks[spec.name] = spec

    def spec_of(self, name: str) -> TaskSpec:
        """The task of that name, or what is assumed of one that this app does not have."""
        if spec := self.tasks.get(name):
            return spec
        inherited = {key: self.defaults.get(key) for key in ("queue", "retries", "retry_in")}
        return TaskSpec(name, None, (inherited,), Hooks())

    def queues(self) -> list[str]:
        named = [spec.settings.queue for spec in self.tasks.values()]
        named += [entry.queue for entry in self.periodic.values()]
        return list(dict.fromkeys(named)) or [self.settings.queue]

    def wake_integrations(self) -> None:
        for module in self._dormant:
            if module in sys.modules and self.automatic[module](self):
                self._dormant = tuple(filter(module.__ne__, self._dormant))


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )
