"""A child's life: import the tasks it is asked for, run one job at a time, and report.

Plain functions run on the main thread with no loop running, so they may use `asyncio.run` and
signals. `async def` tasks and resources share one loop, which lasts as long as the child.
"""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import io
import os
import pickle
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any

from wurk_async.model import resources
from wurk_async.model.errors import SerializationError
from wurk_async.model.job import Job, running_job
from wurk_async.model.luggage import Piece
from wurk_async.model.options import Settings
from wurk_async.model.resources import Resource
from wurk_async.worker.executors.processes import wire
from wurk_async.worker.executors.processes.log_relay import Levels, Relay
from wurk_async.worker.executors.processes.portrait import Portrait
from wurk_async.worker.executors.processes.report import Report
from wurk_async.worker.executors.processes.whereabouts import AppWhereabouts, Finder, Global


class Line:
    """The child's end of the socket."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._socket.set_inheritable(False)
        self._sending = threading.RLock()
        self.forked = False
        os.register_at_fork(after_in_child=self._disown)

    def requests(self) -> Iterator[bytearray]:
        inbox, arrival = wire.Inbox(), select.poll()
        arrival.register(self._socket, select.POLLIN)
        # Blocked in `recv`, a child that was just killed could still take a job with it.
        while arrival.poll() and (chunk := self._socket.recv(wire.CHUNK)):
            yield from inbox.feed(chunk)

    def send(self, kind: int, content: object) -> None:
        if not self.forked:
            message = wire.pack(kind, content)
            with self._sending:
                self._socket.sendall(message)

    def _disown(self) -> None:
        """What a task forks must not speak for the child, so it logs by itself."""
        self.forked = True
        Relay.step_down()


class ChildJob(Job):
    __slots__ = ("_line", "_shard", "_waits")

    def __init__(self, line: Line, services: Any, details: tuple[Any, ...]) -> None:
        fields, args, kwargs, keep, last, self._shard = details
        super().__init__(fields, args, kwargs, _settings(keep), services)
        self.final = last
        self._line = line
        self._waits = 0

    @property
    def shard(self) -> int:
        return self._shard  # type: ignore[no-any-return]

    @contextlib.asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        self._waits += 1
        self._line.send(wire.WAITING, True)
        try:
            yield
        finally:
            self._waits -= 1
            self._line.send(wire.WAITING, self._waits > 0)


class Runner:
    def __init__(self, line: Line, app: AppWhereabouts, levels: Levels) -> None:
        self._line = line
        self._finder = Finder(app)
        self._relay = Relay(functools.partial(line.send, wire.LOG), levels)
        self._functions: dict[str, Callable[..., Any]] = {}
        self._context = contextvars.copy_context()
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._opened: list[Resource[Any]] = []
        self._holders: list[tuple[asyncio.Event, asyncio.Task[None]]] = []

    def serve(self, request: bytearray) -> Report:
        try:
            kind, *details = _read(request)
            if kind == wire.RUN:
                return self._context.copy().run(self._run, *details)
            self._load(*details)
        except BaseException as error:
            return Report(Portrait.of(error))
        return Report()

    def close(self) -> None:
        with self._loop:
            for closing, holder in reversed(self._holders):
                closing.set()
                self._loop.get_loop().run_until_complete(holder)

    def _load(self, task: str, place: Global) -> None:
        self._relay.take_over()
        self._functions[task] = self._context.run(self._finder.find, task, place)
        self._relay.take_over()
        declared = self._finder.client.registry.resources
        if unopened := [each for each in declared if each not in self._opened]:
            self._context = self._context.run(self._await, self._open(unopened))
            self._opened += unopened

    async def _open(self, unopened: list[Resource[Any]]) -> contextvars.Context:
        """They open and close in one task, as task groups demand. Jobs inherit its context."""
        ready: asyncio.Future[Any] = asyncio.Future()
        closing = asyncio.Event()

        async def hold() -> None:
            async with resources.opened(unopened):
                ready.set_result(contextvars.copy_context())
                await closing.wait()

        holder = asyncio.Task(hold())
        await asyncio.wait([ready, holder], return_when=asyncio.FIRST_COMPLETED)
        if holder.done():
            holder.result()
        self._holders.append((closing, holder))
        return ready.result()  # type: ignore[no-any-return]

    def _run(
        self, task: str, wants_result: bool, details: tuple[Any, ...], luggage: list[Piece]
    ) -> Report:
        client = self._finder.client
        job = ChildJob(self._line, client, details)
        running_job.set(job)
        client.registry.wake_integrations()
        try:
            with contextlib.ExitStack() as around:
                for piece in luggage:
                    around.enter_context(piece())
                for wrapper in client.registry.in_child:
                    around.enter_context(wrapper(job))
                result = self._functions[task](*job.args, **job.kwargs)
                if inspect.iscoroutine(result):
                    result = self._await(result)
        except BaseException as error:
            return Report(Portrait.of(error), _meta(job))
        if result is None or not wants_result:
            return Report(None, _meta(job))
        return Report(None, _meta(job), type(result).__name__, wire.pickled(result))

    def _await(self, call: Coroutine[Any, Any, Any]) -> Any:
        return self._loop.run(call, context=contextvars.copy_context())


def main(descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A child may be killed at any moment, with whatever its buffer holds.
        sys.stdout.reconfigure(line_buffering=True)
    line = Line(descriptor)
    requests = line.requests()
    if not (set_up := next(requests, None)):
        return
    _, app, levels, sys.argv = _read(set_up)
    with contextlib.closing(Runner(line, app, levels)) as runner:
        for request in requests:
            began = time.monotonic()
            report = runner.serve(request)
            _flush_output()
            if line.forked:
                os._exit(bool(report.error))
            line.send(wire.REPORT, (report, time.monotonic() - began))


def _read(request: bytearray) -> Any:
    try:
        return pickle.loads(request)
    except Exception as error:
        raise SerializationError(f"the job cannot be read in its process: {error}") from None


def _meta(job: Job) -> bytes | None:
    return wire.pickled(job.meta) if "meta" in job.fields else None


@functools.lru_cache(maxsize=64)
def _settings(keep: float | None) -> Settings:
    return Settings(keep_result=keep)


def _flush_output() -> None:
    with contextlib.suppress(OSError, ValueError, AttributeError):  # A task may have closed them.
        sys.stdout.flush()
        sys.stderr.flush()
