"""`enqueue_many`: any number of calls, in order, a chunk at a time.

A collection is already in memory, so all of it is checked before any is sent. A stream is sent
as it comes, one chunk on the wire while the next is encoded, so its memory stays constant.
"""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from wurk_async.client.handle import JobHandle
from wurk_async.client.producer import Parcel, Producer
from wurk_async.client.template import Template
from wurk_async.model.payload import Fields
from wurk_async.store import enqueues
from wurk_async.store.script import MAX_BLOBS, Op

Call: TypeAlias = Sequence[Any] | Mapping[str, Any]
Calls: TypeAlias = Iterable[Call] | AsyncIterable[Call]

_NO_KEYWORDS: Mapping[str, Any] = {}
_CHUNK_BYTES = 1024 * 1024


class _Chunk:
    """Plain jobs for one queue become a single op."""

    def __init__(self) -> None:
        self.count = 0
        self.full = False
        self._bytes = 0
        self._parcels: list[Parcel] = []
        self._pushes: dict[int, list[bytes]] = {}
        self._queue = ""

    def add(self, op: Op, shard: int) -> None:
        raw = op.blobs[0]
        if op.name == enqueues.PUSH:
            self._queue = op.params["queue"]
            self._pushes.setdefault(shard, []).append(raw)
        else:
            self._parcels.append(Parcel(op, shard))
        self.count += 1
        self._bytes += len(raw)
        self.full = self.count >= MAX_BLOBS or self._bytes >= _CHUNK_BYTES

    def parcels(self, *, to_keep: bool) -> list[Parcel]:
        parcels = self._parcels + [
            Parcel(enqueues.push(self._queue, raws), shard) for shard, raws in self._pushes.items()
        ]
        return [parcel.compacted() for parcel in parcels] if to_keep else parcels


class BulkEnqueue:
    def __init__(self, producer: Producer, template: Template) -> None:
        self._producer = producer
        self._template = template
        scope = producer.scope.get()
        self._batch = scope.batch if scope else None
        producer.registry.wake_integrations()
        self._has_middleware = bool(producer.registry.enqueue_middleware)
        self._chunk = _Chunk()
        self._checked: list[tuple[list[Parcel], int]] = []
        self._in_flight: asyncio.Task[None] | None = None
        self._read = 0
        self._stored = 0

    async def run(self, calls: Calls) -> int:
        if isinstance(calls, str | bytes | Mapping):
            raise TypeError(
                f"enqueue_many takes an iterable of calls, not a {type(calls).__name__}"
            )
        try:
            try:
                await self._read_all(calls)
                await self._send_checked()
            finally:
                await self._land()
        except Exception as error:
            error.add_note(f"enqueue_many read {self._read} calls, and stored {self._stored}")
            raise
        return self._stored

    async def _read_all(self, calls: Calls) -> None:
        stream = not isinstance(calls, Collection)
        if isinstance(calls, AsyncIterable):
            async for call in calls:
                if unfinished := self._add(call, stream):
                    await unfinished
        else:
            for call in calls:
                if unfinished := self._add(call, stream):
                    await unfinished
        await self._close_chunk(stream)

    def _add(self, call: Call, stream: bool) -> Awaitable[object] | None:
        """Not a coroutine, since for most calls there is nothing to wait for."""
        self._read += 1
        args: Sequence[Any]
        if isinstance(call, (tuple, list)):
            args, kwargs = call, _NO_KEYWORDS
        elif isinstance(call, Mapping):
            args, kwargs = (), call
        else:
            raise TypeError(
                "each call is a tuple of arguments or a dict of keywords, "
                f"not a {type(call).__name__}; for one argument write (value,)"
            )
        template = self._template
        fields = template.draft(self._batch)
        if self._has_middleware:
            return self._add_through_middleware(fields, args, kwargs, stream)
        self._collect(fields, template.seal(fields, args, kwargs))
        return self._close_chunk(stream) if self._chunk.full else None

    async def _add_through_middleware(
        self, fields: Fields, args: Sequence[Any], kwargs: Mapping[str, Any], stream: bool
    ) -> None:
        async def collect(template: Template, fields: Fields, op: Op) -> JobHandle[Any]:
            self._collect(fields, op)
            return self._producer.handle_for(template, fields, op)

        await self._producer.through_middleware(self._template, fields, args, kwargs, collect)
        if self._chunk.full:
            await self._close_chunk(stream)

    def _collect(self, fields: Fields, op: Op) -> None:
        self._chunk.add(op, self._producer.shard_for(self._template, fields, op))

    async def _close_chunk(self, stream: bool) -> None:
        chunk, self._chunk = self._chunk, _Chunk()
        if chunk.count:
            self._checked.append((chunk.parcels(to_keep=not stream), chunk.count))
        if stream:
            await self._send_checked()
        # Lets the chunk leave, and the rest of the program run.
        await asyncio.sleep(0)
        await asyncio.sleep(0)

    async def _send_checked(self) -> None:
        checked, self._checked = self._checked, []
        for parcels, count in checked:
            await self._land()
            self._in_flight = asyncio.create_task(self._send(parcels, count))

    async def _send(self, parcels: list[Parcel], count: int) -> None:
        await self._producer.send(parcels)
        self._stored += count

    async def _land(self) -> None:
        in_flight, self._in_flight = self._in_flight, None
        if in_flight:
            await in_flight
