"""The handle of one job: cancel it, read its status, wait for its result."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Generic, TypeVar

from wurk_async.model import checks, payload
from wurk_async.model.checks import Duration
from wurk_async.model.errors import WurkError, not_kept
from wurk_async.model.job import running_job
from wurk_async.store import cancels, enqueues

if TYPE_CHECKING:
    from wurk_async.client.client import Client
    from wurk_async.client.session import ShardSession
    from wurk_async.client.status import JobStatus, Snapshot

R = TypeVar("R", covariant=True)


class JobHandle(Generic[R]):
    __slots__ = ("_client", "deferred", "id", "kept", "queued_payload", "shard")

    def __init__(
        self, client: "Client", job_id: str, shard: int | None = None, kept: bool = True
    ) -> None:
        self._client = client
        self.id = job_id
        self.shard = shard
        # False only where it is certain, which saves asking.
        self.kept = kept
        self.deferred = False
        # Held while a running job might come to wait for this one.
        self.queued_payload: bytes | None = None

    async def cancel(self) -> bool:
        """Stops the job wherever it is. False if it is known to have finished already."""
        self._require_sent()
        if self._client.producer.intercept:
            # A test that only records must not cancel a real job of the same id.
            return True
        session = self._client.sessions.current()
        shards = await session.everywhere() if self.shard is None else [session.on(self.shard)]
        request = cancels.request(self.id)
        return all(await asyncio.gather(*(shard.control.submit(request) for shard in shards)))

    async def status(self) -> "JobStatus":
        snapshot = await (await self._locate()).follower.read(self.id)
        if snapshot is None:
            raise not_kept(self.id)
        return snapshot.status()

    async def watch(self) -> AsyncIterator["JobStatus"]:
        """The status now and after each change, ending with the final one."""
        shard = await self._locate()
        async with contextlib.aclosing(shard.follower.follow(self.id)) as snapshots:
            while True:
                async with self._yielding_slot(shard):
                    snapshot = await anext(snapshots, None)
                if snapshot is None:
                    return
                yield snapshot.status()

    async def result(self, timeout: Duration | None = None) -> R:
        """Raises `JobFailedError`, `JobCancelledError`, or `TimeoutError`; the job runs on."""
        if timeout is None:
            snapshot = await self._final()
        elif (seconds := checks.seconds(timeout, "timeout", zero=True)) > 0:
            async with asyncio.timeout(seconds):
                snapshot = await self._final()
        elif (await self.status()).finished:
            snapshot = await self._final()
        else:
            raise TimeoutError
        return snapshot.result(self._client.result_slot(snapshot.name))  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<JobHandle {self.id!r}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JobHandle) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    async def _final(self) -> "Snapshot":
        shard = await self._locate()
        async with self._yielding_slot(shard):
            async for snapshot in shard.follower.follow(self.id):
                last = snapshot
        return last

    @contextlib.asynccontextmanager
    async def _yielding_slot(self, shard: "ShardSession") -> AsyncIterator[None]:
        parent = running_job.get()
        if parent is None:
            yield
            return
        if raw := self.queued_payload:
            self.queued_payload = None
            fields = payload.load(raw)
            payload.amend_own(fields, awaited=True)
            await shard.control.submit(enqueues.hurry(fields["queue"], raw, payload.dump(fields)))
        async with parent.waiting():
            yield

    async def _locate(self) -> "ShardSession":
        if not self.kept:
            raise not_kept(self.id)
        self._require_sent()
        session = self._client.sessions.current()
        if self.shard is not None:
            return session.on(self.shard)
        return await session.keeper_of(self.id)

    def _require_sent(self) -> None:
        if self.deferred:
            raise WurkError(f"job {self.id!r} is not sent until its app.deferred() block ends")
