"""Counts the failures of a set by task and error, without reading all of it every time.

Nothing is counted as a job fails, since Sidekiq and the janitor change these sets too and would
not keep such a count. Instead the set is divided into stretches of a few thousand entries, and
each one's count is saved with its size and a stamp. A look checks all of those, which reads
three entries a stretch, and counts again only where they differ. What is saved vouches for
itself, so callers need no lock: whoever saves last is as right as any other.
"""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import orjson

from wurk_async.model import payload, stored
from wurk_async.store import walks
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.script import Op
from wurk_async.store.walks import BOTTOM, Cut, Entry, SortedSet

STRETCH = 3000
AUDIT_EVERY = 30.0
PART_BYTES = 256 * 1024
_STRETCH_BYTES = 8_000_000
_READINGS = 3

# A task and an error.
_Group: TypeAlias = tuple[str, str]
# Groups' numbers, and a list for each other field of their `Count`s. A row apiece would be
# thousands of objects to make at every look.
_Columns: TypeAlias = Sequence[Sequence[Any]]


class Count(NamedTuple):
    task: str
    error: str
    jobs: int
    first: float
    last: float
    # Empty if it is the lowest entry with the score `last`, which then finds it.
    last_ref: str


class _Stretch(NamedTuple):
    """From `floor` up to the floor of the one before it."""

    floor: Cut
    size: int = 0
    stamp: str = ""
    counted_at: float = 0.0
    # None until it has been counted.
    columns: _Columns | None = None


class Tally:
    """Of one set on one shard."""

    def __init__(self, shard: Pipeline, name: str) -> None:
        self._shard = shard
        self._name = name
        self._stretches = [_Stretch(BOTTOM)]
        self._numbers: dict[_Group, int] = {}
        self._audited_at = 0.0
        self._counted = self._bytes_counted = 0
        self._changed = False

    @property
    def total(self) -> int:
        return sum(each.size for each in self._stretches)

    @property
    def covered(self) -> int:
        return sum(each.size for each in self._stretches if each.columns is not None)

    @property
    def has_advanced(self) -> bool:
        """Whether this look has counted more than the top, which each new failure makes stale."""
        return self._counted >= 2 * STRETCH or self._bytes_counted > 2 * _STRETCH_BYTES

    @property
    def counts(self) -> list[Count]:
        """One for each task and error."""
        jobs: dict[int, int] = {}
        highest, lowest = {}, {}
        for stretch in self._stretches:
            for row in zip(*stretch.columns or (), strict=True):
                number = row[0]
                if number in jobs:
                    jobs[number] += row[1]
                else:
                    jobs[number], highest[number] = row[1], row
                lowest[number] = row
        return [
            Count(*group, jobs[number], lowest[number][2], *highest[number][3:])
            for group, number in self._numbers.items()
            if number in jobs
        ]

    async def load(self) -> None:
        """A stamp misses an entry swapped for another.

        So the stalest stretch is redone, unless someone has lately done that.
        """
        if saved := await _fetch(self._shard, self._name):
            self._decode(saved)
        cuts = [None, *(each.floor for each in self._stretches)]
        stamps = await walks.stamps(self._shard, self._name, cuts)
        stretches = [
            each if (each.size, each.stamp) == found else _Stretch(each.floor, found[0])
            for each, found in zip(self._stretches, stamps, strict=True)
        ]
        due = abs(time.time() - self._audited_at) >= AUDIT_EVERY
        if due and all(each.columns is not None for each in stretches):
            stalest = min(range(len(stretches)), key=lambda index: stretches[index].counted_at)
            stretches[stalest] = stretches[stalest]._replace(columns=None)
            self._audited_at = time.time()
        self._stretches = _joined(stretches)

    async def steps(self) -> AsyncIterator[None]:
        """Counts one stretch at each step, highest first, until none is left."""
        source, index = SortedSet(self._name, [self._shard]), 0
        while index < len(self._stretches):
            if self._stretches[index].columns is None:
                floor, counter = self._stretches[index].floor, _Counter()
                async for entries in source.walk(floor, self._ceiling(index), descending=True):
                    if counter.full:
                        await self._enter(index, counter, walks.between(counter.last, entries[0]))
                        yield
                        index, counter = index + 1, _Counter()
                    counter.add(entries)
                await self._enter(index, counter, floor)
                yield
            index += 1

    async def save(self) -> None:
        if self._changed and self.total > STRETCH:
            await _store(self._shard, self._name, self._encode())
        elif self._changed:
            await self._shard.submit(Op("tally.forget", {"set": self._name}))

    def _ceiling(self, index: int) -> Cut | None:
        return self._stretches[index - 1].floor if index else None

    async def _enter(self, index: int, counter: "_Counter", floor: Cut) -> None:
        """Puts what was counted, down to `floor`, in place of the top of a stretch or all of it."""
        [(size, stamp)] = await walks.stamps(self._shard, self._name, [self._ceiling(index), floor])
        rows = [(self._number(group), *rest) for group, rest in counter.groups.items()]
        # If it changed while it was read, the count serves this look and no later one.
        stamp = stamp if size == counter.size else ""
        part = _Stretch(floor, counter.size, stamp, time.time(), list(zip(*rows, strict=True)))
        whole = self._stretches[index]
        rest = [_Stretch(whole.floor, max(whole.size - part.size, 1))]
        self._stretches[index : index + 1] = [part, *(rest if floor != whole.floor else ())]
        self._counted += counter.size
        self._bytes_counted += counter.bytes
        self._changed = True

    def _number(self, group: _Group) -> int:
        if group not in self._numbers:
            # They are kept in rising order.
            self._numbers[group] = next(reversed(self._numbers.values()), -1) + 1
        return self._numbers[group]

    def _encode(self) -> bytes:
        used = set[int]().union(*(each.columns[0] for each in self._stretches if each.columns))
        groups = [(*group, number) for group, number in self._numbers.items() if number in used]
        stretches = [(str(each.floor), *each[1:]) for each in self._stretches]
        return orjson.dumps((self._audited_at, groups, stretches))

    def _decode(self, saved: bytes) -> None:
        self._audited_at, groups, stretches = orjson.loads(saved)
        self._numbers = {(task, error): number for task, error, number in groups}
        self._stretches = [_Stretch(Cut.parse(floor), *rest) for floor, *rest in stretches]


