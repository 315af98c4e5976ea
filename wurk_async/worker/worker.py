"""A worker's life: start, serve, drain, leave.

It runs in a task of its own, so nothing that happens to the block that hosts it (an exception,
a cancellation) can cut a drain short. If a part of it ends all the same, the block is cancelled
and raises: a worker never idles looking healthy.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Self

import anyio
from anyio.abc import TaskGroup

from wurk_async.client.client import Client
from wurk_async.model import checks, health, resources
from wurk_async.model.checks import Duration
from wurk_async.model.errors import StoreUnavailableError, WurkError
from wurk_async.model.job import running_job
from wurk_async.store import presence
from wurk_async.store import shard as shards
from wurk_async.store.outage import Outage
from wurk_async.store.shard import HOME, Shard
from wurk_async.worker import collector
from wurk_async.worker.crew import Crew
from wurk_async.worker.crier import Crier
from wurk_async.worker.executors.recycling import Recycling
from wurk_async.worker.queue_plan import QueuePlan, Queues
from wurk_async.worker.sampler import Sampler
from wurk_async.worker.shard_scout import ShardScout
from wurk_async.worker.station import Station
from wurk_async.worker.ticker import Ticker
from wurk_async.worker.vitals import Vitals
from wurk_async.worker.watchdog import Watchdog

logger = logging.getLogger("wurk_async")

# After `grace`, for interrupted jobs to tidy up.
_TIDY_UP = 3.0
_LOOK_EVERY = 0.005


class Worker:
    def __init__(
        self,
        client: Client,
        *,
        concurrency: int,
        queues: Queues,
        grace: Duration,
        reconcile_confirm: Duration,
        recycling: Recycling,
    ) -> None:
        self.concurrency = checks.count(concurrency, "concurrency", least=1)
        self.plan = QueuePlan.of(queues, client.registry.queues())
        self._follows_tasks = queues is None
        self.grace = checks.seconds(grace, "grace", zero=True)
        self._confirm = checks.seconds(reconcile_confirm, "reconcile_confirm", zero=True)
        self._recycling = recycling
        self._client = client
        self._vitals = Vitals(self.concurrency, self.plan)
        self.name = self._vitals.name
        self.stations: list[Station] = []
        self.outage = Outage()
        self._started = asyncio.Event()
        self._stopping = asyncio.Event()
        self._hurried = False
        self._cancelled_host = False
        self._main: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        if self._main:
            raise WurkError("a worker runs once: call app.worker() again for another")
        self._main = asyncio.Task(self._live())
        self._main.add_done_callback(lambda _: self._started.set())
        try:
            await self._started.wait()
        except asyncio.CancelledError:
            self.stop()
            if not self.started:
                self._main.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([self._main])
            raise
        if self._main.done():
            self._main.result()
        host = asyncio.current_task()
        self._main.add_done_callback(lambda _: self._alert(host))
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        assert self._main is not None
        self.stop()
        with anyio.CancelScope(shield=True):
            try:
                await asyncio.wait([self._main])
            except asyncio.CancelledError:
                self.stop(at_once=True)
                await asyncio.wait([self._main])
                raise
        if self._cancelled_host and (host := asyncio.current_task()):
            host.uncancel()
        self._main.result()

    @property
    def started(self) -> bool:
        return self._started.is_set()

    @property
    def ended(self) -> bool:
        return self._main is not None and self._main.done()

    def health(self, longest_block: float) -> health.Health | None:
        """From any thread. None until its block has been entered."""
        if self._main is None:
            return None
        if self._main.done():
            error = None if self._main.cancelled() else self._main.exception()
            if isinstance(error, StoreUnavailableError):
                return health.IN_OUTAGE
            return health.STOPPED if self._stopping.is_set() and not error else health.CRASHED
        if not self.started:
            return health.STARTING
        if self.watchdog.blocked_for > longest_block:
            return health.BLOCKED
        if self._stopping.is_set():
            return health.DRAINING
        return health.IN_OUTAGE if self.outage.ongoing else health.READY

    def stop(self, *, at_once: bool = False) -> None:
        """Stops claiming and drains; `at_once` hands running jobs back without the grace."""
        self._hurried |= at_once
        self._stopping.set()

    def serve(self, queues: Iterable[str]) -> None:
        """Adds the queues that it does not serve yet, with a weight of 1 and last in order."""
        for name in queues:
            if name not in self.plan.weights:
                self.plan.weights[name] = 1
                for station in self.stations:
                    station.fetcher.serve(name, 1)

    async def stopping(self) -> None:
        """Returns once `stop` has been called."""
        await self._stopping.wait()

    async def drained(self, timeout: float = math.inf) -> bool:
        """Waits until nothing is running or due on this worker's queues.

        Returns False if the time ran out first, or the worker began to stop.
        """
        give_up_at = time.monotonic() + timeout
        while not self._stopping.is_set():
            if self.crew.idle and not await self._anything_due() and self.crew.idle:
                return True
            if time.monotonic() >= give_up_at:
                break
            await asyncio.sleep(2 * _LOOK_EVERY)
        return False

    async def _anything_due(self) -> bool:
        question = presence.anything_due(self.name, self.plan.weights)
        stations, claimed = list(self.stations), self._claimed_so_far()
        try:
            count, *due = await asyncio.gather(
                stations[HOME].pipeline.submit(shards.count(1)),
                *(station.pipeline.submit(question) for station in stations),
            )
        except StoreUnavailableError:
            return True
        # A job that ran between two answers may have enqueued on the shard that answered first.
        return any(due) or count > len(stations) or self._claimed_so_far() != claimed

    def _claimed_so_far(self) -> list[float]:
        return [queue.progress for station in self.stations for queue in station.fetcher.queues]

    def _alert(self, host: asyncio.Task[object] | None) -> None:
        if not self._stopping.is_set() and host:
            self._cancelled_host = host.cancel()

    async def _live(self) -> None:
        client = self._client
        # Jobs must not inherit the batch, the deferred block or the job that started the worker.
        client.producer.scope.set(None)
        running_job.set(None)
        client.registry.wake_integrations()
        await client.sessions.current().check_server()
        async with resources.opened(client.registry.resources):
            self.crew = Crew(client, self.concurrency, self._recycling)
            self.watchdog = Watchdog(self.crew.active)
            cut_short = True
            try:
                with collector.sized_for(self.concurrency):
                    await self._serve()
                cut_short = False
            except BaseExceptionGroup as group:
                cause = _first_cause(group)
                if self._started.is_set():
                    logger.critical("worker %s has crashed, and stops", self.name, exc_info=cause)
                raise cause from cause.__cause__
            finally:
                await self.crew.close()
                if self.crew.code_still_runs():
                    logger.warning("a job could not be stopped; it goes back when its code ends")
                still_runs = self.crew.code_still_runs
                await asyncio.gather(*(s.leave(still_runs, cut_short) for s in self.stations))
        logger.info("worker %s has stopped", self.name)

    async def _serve(self) -> None:
        sessions = self._client.sessions
        async with anyio.create_task_group() as tasks:
            await self._serve_shards(tasks, 1)
            home = self.stations[HOME].pipeline
            scout = ShardScout(home, sessions.shard_count, lambda n: self._serve_shards(tasks, n))
            await scout.sweep()
            async with anyio.create_task_group() as until_stopped:
                until_stopped.start_soon(scout.run)
                until_stopped.start_soon(Ticker(home, self._client.registry).run)
                until_stopped.start_soon(Crier(home, self._client.registry).run)
                until_stopped.start_soon(Sampler(lambda: [s.pipeline for s in self.stations]).run)
                until_stopped.start_soon(self._look_after_itself)
                details = self.name, sessions.server, self.concurrency, self.plan
                logger.info("worker %s is ready on %s: %d slots for queues %s", *details)
                self._started.set()
                await self._stopping.wait()
                until_stopped.cancel_scope.cancel()
            await self._drain(tasks)
            tasks.cancel_scope.cancel()

    async def _serve_shards(self, tasks: TaskGroup, count: int) -> None:
        while (number := len(self.stations)) < count:
            shard = Shard(self._client.sessions.server, number)
            shared = self.crew, self._vitals, self.plan, self.outage, self._confirm
            if number == HOME:
                station = Station(shard, *shared, [self.watchdog])
            else:
                station = Station(shard, *shared, home=self.stations[HOME].pipeline)
            self.stations.append(station)
            station.lifeline.start()
            self._client.sessions.heartbeats.add(station.lifeline.thread)
            tasks.start_soon(station.run, self._started)
            # Any other shard may be away for now, and is served when it returns.
            if number == HOME:
                await station.ready()

    async def _look_after_itself(self) -> None:
        while all(station.lifeline.alive for station in self.stations):
            if self._follows_tasks:
                self.serve(self._client.registry.queues())
            if len(self.stations) > 1:
                for station in self.stations:
                    station.lend_slots_if_stalled()
            await asyncio.sleep(1)
        raise WurkError("the heartbeat thread has ended")

    async def _drain(self, tasks: TaskGroup) -> None:
        self._vitals.quiet = True
        for station in self.stations:
            station.fetcher.stop_claiming()
            tasks.start_soon(station.silence_doorbells)
        if self.crew.active:
            details = self.grace, len(self.crew.active)
            logger.info("stopping: waiting up to %g s for %d running job(s)", *details)
        await _until(lambda: self.crew.idle or self._hurried, self.grace)
        if self.crew.active:
            logger.warning("handing back %d job(s) that did not finish", len(self.crew.active))
            self.crew.interrupt()
            await _until(lambda: self.crew.can_do_no_more, _TIDY_UP)
        await asyncio.gather(*(station.flush() for station in self.stations))


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    with anyio.move_on_after(seconds):
        while not condition():
            await asyncio.sleep(_LOOK_EVERY)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
