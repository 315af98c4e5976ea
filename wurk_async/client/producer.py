"""The one path of every enqueue: draft, middleware, seal, then Redis or a `deferred` block."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from wurk_async.client.handle import JobHandle
from wurk_async.client.template import Template
from wurk_async.model import hooks
from wurk_async.model.job import Job, running_job
from wurk_async.model.payload import Fields, own
from wurk_async.store.script import Op
from wurk_async.store.shard import HOME

if TYPE_CHECKING:
    from wurk_async.client.client import Client

Store: TypeAlias = Callable[[Template, Fields, Op], Awaitable[JobHandle[Any]]]


class Parcel(NamedTuple):
    """An op that is ready to send, and the handle to bring up to date when it has been."""

    op: Op
    shard: int = HOME
    handle: JobHandle[Any] | None = None

    def compacted(self) -> "Parcel":
        """For keeping: each of orjson's results holds on to a 4 KB buffer, and a copy does not."""
        blobs = [bytes(memoryview(blob)) for blob in self.op.blobs]
        return self._replace(op=Op(self.op.name, self.op.params, blobs))


class Scope:
    """What `app.batch()` and `app.deferred()` blocks mean for the enqueues inside them.

    A task started in a block inherits its scope and may outlive it, so a scope can be over.
    """

    def __init__(
        self, outer: "Scope | None", batch: str | None = None, *, deferring: bool = False
    ) -> None:
        self.outer = outer
        self.over = False
        self._batch = batch
        self._parcels: list[Parcel] | None = [] if deferring else None

    @property
    def batch(self) -> str | None:
        return (not self.over and self._batch) or (self.outer.batch if self.outer else None)

    @property
    def parcels(self) -> list[Parcel] | None:
        if not self.over and self._parcels is not None:
            return self._parcels
        return self.outer.parcels if self.outer else None


class Producer:
    def __init__(self, client: "Client") -> None:
        self._client = client
        self.registry = client.registry
        self._sessions = client.sessions
        self.scope: ContextVar[Scope | None] = ContextVar("wurk_async.scope", default=None)
        # While set, takes each parcel in place of Redis.
        self.intercept: Callable[[Parcel], None] | None = None

    def enqueue(
        self,
        template: Template,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        awaited: bool = False,
        tick: Fields | None = None,
    ) -> Awaitable[JobHandle[Any]]:
        scope = self.scope.get()
        fields = template.draft(scope.batch if scope else None, awaited)
        self.registry.wake_integrations()
        if self.registry.enqueue_middleware:
            return self.through_middleware(template, fields, args, kwargs, self._store, tick)
        return self._store(template, fields, template.seal(fields, args, kwargs, tick))

    async def through_middleware(
        self,
        template: Template,
        fields: Fields,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        store: Store,
        tick: Fields | None = None,
    ) -> JobHandle[Any]:
        handle: JobHandle[Any] | None = None

        async def innermost(job: Job) -> JobHandle[Any]:
            nonlocal handle
            op = template.seal(job.fields, job.args, job.kwargs, tick)
            handle = await store(template, job.fields, op)
            return handle

        job = Job(fields, list(args), dict(kwargs), template.settings, self._client)
        returned = await hooks.chain(self.registry.enqueue_middleware, innermost)(job)
        return handle or returned

    def shard_for(self, template: Template, fields: Fields, op: Op) -> int:
        shards = self._sessions.shard_count
        if shards == 1 or template.needs_home or "tick" in op.params or "batch" in own(fields):
            return HOME
        return int(fields["jid"][:4], 16) % shards

    def handle_for(self, template: Template, fields: Fields, op: Op) -> JobHandle[Any]:
        keep = template.settings.keep_result
        job_id = template.settings.job_id or fields["jid"]
        shard = self.shard_for(template, fields, op)
        handle: JobHandle[Any] = JobHandle(self._client, job_id, shard, keep is not None)
        if keep and running_job.get() and "awaited" not in fields["wurk"]:
            handle.queued_payload = op.blobs[0]
        return handle

    async def send(self, parcels: Sequence[Parcel]) -> None:
        """In order on each shard, and in as few round trips as they fit."""
        if self._hold_back(parcels):
            return None
        numbers = {parcel.shard for parcel in parcels}
        sends = [self._send_to(n, [p for p in parcels if p.shard == n]) for n in numbers]
        if len(sends) == 1:
            return await sends[0]
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if outcome:
                raise outcome
        return None

    async def _send_to(self, number: int, parcels: Sequence[Parcel]) -> None:
        session = self._sessions.current()
        shard = await session.announced(number) if number else session.home
        replies = await shard.writes.submit_all(parcel.op for parcel in parcels)
        for parcel, reply in zip(parcels, replies, strict=True):
            if parcel.handle:
                _confirm(parcel.handle, reply)

    async def _store(self, template: Template, fields: Fields, op: Op) -> JobHandle[Any]:
        handle = self.handle_for(template, fields, op)
        number = handle.shard or HOME
        if (self.intercept or self.scope.get()) and self._hold_back([Parcel(op, number, handle)]):
            return handle
        session = self._sessions.current()
        shard = await session.announced(number) if number else session.home
        sending = shard.writes.call(op)
        # A crowd of waiting callers that held on to these would keep waking the cycle collector.
        del fields, op
        if reply := await sending:
            _confirm(handle, reply)
        return handle

    def _hold_back(self, parcels: Sequence[Parcel]) -> bool:
        scope = self.scope.get()
        if scope and (deferred := scope.parcels) is not None:
            deferred.extend(map(Parcel.compacted, parcels))
        elif self.intercept:
            for parcel in parcels:
                self.intercept(parcel)
        else:
            return False
        for parcel in parcels:
            if parcel.handle:
                parcel.handle.deferred = bool(scope and scope.parcels is not None)
        return True


def _confirm(handle: JobHandle[Any], stored_id: bytes | None) -> None:
    handle.deferred = False
    if stored_id and (job_id := stored_id.decode()) != handle.id:
        handle.id, handle.kept = job_id, True