class _Counter:
    """Takes the entries of one stretch, highest first."""

    last: Entry

    def __init__(self) -> None:
        self.size = 0
        # The rest of each one's `Count`.
        self.groups: dict[_Group, list[Any]] = {}
        self.bytes = 0

    @property
    def full(self) -> bool:
        return self.size >= STRETCH or self.bytes > _STRETCH_BYTES

    def add(self, entries: list[Entry]) -> None:
        places: dict[_Group, list[int]] = defaultdict(list)
        raws = [entry.raw for entry in entries]
        for place, fields in enumerate(map(stored.read, raws)):
            places[stored.task_of(fields), stored.error_of(fields)].append(place)
        for group, its in places.items():
            if group not in self.groups:
                self.groups[group] = [0, 0.0, *_whereabouts(*entries[its[0] : its[0] + 2])]
            count = self.groups[group]
            count[0] += len(its)
            count[1] = _finite(entries[its[-1]].score)
        self.size += len(entries)
        self.bytes += sum(map(len, raws))
        self.last = entries[-1]


def _whereabouts(entry: Entry, below: Entry | None = None) -> tuple[float, str]:
    """A ref is most of a count's size, so it is left out where the score will do."""
    score = _finite(entry.score)
    return score, "" if below and below.score < entry.score == score else entry.ref


def _finite(score: float) -> float:
    """JSON has no infinity."""
    return max(-1e300, min(score, 1e300))


async def _fetch(shard: Pipeline, name: str) -> bytes | None:
    """Starts again if someone saves between two parts."""
    parts: list[bytes] = []
    reading, restarts = None, 0
    while restarts < _READINGS:
        edition, count, text = await shard.submit(
            Op("tally.read", {"set": name, "part": len(parts)})
        )
        if parts and edition != reading:
            parts, restarts = [], restarts + 1
        elif text is None:
            break
        else:
            parts, reading = [*parts, text], edition
            if len(parts) == int(count):
                return b"".join(parts)
    return None


async def _store(shard: Pipeline, name: str, text: bytes) -> None:
    starts = range(0, len(text), PART_BYTES)
    draft = {"set": name, "edition": payload.new_id(), "parts": len(starts)}
    for part, start in enumerate(starts):
        await shard.submit(
            Op("tally.write", draft | {"part": part}, [text[start : start + PART_BYTES]])
        )
    await shard.submit(Op("tally.publish", draft))


def _joined(stretches: list[_Stretch]) -> list[_Stretch]:
    """What is to be counted takes in its small neighbours, so that stretches do not crumble."""
    joined = stretches[:1]
    for stretch in stretches[1:]:
        pair = joined[-1], stretch
        stale = [each.columns is None for each in pair]
        if any(stale) and all(each.columns is None or each.size < STRETCH / 2 for each in pair):
            joined[-1] = _Stretch(stretch.floor, sum(each.size for each in pair))
        else:
            joined.append(stretch)
    return joined
