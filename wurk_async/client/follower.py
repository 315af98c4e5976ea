"""Follows any number of jobs on one connection.

The follower subscribes to an inbox of its own, and only then names that inbox in a job's record,
in the step that reads the record. So a change is either in what it read or is pushed to it.
After a reconnect every job is read again.
"""

import asyncio
import contextvars
import math
from collections import deque
from collections.abc import AsyncGenerator

import orjson

from wurk_async.client.status import Snapshot
from wurk_async.model import payload
from wurk_async.model.errors import StoreUnavailableError, not_kept
from wurk_async.store import records
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.shard import Shard
from wurk_async.store.subscription import Subscription

# A slow reader skips the oldest of the changes that it has not read.
_BACKLOG = 1000


class _Mailbox:
    __slots__ = ("letters", "stale", "wakeup")

    def __init__(self) -> None:
        self.letters: deque[Snapshot] = deque(maxlen=_BACKLOG)
        self.stale = True
        self.wakeup: asyncio.Future[None] | None = None

    def wake(self) -> None:
        if self.wakeup and not self.wakeup.done():
            self.wakeup.set_result(None)

    def invalidate(self) -> None:
        self.stale = True
        self.wake()

    async def wait(self, until: float) -> None:
        loop = asyncio.get_running_loop()
        self.wakeup = loop.create_future()
        timer = loop.call_at(until, self.invalidate) if until < math.inf else None
        try:
            await self.wakeup
        finally:
            if timer:
                timer.cancel()


class Follower:
    def __init__(self, shard: Shard, control: Pipeline) -> None:
        self._control = control
        self._inbox = payload.new_id()
        self._subscription = Subscription(shard, self._inbox, self._deliver, self._invalidate_all)
        self._listener: asyncio.Task[None] | None = None
        self._mailboxes: dict[str, set[_Mailbox]] = {}

    async def read(self, job_id: str, inbox: str | None = None) -> Snapshot | None:
        reply = await self._control.submit(records.read(job_id, inbox))
        return Snapshot(orjson.loads(reply)) if reply else None

    async def follow(self, job_id: str) -> AsyncGenerator[Snapshot]:
        """The job as it is now, then after each change, until it has finished."""
        mailbox = _Mailbox()
        self._mailboxes.setdefault(job_id, set()).add(mailbox)
        self._listen()
        clock = asyncio.get_running_loop().time
        last: Snapshot | None = None
        look_at = math.inf
        try:
            while not (last and last.finished):
                if mailbox.letters:
                    snapshot = mailbox.letters.popleft()
                    if snapshot.partial:
                        mailbox.stale = True
                        continue
                    if last and not snapshot.is_newer_than(last):
                        continue
                elif mailbox.stale:
                    mailbox.stale = False
                    snapshot = await self._enrol(job_id)
                else:
                    await mailbox.wait(look_at)
                    continue
                look_at = clock() + snapshot.look_in
                changed = last is None or snapshot.is_newer_than(last)
                last = snapshot
                if changed:
                    yield snapshot
        finally:
            self._mailboxes[job_id].discard(mailbox)
            if not self._mailboxes[job_id]:
                del self._mailboxes[job_id]

    async def close(self) -> None:
        if listener := self._listener:
            self._listener = None
            listener.cancel()
            await asyncio.wait([listener])
            self._invalidate_all()

    def _listen(self) -> None:
        if self._listener is None or self._listener.done():
            self._listener = asyncio.Task(self._subscription.run(), context=contextvars.Context())

    async def _enrol(self, job_id: str) -> Snapshot:
        """A read before the subscription is up is harmless: connecting has it read again."""
        self._listen()
        while True:
            try:
                snapshot = await self.read(job_id, self._inbox)
            except StoreUnavailableError:
                continue
            if snapshot is None:
                raise not_kept(job_id)
            return snapshot

    def _deliver(self, message: bytes) -> None:
        snapshot = Snapshot(orjson.loads(message))
        for mailbox in self._mailboxes.get(snapshot.id, ()):
            mailbox.letters.append(snapshot)
            mailbox.wake()

    def _invalidate_all(self) -> None:
        for mailboxes in self._mailboxes.values():
            for mailbox in mailboxes:
                mailbox.invalidate()
