"""A worker's presence on one shard: its fetcher, its subscription, its lifeline and its duties."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

import anyio

from wurk_async.model.errors import StoreUnavailableError, WurkError
from wurk_async.store.channel import Channel
from wurk_async.store.link import FAULTS
from wurk_async.store.outage import Outage
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.shard import Shard
from wurk_async.store.subscription import Subscription
from wurk_async.worker.attempt import Attempt
from wurk_async.worker.canceller import Canceller
from wurk_async.worker.coroner import Coroner
from wurk_async.worker.crew import Crew
from wurk_async.worker.duty import Duty
from wurk_async.worker.fetcher import Fetcher
from wurk_async.worker.heartbeat import Heartbeat
from wurk_async.worker.janitor import Janitor
from wurk_async.worker.lifeline import Lifeline
from wurk_async.worker.pause_mirror import PauseMirror
from wurk_async.worker.queue_plan import QueuePlan
from wurk_async.worker.reaper import Reaper
from wurk_async.worker.reconciler import Reconciler
from wurk_async.worker.revival import Revival
from wurk_async.worker.scheduler import SHORTEST_SLEEP, Scheduler
from wurk_async.worker.vitals import Vitals

_DUTY_PATIENCE = 5.0
_CANCELS_GATHER = 0.02
_FLUSH_PATIENCE = 4.0


class Station:
    def __init__(
        self,
        shard: Shard,
        crew: Crew,
        vitals: Vitals,
        plan: QueuePlan,
        outage: Outage,
        reconcile_confirm: float,
        thread_duties: Sequence[Duty] = (),
        home: Pipeline | None = None,
    ) -> None:
        name = vitals.name
        self.shard = shard
        self.fetcher = Fetcher(shard, name, plan, crew.slots, crew.launcher, outage)
        self.pipeline = Pipeline(
            Channel(shard, outage=outage, on_fault=lambda: self.reaper.interrupted()),
            _DUTY_PATIENCE,
        )
        self.scheduler = Scheduler(self.pipeline, next(iter(plan.weights)))
        self.reconciler = Reconciler(self.pipeline, self.fetcher, reconcile_confirm)
        self.reaper: Reaper = Reaper(self.pipeline, name)
        self.canceller = Canceller(self.pipeline, self._attempts)
        self.revival = Revival(self.pipeline, name, self._attempts)
        self.janitor = Janitor(self.pipeline)
        self.subscription = Subscription(shard, name, self._hear, self._catch_up, news=True)
        self.lifeline = Lifeline(
            shard, name, outage, lambda pipeline: [self._heartbeat(pipeline), *thread_duties]
        )
        self._pause_mirror = PauseMirror(home, self.pipeline) if home else None
        self._crew = crew
        self._vitals = vitals
        self._loop = asyncio.get_running_loop()

    async def run(self, started: asyncio.Event) -> None:
        duties = self.scheduler, self.reconciler, self.reaper, self.canceller, self.revival
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.subscription.run)
            # Nothing is claimed until the worker can be seen to be alive.
            await started.wait()
            if self._pause_mirror:
                tasks.start_soon(self._pause_mirror.run)
                await self._pause_mirror.has_copied.wait()
            await self.subscription.connected.wait()
            tasks.start_soon(self.fetcher.run)
            for duty in (*duties, self.janitor, Coroner(self.pipeline)):
                tasks.start_soon(duty.run)

    async def ready(self) -> None:
        """Raises the cause if the station cannot begin its work."""
        with anyio.move_on_after(_DUTY_PATIENCE):
            await self.subscription.connected.wait()
            return await self._heartbeat(self.pipeline).sweep()
        fault = self.subscription.last_fault or "it did not answer in time"
        raise StoreUnavailableError(f"cannot register on {self.shard.server}: {fault}")

    def lend_slots_if_stalled(self) -> None:
        """Jobs that have ended, and wait for this shard to return, must not idle the others."""
        if self.fetcher.stalled:
            for attempt in self._attempts():
                if attempt.started_at and not attempt.executing:
                    attempt.release_slot()

    async def silence_doorbells(self) -> None:
        """Where Redis will not end a blocked call early, it ends by itself in a few seconds."""
        if self.fetcher.watched:
            with contextlib.suppress(*FAULTS, WurkError):
                async with await self.shard.connect() as link:
                    while self.fetcher.watched:
                        for queue in list(self.fetcher.watched):
                            await queue.doorbell.interrupt(link)
                        await asyncio.sleep(0.002)

    async def flush(self) -> None:
        """Waits for the last settles, however many there are, for as long as Redis answers."""
        fetcher = self.fetcher
        with anyio.move_on_after(_FLUSH_PATIENCE) as patience:
            while fetcher.busy or fetcher.watched:
                answered = fetcher.exchanges
                await asyncio.sleep(0.005)
                if fetcher.exchanges > answered:
                    patience.deadline = anyio.current_time() + _FLUSH_PATIENCE

    async def leave(self, code_still_runs: Callable[[], bool], cut_short: bool) -> None:
        await self.pipeline.close(flush=False)
        unsure_until = max(queue.doorbell.may_deliver_until for queue in self.fetcher.queues)
        await self.lifeline.leave(code_still_runs, unsure_until, cut_short)

    def _heartbeat(self, pipeline: Pipeline) -> Heartbeat:
        return Heartbeat(pipeline, self._vitals, self._attempts, self._on_reaped)

    def _on_reaped(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.revival.notify)

    def _attempts(self) -> list[Attempt]:
        """Safe to call from the heartbeat's thread."""
        return [each for each in list(self._crew.active) if each.lane.queue.fetcher is self.fetcher]

    def _hear(self, message: bytes) -> None:
        kind, _, detail = message.partition(b" ")
        if kind == b"cancel":
            self.canceller.wake(_CANCELS_GATHER)
        elif kind == b"due":
            with contextlib.suppress(ValueError):
                self.scheduler.wake(max(SHORTEST_SLEEP, float(detail)))

    def _catch_up(self) -> None:
        self.scheduler.wake()
        self.canceller.wake()
