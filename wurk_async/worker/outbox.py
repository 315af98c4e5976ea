"""What waits to go out in a fetcher's next round trip: settles and acknowledgements."""

import asyncio
import functools
import logging
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

from wurk_async.model.errors import StoreError
from wurk_async.store.script import Op
from wurk_async.worker.lane import Lane

logger = logging.getLogger("wurk_async")

Step: TypeAlias = tuple[Op, Callable[[Any], None]]

# Each holds Redis for two or three milliseconds. Less would slow a worker whose Redis is far away.
_MAX_OPS = 128
_MAX_ACKS = 256
_LIST_COSTS = 2
_RESEND_AFTER = 1.0


class Outbox:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._ops: deque[tuple[Op, asyncio.Future[Any]]] = deque()
        self._acking: dict[Lane, None] = {}
        self._complaint = ""
        self.closed = False

    def __bool__(self) -> bool:
        return bool(self._ops or self._acking)

    def ack(self, lane: Lane, raw: bytes) -> None:
        if not lane.succeeded:
            self._acking[lane] = None
            self._wake()
        lane.succeeded.append(raw)

    def submit(self, op: Op) -> "asyncio.Future[Any]":
        """Stays pending through an outage, and is sent when Redis returns."""
        reply = asyncio.get_running_loop().create_future()
        self._enter(op, reply)
        return reply

    def take(self) -> list[Step]:
        """As much as keeps one script short."""
        steps: list[Step] = []
        while self._ops and len(steps) < _MAX_OPS:
            op, reply = self._ops.popleft()
            steps.append((op, functools.partial(self._answered, op, reply)))
        room = _MAX_ACKS
        while self._acking and room > 0:
            lane = next(iter(self._acking))
            op, done, whole = lane.next_ack()
            if not lane.succeeded:
                del self._acking[lane]
            room -= len(op.blobs) + _LIST_COSTS
            steps.append((op, functools.partial(self._acked, lane, done, whole)))
        return steps

    def close(self) -> None:
        self.closed = True
        while self._ops:
            self._ops.popleft()[1].cancel()

    def complain(self, problem: object) -> None:
        if str(problem) != self._complaint:
            self._complaint = str(problem)
            logger.error("%s; no job is dropped, and the worker keeps trying", problem)

    def _enter(self, op: Op, reply: "asyncio.Future[Any]") -> None:
        if self.closed:
            reply.cancel()
        else:
            self._ops.append((op, reply))
            self._wake()

    def _answered(self, op: Op, reply: "asyncio.Future[Any]", answer: Any) -> None:
        if isinstance(answer, StoreError):
            self.complain(answer)
            reply.get_loop().call_later(_RESEND_AFTER, self._enter, op, reply)
        elif not reply.done():
            reply.set_result(answer)

    def _acked(self, lane: Lane, done: list[bytes], whole: bool, answer: Any) -> None:
        if whole and answer != 1:
            lane.exact = False
            for raw in done:
                self.ack(lane, raw)
            return
        if isinstance(answer, StoreError):
            self.complain(answer)
        lane.release(done, whole=whole)
