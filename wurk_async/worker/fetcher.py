"""The fetcher: one exchange with Redis at a time, for all of a worker's slots.

Each exchange settles what has finished since the last and claims a job for each free slot. No
timer shapes a batch: it is whatever gathered during the previous round trip.

A queue is in one of three states. Ready: it may have jobs, and claims include it. Watched: it
was empty, and its doorbell blocks on it. Resting: it is paused or faulty, and is soon ready again.
"""

import asyncio
import contextlib
import functools
from collections import Counter
from collections.abc import Collection
from typing import Any

import anyio
from anyio.abc import TaskGroup

from wurk_async.model.errors import StoreError, StoreUnavailableError
from wurk_async.store import claims
from wurk_async.store.channel import Channel
from wurk_async.store.doorbell import Arrival
from wurk_async.store.outage import Outage
from wurk_async.store.shard import Shard
from wurk_async.worker.lane import Lane
from wurk_async.worker.launcher import Launcher
from wurk_async.worker.outbox import Outbox, Step
from wurk_async.worker.queue_plan import QueuePlan
from wurk_async.worker.served_queue import ServedQueue, share_out
from wurk_async.worker.slots import Slots

_MAX_CLAIM = 256
_TURNS_BEFORE_EXCHANGE = 4
_REST = 0.25
_REST_FOR_CHILDREN = 0.01


