"""Reading totals, queues, workers, gates and batches, and pausing: `overview.lua`."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, NamedTuple

from wurk_async.store.pipeline import Pipeline
from wurk_async.store.script import Op

# A limit by key may have as many gates as jobs.
GATES_COUNTED = 5000
_NAMES_AT_ONCE = 100
_PAGES_OF_PERMITS = 5


class Totals(NamedTuple):
    processed: int
    failed: int
    scheduled: int
    retrying: int
    dead: int


class Depth(NamedTuple):
    jobs: int
    latency: float


class Process(NamedTuple):
    """One worker, as one shard knows it."""

    name: str
    info: bytes
    busy: int
    quiet: bool
    rss_kb: int
    silence: float
    vanished: bool
    work: list[bytes]


class Gate(NamedTuple):
    name: str
    n: int
    per: float
    used: int
    held: int


class Held(NamedTuple):
    """How many jobs each gate holds back, and whether there are gates that were not counted."""

    jobs: dict[bytes, int]
    partial: bool


async def totals(shards: Sequence[Pipeline]) -> Totals:
    replies = await asyncio.gather(*(each.submit(Op("overview.totals", {})) for each in shards))
    return Totals(*map(sum, zip(*replies, strict=True)))


async def queues(shards: Sequence[Pipeline]) -> dict[str, Depth]:
    found: dict[str, Depth] = {}
    for shard in shards:
        for name, each in (await depths(shard, await _names(shard, "queues"))).items():
            jobs, latency = found.get(name, (0, 0.0))
            found[name] = Depth(jobs + each.jobs, max(latency, each.latency))
    return found


async def depths(shard: Pipeline, names: Iterable[bytes]) -> dict[str, Depth]:
    rows = await _about(shard, Op("overview.queues", {}), names)
    return {name: Depth(jobs, milliseconds / 1000) for name, (jobs, milliseconds) in rows}


async def paused(shard: Pipeline) -> set[str]:
    return set(map(_text, await _names(shard, "paused")))


def pause(queue: str, *, paused: bool) -> Op:
    return Op("overview.pause", {"queue": queue, "paused": paused})


def peek(queue: str, count: int) -> Op:
    """Replies with payloads, the next to run first; fewer if they are large."""
    return Op("overview.peek", {"queue": queue, "count": count})


async def processes(shard: Pipeline, *, with_jobs: bool) -> list[Process]:
    op = Op("overview.workers", {"with_jobs": with_jobs})
    rows = await _about(shard, op, await _names(shard, "processes"))
    return [
        Process(name, info, int(busy or 0), quiet == b"true", int(rss or 0), ms / 1000, gone, work)
        for name, ((info, _, busy, quiet, rss), ms, gone, work) in rows
        if info
    ]


async def gates(home: Pipeline, count: int) -> list[Gate]:
    """Up to `count`: those that hold most jobs back, and then those of some running jobs."""
    counts = (await held(home)).jobs
    fullest = heapq.nlargest(count, counts, key=counts.__getitem__)
    rows = [row for _, row in await _about(home, Op("overview.gates", {}), fullest) if row]
    permits = scan(home, "overview.passed_gates")
    for _ in range(_PAGES_OF_PERMITS):
        rows += (await anext(permits, [[]]))[0]
    found = {name: Gate(_text(name), n, float(per), *jobs) for name, n, per, *jobs in rows}
    return list(found.values())[:count]


async def held(shard: Pipeline) -> Held:
    jobs: dict[bytes, int] = {}
    async for (flat,) in scan(shard, "overview.held"):
        if len(jobs) >= GATES_COUNTED:
            return Held(jobs, partial=True)
        jobs |= zip(flat[::2], flat[1::2], strict=True)
    return Held(jobs, partial=False)


async def held_sets(home: Pipeline) -> AsyncIterator[tuple[str, int]]:
    """The name and size of each sorted set in which a limit holds jobs back."""
    async for (flat,) in scan(home, "overview.held"):
        for gate, size in zip(flat[::2], flat[1::2], strict=True):
            yield f"wurk:gate:held:{_text(gate)}", size


async def batch_ids(home: Pipeline, offset: int, count: int) -> list[str]:
    """Those that will be kept longest come first, so running ones lead."""
    op = Op("overview.batches", {"offset": offset, "count": count})
    return list(map(_text, await home.submit(op)))


async def scan(shard: Pipeline, op: str, **details: str) -> AsyncIterator[list[Any]]:
    """What each reply holds after its cursor, for an op that wraps one of the SCAN commands."""
    cursor = None
    while cursor != b"0":
        cursor, *rest = await shard.submit(Op(op, details | {"cursor": (cursor or b"0").decode()}))
        yield rest


async def _names(shard: Pipeline, set_name: str) -> set[bytes]:
    return {name async for (page,) in scan(shard, "overview.names", set=set_name) for name in page}


async def _about(shard: Pipeline, op: Op, names: Iterable[bytes]) -> list[tuple[str, Any]]:
    ordered, rows = sorted(names), list[Any]()
    while some := ordered[len(rows) : len(rows) + _NAMES_AT_ONCE]:
        rows += await shard.submit(Op(op.name, op.params, some))
    return list(zip(map(_text, ordered), rows, strict=True))


def _text(name: bytes) -> str:
    return name.decode(errors="backslashreplace")
