"""Workers' presence, and taking over from dead ones: `worker.lua` and `reaper.lua`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import orjson

from wurk_async.model import payload
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.script import Op


class Sighting(NamedTuple):
    worker: str
    signs_of_life: str
    subscribed: bool
    # Whether its last heartbeat is less than a minute old.
    beating: bool


def beat(worker: str, vitals: Mapping[str, Any], work: Iterable[tuple[bytes, bytes]]) -> Op:
    """Replies 1 if the worker has been reaped, until it sends `forget_reaping`."""
    return Op("worker.beat", {"worker": worker, **vitals}, [part for job in work for part in job])


def forget_reaping(worker: str) -> Op:
    return Op("worker.forget_reaping", {"worker": worker})


def leave(worker: str) -> Op:
    """Replies 0, and stays registered, if one of its lists still holds a job."""
    return Op("worker.leave", {"worker": worker})


def anything_due(worker: str, queues: Iterable[str]) -> Op:
    return Op("burst.anything_due", {"worker": worker, "queues": list(queues)})


async def list_lengths(pipeline: Pipeline, worker: str) -> dict[str, int]:
    """Of the worker's lists that are not empty."""
    reply = await pipeline.submit(Op("worker.lengths", {"worker": worker}))
    return {name.decode(): length for name, length in reply}


async def read_lists(pipeline: Pipeline, names: Iterable[str]) -> dict[str, list[bytes]]:
    """Each at one moment, with its latest claim first."""
    lists, read = list(names), list[list[bytes]]()
    while unread := lists[len(read) :]:
        read += await pipeline.submit(Op("worker.read", {"lists": unread}))
    return dict(zip(lists, read, strict=True))


async def look(pipeline: Pipeline) -> tuple[list[Sighting], dict[str, list[str]]]:
    """The registered workers, and the lists of each open case: a dead worker's, renamed."""
    workers, cases = await pipeline.submit(Op("reaper.look", {}))
    return (
        [
            Sighting(w.decode(), signs.decode(), bool(sub), bool(up))
            for w, signs, sub, up in workers
        ],
        {c.decode(): orjson.loads(lists) for c, lists in zip(cases[::2], cases[1::2], strict=True)},
    )


def condemn(sighting: Sighting) -> Op:
    """Opens a case, and replies 1, unless the worker has moved since it was seen."""
    details = {"worker": sighting.worker, "signs": sighting.signs_of_life, "case": payload.new_id()}
    return Op("reaper.condemn", details)


def worker_of(case: str) -> str:
    return case.rpartition("|")[0]


def close(case: str) -> Op:
    return Op("reaper.close", {"case": case})
