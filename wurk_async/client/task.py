"""A task as its callers see it: enqueue it, run it, or change its options for some calls."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeAlias, TypeVar, Unpack

from wurk_async.client import blocking
from wurk_async.client.client import Client
from wurk_async.client.handle import JobHandle
from wurk_async.client.template import Template
from wurk_async.model import options
from wurk_async.model.errors import ConfigurationError, WurkError
from wurk_async.model.hooks import HookDecorators, Hooks
from wurk_async.model.job import running_job
from wurk_async.model.options import Layer, OverrideOptions
from wurk_async.model.registry import TaskSpec

if TYPE_CHECKING:
    from wurk_async.client.bulk import Calls

P = ParamSpec("P")
R = TypeVar("R")
Binding: TypeAlias = tuple[Client, Template]


class Task(HookDecorators, ABC, Generic[P, R]):
    """Calling an override, or a task that lives elsewhere, is `run`."""

    def __init__(self, name: str, hooks: Hooks) -> None:
        self.name = name
        self._hooks = hooks

    async def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle[R]:
        """Returns once Redis has the job; otherwise raises, within 10 s."""
        client, template = self._binding()
        return await client.producer.enqueue(template, args, kwargs)

    def enqueue_sync(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle[R]:
        """`enqueue` for code that has no event loop."""
        return blocking.run(self.enqueue(*args, **kwargs))

    async def enqueue_many(self, calls: "Calls") -> int:
        """Each call is a tuple of arguments or a dict of keywords. Returns how many."""
        from wurk_async.client.bulk import BulkEnqueue

        client, template = self._binding()
        return await BulkEnqueue(client.producer, template).run(calls)

    async def run(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Enqueues, waits, and returns the result or raises `JobFailedError`."""
        client, template = self._binding()
        scope = client.producer.scope.get()
        if scope and scope.parcels is not None:
            raise WurkError(f"{self.name} cannot be awaited in app.deferred(), which holds it back")
        awaited = running_job.get() is not None
        handle: JobHandle[R] = await client.producer.enqueue(
            template.kept, args, kwargs, awaited=awaited
        )
        return await handle.result()

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R]:
        return self.run(*args, **kwargs)

    def override(self, **changes: Unpack[OverrideOptions]) -> "Task[P, R]":
        """A new object with these options; this one is unchanged."""
        return Override(self, options.override_layer(changes))

    @property
    def template(self) -> Template:
        return self._binding()[1]

    def __repr__(self) -> str:
        return f"<Task {self.name!r}>"

    @abstractmethod
    def _binding(self) -> Binding: ...


class DeclaredTask(Task[P, R]):
    """A decorated function. It belongs to the app that included it last."""

    def __init__(self, name: str, function: Callable[P, Any], layers: tuple[Layer, ...]) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(name, Hooks())
        self.function = function
        self._alone = TaskSpec(name, function, layers, self._hooks)
        self._bound: Binding | None = None

    def bind(self, client: Client) -> None:
        layers = (client.registry.defaults, *self._alone.layers)
        spec = TaskSpec(self.name, self.function, layers, self._hooks, self._alone.codec)
        client.registry.add(spec)
        self._bound = client, Template(spec, {})

    async def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """The plain function, here and now."""
        result: Any = self.function(*args, **kwargs)
        return await result if isinstance(result, Awaitable) else result  # type: ignore[no-any-return]

    def _binding(self) -> Binding:
        if self._bound is None:
            raise ConfigurationError(f"{self.name} belongs to no app yet: call app.include(env)")
        return self._bound


class RemoteTask(Task[..., Any]):
    """A task that is known here by name only."""

    def __init__(self, client: Client, name: str) -> None:
        super().__init__(name, Hooks())
        self._client = client
        self._bound: Binding | None = None

    def _binding(self) -> Binding:
        registry = self._client.registry
        spec = registry.tasks.get(self.name)
        if self._bound is None or (spec and spec is not self._bound[1].spec):
            self._bound = self._client, Template(registry.spec_of(self.name), {})
        return self._bound


class Override(Task[P, R]):
    def __init__(self, base: Task[P, R], changes: Layer) -> None:
        super().__init__(base.name, base._hooks)
        self._base = base
        self._changes = changes
        self._built_on: Binding | None = None
        self._bound: Binding | None = None
        if isinstance(base, DeclaredTask) and base._bound is None:
            # Only what is wrong whatever app it joins can be refused yet.
            Template(base._alone, changes)
        else:
            self._binding()

    def override(self, **changes: Unpack[OverrideOptions]) -> "Task[P, R]":
        earlier = dict(self._changes)
        if changes.keys() & {"delay", "at"}:
            earlier |= {"delay": None, "at": None}
        return Override(self._base, {**earlier, **options.override_layer(changes)})

    def _binding(self) -> Binding:
        base = self._base._binding()
        if self._bound is None or base is not self._built_on:
            client, template = base
            self._bound = client, Template(template.spec, self._changes)
            self._built_on = base
        return self._bound
