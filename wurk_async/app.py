"""`Wurk`, the app: where tasks are declared, jobs are sent from, and workers are started."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from wurk_async.client.client import Client
from wurk_async.client.deferred import deferred
from wurk_async.client.environment import DeclaresTasks, TaskEnvironment, default_name
from wurk_async.client.handle import JobHandle
from wurk_async.client.task import DeclaredTask, RemoteTask, Task
from wurk_async.model import checks, health, options
from wurk_async.model.checks import Duration
from wurk_async.model.errors import ConfigurationError, OptionTypeError
from wurk_async.model.hooks import H, HookDecorators, Middleware, register
from wurk_async.model.options import Layer, OverrideOptions, TaskOptions
from wurk_async.model.registry import Registry
from wurk_async.model.resources import Resource
from wurk_async.model.ticks import Interval
from wurk_async.store import tags
from wurk_async.store.server import Server
from wurk_async.worker.queue_plan import Queues

if TYPE_CHECKING:
    from wurk_async.admin import Admin
    from wurk_async.client.batch import Batch
    from wurk_async.worker.worker import Worker

T = TypeVar("T")
M = TypeVar("M", bound=Middleware)

_SHORTEST_INTERVAL = 0.01
_REMOTES_REMEMBERED = 1024


class Wurk(DeclaresTasks, HookDecorators):
    """Does no I/O when built, and belongs to no event loop, thread or process."""

    def __init__(
        self,
        url: str | None = None,
        *,
        prefix: str = "",
        shards: int = 1,
        min_replicas: int = 0,
        **task_defaults: Unpack[TaskOptions],
    ) -> None:
        self._registry = Registry(options.task_layer(task_defaults))
        self._hooks = self._registry.hooks
        self._remotes: dict[str, RemoteTask] = {}
        self._workers: list[Worker] = []
        shards = checks.count(shards, "shards", least=1)
        server = Server(url, prefix, checks.count(min_replicas, "min_replicas"))
        if shards > 1:
            tags.check_room_for_tag(prefix)
        self.client = Client(self._registry, server, shards)

    @functools.cached_property
    def admin(self) -> "Admin":
        """Totals, queues and workers; and the scheduled, retrying and dead jobs."""
        from wurk_async.admin import Admin

        return Admin(self.client)

    def include(self, environment: TaskEnvironment) -> None:
        """Adds an environment's tasks, those that it declares later too."""
        if not isinstance(environment, TaskEnvironment):
            raise OptionTypeError(f"include takes a TaskEnvironment, not {environment!r}")
        environment.bind(self.client)

    def middleware(self, function: M) -> M:
        """`await function(job, call_next)` around every attempt; the first added is outermost."""
        return register(self._registry.middleware, function, "middleware", "job", "call_next")

    def enqueue_middleware(self, function: M) -> M:
        """`await function(job, call_next)` around every enqueue; it may fill `job.meta`."""
        layers = self._registry.enqueue_middleware
        return register(layers, function, "enqueue_middleware", "job", "call_next")

    def on_shutdown(self, hook: H) -> H:
        """`hook()` runs when a worker has drained, before its resources close."""
        return register(self._hooks.shutdown, hook, "on_shutdown")

    def resource(self, opener: Callable[[], AsyncIterator[T]]) -> Resource[T]:
        """Opened when a worker starts and closed after it drains; call the name for the value."""
        resource = Resource(opener)
        self._registry.resources.append(resource)
        return resource

    def cron(
        self,
        line: str,
        task: Task[..., Any],
        tz: str | tzinfo = "UTC",
        *,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> None:
        """Enqueues `task` once per tick, however many workers run."""
        from wurk_async.client import periodic
        from wurk_async.model.cron import Cron

        periodic.declare(self.client, Cron(line, tz), task, args, kwargs or {}, name)

    def every(
        self,
        interval: Duration,
        task: Task[..., Any],
        *,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> None:
        """Like `cron`, on every multiple of `interval`."""
        from wurk_async.client import periodic

        seconds = checks.seconds(interval, "the interval")
        if seconds < _SHORTEST_INTERVAL:
            raise ConfigurationError(f"the interval must be at least {_SHORTEST_INTERVAL} s")
        periodic.declare(self.client, Interval(seconds), task, args, kwargs or {}, name)

    async def enqueue(self, name: str, /, *args: Any, **kwargs: Any) -> JobHandle[Any]:
        """Enqueues by name, without importing the task."""
        return await self.remote(name).enqueue(*args, **kwargs)

    def remote(self, name: str, /, **job_options: Unpack[OverrideOptions]) -> Task[..., Any]:
        """A task that lives elsewhere. The options given here travel with each job."""
        task = self._remotes.get(checks.name(name, "a task's name"))
        if task is None:
            task = RemoteTask(self.client, name)
            if len(self._remotes) < _REMOTES_REMEMBERED:
                self._remotes[name] = task
        return task.override(**job_options) if job_options else task

    def job(self, id: str) -> JobHandle[Any]:
        """The handle of an earlier job."""
        return JobHandle(self.client, checks.name(id, "a job's id"))

    def batch(
        self,
        *,
        on_complete: Task[[str], Any] | None = None,
        on_success: Task[[str], Any] | None = None,
        description: str = "",
    ) -> "Batch":
        """Jobs enqueued in `async with app.batch(…)` form a batch; callbacks get its id."""
        from wurk_async.client.batch import NewBatch

        if description:
            checks.name(description, "a batch's description")
        return NewBatch(self.client, description, on_complete=on_complete, on_success=on_success)

    def get_batch(self, id: str) -> "Batch":
        """An earlier batch."""
        return self.client.batch(checks.name(id, "a batch's id"))

    def deferred(self) -> AbstractAsyncContextManager[None]:
        """Enqueues in the block are sent together when it ends, and not at all if it raises."""
        return deferred(self.client.producer)

    def worker(
        self,
        concurrency: int = 20,
        queues: Queues = None,
        grace: Duration = 25,
        reconcile_confirm: Duration = 30,
        *,
        max_jobs_per_child: int | None = None,
        max_memory_per_child: float | None = None,
    ) -> "Worker":
        """A worker for the length of an `async with` block. It leaves signals and logging alone."""
        from wurk_async.worker.executors.recycling import Recycling
        from wurk_async.worker.worker import Worker

        worker = Worker(
            self.client,
            concurrency=concurrency,
            queues=queues,
            grace=grace,
            reconcile_confirm=reconcile_confirm,
            recycling=Recycling(max_jobs_per_child, max_memory_per_child),
        )
        self._workers = [*(each for each in self._workers if not each.ended), worker]
        return worker

    def health(self, longest_block: Duration = health.LONGEST_BLOCK) -> health.Health:
        """Of this process's workers, for probes. It does no I/O, and works from any thread."""
        seconds = checks.seconds(longest_block, "longest_block")
        return health.worst(filter(None, (each.health(seconds) for each in self._workers)))

    @asynccontextmanager
    async def lifespan(self, _host: object = None) -> AsyncIterator[None]:
        """For `FastAPI(lifespan=app.lifespan)`: a worker with its defaults."""
        async with self, self.worker():
            yield

    async def aclose(self) -> None:
        """Releases this loop's connections. The app connects again if it is used again."""
        sessions = self.client.sessions
        await sessions.close()
        if sessions.server.embedded and not sessions.in_use:
            await asyncio.to_thread(sessions.server.release)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _declare(
        self, name: str | None, function: Callable[..., Any], layer: Layer
    ) -> Task[..., Any]:
        task: DeclaredTask[..., Any] = DeclaredTask(
            name or default_name(function), function, (layer,)
        )
        task.bind(self.client)
        return task