class Fetcher:
    def __init__(
        self,
        shard: Shard,
        worker: str,
        plan: QueuePlan,
        slots: Slots,
        launcher: Launcher,
        outage: Outage,
    ) -> None:
        self.shard = shard
        self.worker = worker
        self.slots = slots
        self.outbox = Outbox(self.wake)
        self.queues: list[ServedQueue] = []
        self.watched: set[ServedQueue] = set()
        self._strict = plan.strict
        self._launcher = launcher
        self._channel = Channel(shard, sender=worker, outage=outage, on_fault=self._after_fault)
        self._loop = asyncio.get_running_loop()
        self._ready: set[ServedQueue] = set()
        self._arrivals: list[tuple[Lane, Arrival]] = []
        self._progress = 0.0
        self._reserved = 0
        self._claiming = True
        self._wakeup: asyncio.Future[None] | None = None
        self._answered: asyncio.Event | None = None
        self._in_flight = False
        self.exchanges = 0
        # The exchange that is in flight has met a fault.
        self.stalled = False
        self._watchers: TaskGroup
        for name, weight in plan.weights.items():
            self.serve(name, weight)

    def serve(self, name: str, weight: float) -> None:
        self.queues.append(ServedQueue(self, name, weight, rank=len(self.queues)))
        self._make_ready(self.queues[-1])

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as self._watchers:
                while True:
                    await self._exchange_or_sleep()
        finally:
            self.outbox.close()
            with anyio.CancelScope(shield=True):
                await self._channel.close()
                for queue in self.queues:
                    await queue.doorbell.close()

    def wake(self) -> None:
        if self._wakeup:
            wakeup, self._wakeup = self._wakeup, None
            if not wakeup.done():
                wakeup.set_result(None)

    def stop_claiming(self) -> None:
        self._claiming = False

    @property
    def busy(self) -> bool:
        return self._in_flight or bool(self.outbox or self._arrivals)

    def held(self) -> dict[str, Counter[bytes]]:
        """Running jobs and pending settles, by private list."""
        return {lane.name: Counter(lane.held) for lane in self._lanes() if lane.held}

    def held_counts(self) -> dict[str, int]:
        return {lane.name: len(lane.held) for lane in self._lanes()}

    async def caught_up(self) -> None:
        """Returns once the exchange that is in flight, if any, has been answered."""
        if self._in_flight:
            self._answered = self._answered or asyncio.Event()
            await self._answered.wait()

    async def _exchange_or_sleep(self) -> None:
        steps = self.outbox.take()
        # Finished jobs have given up their slots, so claiming ahead of them would have no end.
        hungry = self._claiming and self._ready and not self.outbox
        self._reserved = self.slots.take_in_turn(self.wake, _MAX_CLAIM) if hungry else 0
        if self._reserved:
            steps.append(self._claim())
        elif hungry and not steps:
            self.slots.when_free(self.wake)
        else:
            # An exchange may hang, and then no other shard must be waiting behind this one.
            self.slots.never_mind(self.wake)
        if not steps:
            self._wakeup = self._loop.create_future()
            await self._wakeup
            return

        self._in_flight = True
        replies = await self._channel.apply([op for op, _ in steps])
        self._in_flight = self.stalled = False
        self.exchanges += 1
        for (_, handle), reply in zip(steps, replies, strict=True):
            handle(reply)
        if self._arrivals:
            self._admit_arrivals()
        if self._answered:
            self._answered.set()
            self._answered = None
        # Short jobs finish within these turns, and then all are settled in one exchange.
        for _ in range(_TURNS_BEFORE_EXCHANGE):
            if not self._launcher.starting():
                break
            await asyncio.sleep(0)

    def _claim(self) -> Step:
        sources, lanes = [], []
        for queue, share in share_out(self._ready, self._reserved, strict=self._strict):
            lane = queue.emptiest_lane()
            lanes.append(lane)
            sources.append(claims.source(queue.name, lane.name, share, queue.parents.too_many()))
        self._progress = lanes[0].queue.progress
        return claims.take(self.worker, sources), functools.partial(self._claimed, lanes)

    def _claimed(self, lanes: list[Lane], reply: Any) -> None:
        if isinstance(reply, StoreError):
            reply = [(str(reply).encode(), [], [])] * len(lanes)
        for lane, (state, payloads, cancelled) in zip(lanes, reply, strict=True):
            queue = lane.queue
            if state == claims.EMPTY:
                self._watch(queue)
            elif state == claims.WITHHELD:
                self._rest(queue, _REST_FOR_CHILDREN if queue.parents.too_many() else _REST)
            elif state != claims.MORE:
                self.outbox.complain(f"cannot claim from queue {queue.name!r}: {state.decode()}")
                self._rest(queue, _REST)
            if payloads:
                lane.held += payloads
                self._start(lane, payloads, cancelled)
        self._return_reserved()

    def _start(self, lane: Lane, payloads: list[bytes], cancelled: Collection[bytes] = ()) -> None:
        count = min(len(payloads), self._reserved) if self._claiming else 0
        self._reserved -= count
        if count < len(payloads):
            count += self.slots.take(len(payloads) - count) if self._claiming else 0
            self._give_back(lane, payloads[count:])
        lane.queue.progress += count / lane.queue.weight
        self._launcher.launch(lane, payloads[:count], cancelled)

    def _give_back(self, lane: Lane, payloads: list[bytes]) -> None:
        if payloads:
            given = self.outbox.submit(claims.give_back(lane.name, payloads))
            given.add_done_callback(lambda _: lane.release(payloads))

    def _watch(self, queue: ServedQueue) -> None:
        self._ready.discard(queue)
        if self._claiming:
            self.watched.add(queue)
            self._watchers.start_soon(self._wait_at, queue)

    async def _wait_at(self, queue: ServedQueue) -> None:
        rest = _REST
        with contextlib.suppress(StoreUnavailableError):
            # Without a free slot, a job would only be taken away from workers that have one.
            while self._claiming:
                lane = queue.emptiest_lane()
                if arrival := await queue.doorbell.wait(lane.name):
                    lane.held.insert(0, arrival.payload)
                    self._arrivals.append((lane, arrival))
                if arrival or self.slots.free + self._reserved <= 0:
                    break
            rest = 0
        self.watched.discard(queue)
        if self._arrivals and not self._reserved:
            self._admit_arrivals()
        if rest:
            self._rest(queue, rest)
        elif not any(lane.queue is queue for lane, _ in self._arrivals):
            self._make_ready(queue)

    def _admit_arrivals(self) -> None:
        """A job that rang while other queues have work goes back, to compete with them fairly."""
        arrivals, self._arrivals = self._arrivals, []
        contested = bool(self._ready) and self.slots.free < len(arrivals) + len(self._ready)
        for lane, arrival in sorted(arrivals, key=lambda each: each[0].queue.rank):
            if contested or arrival.doubtful or lane.queue.parents.too_many():
                self._give_back(lane, [arrival.payload])
            else:
                self._start(lane, [arrival.payload])
            self._make_ready(lane.queue)

    def _rest(self, queue: ServedQueue, seconds: float) -> None:
        self._ready.discard(queue)
        self._loop.call_later(seconds, self._make_ready, queue)

    def _make_ready(self, queue: ServedQueue) -> None:
        # A queue earns no credit while it is empty.
        queue.progress = max(queue.progress, self._progress)
        self._ready.add(queue)
        self.wake()

    def _after_fault(self) -> None:
        self.stalled = True
        # The answer may be long in coming, and other shards can use the slots meanwhile.
        self._return_reserved()
        for lane in self._lanes():
            lane.exact = False

    def _return_reserved(self) -> None:
        reserved, self._reserved = self._reserved, 0
        if reserved:
            self.slots.give(reserved)

    def _lanes(self) -> list[Lane]:
        return [lane for queue in self.queues for lane in queue.lanes]
