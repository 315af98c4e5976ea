"""Walking a sorted set on any number of shards, in order and a page at a time: `walk.lua`.

Entries are ordered by score and then by bytes, as Redis orders them. A walk remembers its place
as a cut in that order, so one cut serves every shard, and an entry that stays in the set is met
exactly once whatever else is added or removed meanwhile.
"""

import asyncio
import base64
import itertools
import math
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, Self

from wurk_async.model import stored
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.script import Op

SCHEDULE, RETRY, DEAD = "schedule", "retry", "dead"
PAGE = 500
_EDGE_OF_A_REF = 96
_STAMPS_AT_ONCE = 40


class Cut(NamedTuple):
    """Entries that compare lower are below it; the rest are above."""

    score: float
    edge: bytes = b""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`."""
        score, edge = text.split("~")
        if math.isnan(float(score)):
            raise ValueError(text)
        return cls(float(score), base64.urlsafe_b64decode(edge + "=="))

    def __str__(self) -> str:
        """Safe in a URL."""
        edge = base64.urlsafe_b64encode(self.edge).decode().rstrip("=")
        return f"{self.score!r}~{edge}".replace("+", "")


# In place of an upper cut, `None` is above everything.
BOTTOM = Cut(-math.inf)


class Entry(NamedTuple):
    score: float
    raw: bytes
    shard: int

    @property
    def ref(self) -> str:
        """Text by which `find` goes straight to this entry."""
        return f"{Cut(self.score, self.raw[:_EDGE_OF_A_REF])}~{stored.digest(self.raw)}"

    @property
    def below(self) -> Cut:
        return Cut(self.score, self.raw)

    @property
    def above(self) -> Cut:
        return Cut(self.score, self.raw + b"\0")


def between(one: Entry, other: Entry) -> Cut:
    """The shortest cut that parts two different entries."""
    low, high = sorted((one, other))
    if low.score != high.score:
        return Cut(high.score)
    pairs = enumerate(zip(low.raw, high.raw, strict=False))
    shared = next((index for index, (a, b) in pairs if a != b), len(low.raw))
    return Cut(high.score, high.raw[: shared + 1])


class SortedSet(NamedTuple):
    name: str
    shards: Sequence[Pipeline]
    first_shard: int = 0

    async def size(self, below: Cut | None = None) -> int:
        op = Op("walk.size", {"set": self.name}, _blobs([below]))
        return sum(await asyncio.gather(*(shard.submit(op) for shard in self.shards)))

    async def walk(
        self,
        low: Cut = BOTTOM,
        high: Cut | None = None,
        *,
        descending: bool = False,
        first_page: int | None = None,
    ) -> AsyncIterator[list[Entry]]:
        """No page is empty. Redis reads the next one while the caller works on this.

        A caller that asks for a short `first_page` may want no more, so that one is read alone.
        """
        ahead = first_page is None
        asked = self._ask(low, high, descending, min(first_page or PAGE, PAGE))
        try:
            while True:
                entries, end = self._merged(await asked, descending)
                if end is None:
                    break
                low, high = (low, end.below) if descending else (end.above, high)
                if not ahead:
                    yield entries
                asked = self._ask(low, high, descending, PAGE)
                if ahead:
                    await asyncio.sleep(0)  # Lets the request leave.
                    yield entries
                ahead = True
        finally:
            asked.cancel()
        if entries:
            yield entries

    def _ask(
        self, low: Cut, high: Cut | None, descending: bool, count: int
    ) -> "asyncio.Future[list[Any]]":
        details = {"set": self.name, "descending": descending, "count": count}
        op = Op("walk.page", details, _blobs([low, high]))
        asked = asyncio.gather(*(shard.submit(op) for shard in self.shards))
        # A page that was read ahead may never be awaited, and asyncio would log its error.
        asked.add_done_callback(lambda done: done.cancelled() or done.exception())
        return asked

    def _merged(self, replies: list[Any], descending: bool) -> tuple[list[Entry], Entry | None]:
        """The shards' pages as one, and its last entry if there is more to come."""
        entries: list[Entry] = []
        ends = []
        for number, (waiting, runs) in enumerate(replies, self.first_shard):
            flat = list(itertools.chain.from_iterable(runs))
            rows = zip(map(float, flat[1::2]), flat[::2], itertools.repeat(number))
            # A third of the time that calling `Entry` takes.
            entries += map(tuple.__new__, itertools.repeat(Entry), rows)
            if waiting > len(flat) // 2:
                ends.append(entries[-1])
        end = (max if descending else min)(ends, default=None)
        if len(replies) > 1:
            entries.sort(reverse=descending)
            if end:
                # Past the nearest end of a shard's page, that shard's entries are still unknown.
                beyond = end.below.__gt__ if descending else end.above.__le__
                entries = list(itertools.filterfalse(beyond, entries))
        return entries, end

    async def top(self) -> Entry | None:
        async for entries in self.walk(descending=True, first_page=1):
            return entries[0]
        return None

    async def find(self, ref: str) -> Entry | None:
        """Raises `ValueError` for text that is not a ref."""
        place, _, digest = ref.rpartition("~")
        cut = Cut.parse(place)
        async for entries in self.walk(cut, first_page=1):
            for entry in entries:
                if entry.score != cut.score or not entry.raw.startswith(cut.edge):
                    return None
                if stored.digest(entry.raw) == digest:
                    return entry
        return None


async def stamps(shard: Pipeline, name: str, cuts: Sequence[Cut | None]) -> list[tuple[int, str]]:
    """The size and a stamp of each stretch between two of `cuts`, which come highest first."""
    found: list[tuple[int, str]] = []
    while len(some := cuts[len(found) : len(found) + _STAMPS_AT_ONCE + 1]) > 1:
        op = Op("walk.stamps", {"set": name}, _blobs(some))
        found += [(size, stamp.decode()) for size, stamp in await shard.submit(op)]
    return found


def _blobs(cuts: Sequence[Cut | None]) -> list[bytes]:
    pairs = ((repr(cut.score).encode(), cut.edge) if cut else (b"top", b"") for cut in cuts)
    return [part for pair in pairs for part in pair]
