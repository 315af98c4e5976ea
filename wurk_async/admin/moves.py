"""Retrying and deleting jobs of a sorted set: what each becomes, and the count of what was done."""

import asyncio
import contextlib
import functools
import inspect
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import TypeAlias

from wurk_async.admin.filters import Filter
from wurk_async.admin.set_views import BulkResult
from wurk_async.client.client import Client
from wurk_async.model import blame, checks, overrides, payload, stored
from wurk_async.model.errors import ConfigurationError, MalformedJobError, StoreError
from wurk_async.model.payload import Fields
from wurk_async.model.registry import Registry
from wurk_async.store import manual
from wurk_async.store.script import Op
from wurk_async.store.walks import DEAD, Entry

# Gives the op that moves one job of the named set, or None to pass it over.
Move: TypeAlias = Callable[[str, bytes, Fields], Op | None]
# May be async, and then the action waits for it.
OnProgress: TypeAlias = Callable[[BulkResult], object]

_REASONS = {
    manual.GONE: "it had already left the set",
    manual.TAKEN: "an unfinished job has its id or its unique key",
}


class Requeue:
    """A `Move` for one run. It takes a job once, even if that fails and is back before the end."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._spec_of = functools.cache(registry.spec_of)
        self._began = time.time()
        self._taken: set[int] = set()

    def __call__(self, set_name: str, raw: bytes, fields: Fields) -> Op | None:
        if fields["class"] == stored.MALFORMED:
            raise MalformedJobError("it is not a job")
        # Trailing white space tells a twin from the job whose id it shares.
        mark = hash((fields["jid"], raw[len(raw.rstrip()) :]))
        if mark in self._taken and (payload.due_at(fields) or 0) >= self._began:
            return None
        self._taken.add(mark)
        fields["queue"] = checks.queue_name(stored.queue_of(fields), "its queue")
        fields["enqueued_at"] = time.time()
        if set_name != DEAD:
            return manual.run_now(set_name, raw, fields)
        if fields.get("retry_count") is not None:
            fields["retry_count"] -= 1
        payload.amend_own(fields, first_due_at=None)
        blame.acquit(fields)
        spec = self._spec_of(fields["class"])
        settings, _ = overrides.apply(fields, spec, self._registry.settings)
        return manual.revive(raw, fields, settings)


class Mover(contextlib.AsyncExitStack):
    def __init__(self, client: Client, total: int, progress: OnProgress | None) -> None:
        super().__init__()
        self.total = total
        self._session = client.sessions.current()
        self._progress = progress
        self._hands: dict[int, manual.Hand] = {}
        self._scanned = self._done = 0
        self._reasons: Counter[str] = Counter()

    @property
    def result(self) -> BulkResult:
        total, reasons = max(self.total, self._scanned), self._reasons
        return BulkResult(total, self._scanned, self._done, reasons.total(), dict(reasons))

    async def sweep(
        self, set_name: str, pages: AsyncIterator[list[Entry]], wanted: Filter, move: Move
    ) -> None:
        async for entries in pages:
            await self.move(set_name, entries, wanted, move)

    async def move(
        self, set_name: str, entries: Sequence[Entry], wanted: Filter, move: Move
    ) -> None:
        """Redis applies each request while the next is made ready."""
        replies: list[object] = []
        applying: asyncio.Task[list[object]] | None = None
        try:
            for shard, ops in manual.requests(self._ops(set_name, entries, wanted, move)):
                hand = await self._hand(shard)
                if applying:
                    replies += await applying
                applying = asyncio.Task(hand.apply(ops))
                await asyncio.sleep(0)  # Lets the request leave.
            if applying:
                replies += await applying
        finally:
            if applying and applying.cancel():
                await asyncio.wait([applying])
        for reply in replies:
            if reply != manual.DONE:
                self._reasons[_REASONS[reply] if isinstance(reply, int) else str(reply)] += 1
        await self._advance(len(entries), replies.count(manual.DONE))

    def _ops(
        self, set_name: str, entries: Sequence[Entry], wanted: Filter, move: Move
    ) -> Iterator[tuple[int, Op]]:
        for entry in wanted.candidates(entries):
            try:
                fields = wanted.match(entry.raw)
                if fields and (op := move(set_name, entry.raw, fields)):
                    yield entry.shard, op
            except (MalformedJobError, ConfigurationError) as error:
                self._reasons[str(error)] += 1

    async def clear(self, shard: int, queue: str, depth: int) -> None:
        """Takes no more than `depth`, so it ends however fast the queue is filled."""
        hand = await self._hand(shard)
        while True:
            [reply] = await hand.apply([manual.clear(queue, depth)])
            if isinstance(reply, StoreError):
                raise reply
            taken, deleted = reply
            depth -= taken
            await self._advance(taken, deleted)
            if not (taken and depth):
                return

    async def _advance(self, scanned: int, done: int) -> None:
        self._scanned += scanned
        self._done += done
        if self._progress and inspect.iscoroutine(told := self._progress(self.result)):
            await told

    async def _hand(self, shard: int) -> manual.Hand:
        if shard not in self._hands:
            hand = manual.Hand(self._session.on(shard).shard)
            self._hands[shard] = await self.enter_async_context(hand)
        return self._hands[shard]
