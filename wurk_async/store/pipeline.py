"""Lets many callers share a channel: what gathers during one round trip goes in the next.

There is no timer, so a lone op leaves at once. A shared round trip has a task of its own, and
a caller that is cancelled only stops listening: the others are not disturbed, and no reply is
left for the wrong reader.
"""

import asyncio
import contextvars
from collections import deque
from collections.abc import Awaitable, Iterable
from typing import Any

from wurk_async.store.channel import Channel
from wurk_async.store.enqueues import PUSH
from wurk_async.store.script import MAX_BLOBS, Op

# A second short of the ten that callers are promised.
PATIENCE = 9.0
# What keeps a request's script short: it is full at 4 MB, at 1,000 blobs or at 128 ops.
_ROOM = 4_000_000
_BLOB_WEIGHT = _ROOM // MAX_BLOBS
_OP_WEIGHT = _ROOM // 128


class _Request:
    __slots__ = ("blobs", "listeners", "listening", "merges", "opened_at", "ops", "room")

    def __init__(self, opened_at: float) -> None:
        self.opened_at = opened_at
        self.room = _ROOM
        self.ops: list[Op] = []
        self.listeners: list[list[asyncio.Future[Any]]] = []
        # Pushes to one queue share their params object, and become one op.
        self.merges: object = None

    def begin(self, op: Op) -> None:
        self.blobs: list[bytes] = []
        self.listening: list[asyncio.Future[Any]] = []
        self.ops.append(Op(op.name, op.params, self.blobs))
        self.listeners.append(self.listening)
        self.merges = op.params if op.name == PUSH else None
        self.room -= _OP_WEIGHT


class Pipeline:
    def __init__(self, channel: Channel, patience: float = PATIENCE) -> None:
        self._channel = channel
        self._patience = patience
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[_Request] = deque()
        self._sender: asyncio.Future[None] | None = None
        self._last_was_alone = False

    def call(self, op: Op) -> Awaitable[Any]:
        """`submit`, to be awaited at once. After a lone caller, the next makes its own trip."""
        if self._last_was_alone and self._sender is None:
            return self._go_alone(op)
        return self.submit(op)

    def submit(self, op: Op) -> "asyncio.Future[Any]":
        """Ops are applied in the order of these calls."""
        if not self._waiting or (request := self._waiting[-1]).room <= 0:
            request = self._open_request()
        if request.merges is not op.params:
            request.begin(op)
        for blob in op.blobs:
            request.blobs.append(blob)
            request.room -= len(blob) + _BLOB_WEIGHT
        future = self._loop.create_future()
        request.listening.append(future)
        return future

    async def submit_all(self, ops: Iterable[Op]) -> list[Any]:
        """Waits for every op, then raises the first error if there was one."""
        futures = [self.submit(op) for op in ops]
        replies = await asyncio.gather(*futures, return_exceptions=True)
        for reply in replies:
            if isinstance(reply, BaseException):
                raise reply
        return replies

    async def close(self, *, flush: bool = True) -> None:
        while sender := self._sender:
            if not flush:
                sender.cancel()
            await asyncio.wait([sender])
            if self._sender is sender:
                # A task that is cancelled before its first step runs none of its code.
                self._abandon(())
        await self._channel.close()

    def _open_request(self) -> _Request:
        request = _Request(self._loop.time())
        self._waiting.append(request)
        if self._sender is None:
            self._start_sender()
        return request

    def _start_sender(self) -> None:
        self._sender = asyncio.Task(self._send(), loop=self._loop, context=contextvars.Context())

    async def _go_alone(self, op: Op) -> Any:
        """Saves two turns of the loop. Nobody shares this trip, so a cancellation may end it."""
        trip = self._sender = asyncio.Future(loop=self._loop)
        try:
            [reply] = await self._channel.apply((op,), self._loop.time() + self._patience)
        finally:
            trip.cancel()
            self._sender = None
            if self._waiting:
                self._start_sender()
        if isinstance(reply, Exception):
            raise reply
        return reply

    async def _send(self) -> None:
        last_answer = 0.0
        try:
            while self._waiting:
                request = self._waiting.popleft()
                give_up_at = max(request.opened_at, last_answer) + self._patience
                try:
                    replies = await self._channel.apply(request.ops, give_up_at)
                    last_answer = self._loop.time()
                except Exception as error:
                    replies = [error] * len(request.ops)
                self._last_was_alone = len(request.blobs) <= 1 and len(request.ops) == 1
                _answer(request, replies)
        except asyncio.CancelledError:
            self._abandon([request])
            raise
        self._sender = None

    def _abandon(self, in_flight: Iterable[_Request]) -> None:
        for request in (*in_flight, *self._waiting):
            for listeners in request.listeners:
                for future in listeners:
                    future.cancel()
        self._waiting.clear()
        self._sender = None


def _answer(request: _Request, replies: list[Any]) -> None:
    for listeners, reply in zip(request.listeners, replies, strict=True):
        failed = isinstance(reply, Exception)
        for future in listeners:
            if future.done():
                continue
            if failed:
                future.set_exception(reply)
            else:
                future.set_result(reply)
