"""Ops that an operator asks for: `manual.lua`."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from wurk_async.model import notice, payload
from wurk_async.model.options import Settings
from wurk_async.model.payload import Fields
from wurk_async.store import records
from wurk_async.store.channel import Channel
from wurk_async.store.pipeline import PATIENCE
from wurk_async.store.script import Op
from wurk_async.store.shard import Shard

# The replies. TAKEN: an unfinished job has its id or its unique key, so it stays dead.
GONE, DONE, TAKEN = 0, 1, 2

# Each keeps a script to a millisecond or two.
_EFFORT, _TRACKED_COSTS = 64, 5
_CLEAR_EFFORT = 500


def delete(set_name: str, raw: bytes, fields: Fields) -> Op:
    return Op("manual.delete", {"set": set_name, "job": records.describe(fields)}, (raw,))


def revive(raw: bytes, fields: Fields, settings: Settings) -> Op:
    """`fields` are the job as it is to be queued."""
    job = records.describe(fields, settings.keep_result)
    details = {"job": job, "queue": fields["queue"], "revived": True}
    details |= records.lateness(fields, settings)
    return Op("manual.revive", details, (raw, payload.dump(fields)))


def run_now(set_name: str, raw: bytes, fields: Fields) -> Op:
    details = {
        "set": set_name,
        "job": records.describe(fields),
        "queue": fields["queue"],
        "now": fields["enqueued_at"],
        "first_attempt": "first_due_at" not in payload.own(fields),
    }
    return Op("manual.run_now", details, (raw, payload.dump(fields)))


def clear(queue: str, at_most: int) -> Op:
    """Replies with how many entries it took, and how many of those it deleted."""
    mark = f'"class":"{notice.CLASS}"'
    details = {"queue": queue, "count": at_most, "effort": _CLEAR_EFFORT, "notice": mark}
    return Op("manual.clear", details)


def requests(moves: Iterable[tuple[int, Op]]) -> Iterator[tuple[int, list[Op]]]:
    """Gathers each shard's ops into as many as one script should apply, keeping their order."""
    gathered: dict[int, list[Op]] = {}
    efforts: dict[int, int] = {}
    for shard, op in moves:
        gathered.setdefault(shard, []).append(op)
        cost = _TRACKED_COSTS if "tracked" in op.params["job"] else 1
        efforts[shard] = efforts.get(shard, 0) + cost
        if efforts[shard] >= _EFFORT:
            del efforts[shard]
            yield shard, gathered.pop(shard)
    yield from gathered.items()


class Hand:
    """A connection of its own, whose requests are applied once, and even when Redis is full."""

    def __init__(self, shard: Shard) -> None:
        self._channel = Channel(shard, sender=payload.new_id())

    async def apply(self, ops: Sequence[Op]) -> list[Any]:
        """One reply for each op; for an op that failed, a `StoreError`."""
        return await self._channel.apply(ops, asyncio.get_running_loop().time() + PATIENCE)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()
