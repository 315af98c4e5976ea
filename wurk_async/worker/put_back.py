"""Returns payloads that nothing is running to the front of their queues.

The reaper, the reconciler and a worker that leaves all come through here, so a loss is counted
in one way. Nothing here needs to know the task: the job's next holder decides what it means.
"""

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wurk_async.model import blame, payload
from wurk_async.model.errors import MalformedJobError
from wurk_async.model.payload import Fields
from wurk_async.store import claims, records, settles
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.script import Op

_AT_ONCE = 40


class _Stray(NamedTuple):
    private_list: str
    raw: bytes
    fields: Fields | None


async def put_back(
    pipeline: Pipeline,
    lists: Mapping[str, Sequence[bytes]],
    *,
    blamed: bool,
    started: bool,
    lost_with: str | None = None,
) -> int:
    """Returns how many it moved. `lost_with` names a dead worker, and makes it a failed attempt."""
    strays = [_Stray(name, raw, _parse(raw)) for name, raws in lists.items() for raw in raws]
    # Suspects move last and together, so whoever takes over half way sees no false sole suspect.
    strays.sort(key=lambda stray: bool(stray.fields and blame.is_suspect(stray.fields)))
    jobs = [stray.fields for stray in strays if stray.fields]
    if blamed:
        blame.charge(jobs)
    for fields in jobs:
        if started:
            payload.make_due(fields, time.time())
        if lost_with:
            payload.amend_own(fields, lost=lost_with)

    moved = 0
    for end in reversed(range(len(strays), 0, -_AT_ONCE)):
        verdicts = await pipeline.submit_all(map(_move, strays[max(end - _AT_ONCE, 0) : end]))
        moved += verdicts.count(settles.SETTLED)
    return moved


def _parse(raw: bytes) -> Fields | None:
    """`None` for what cannot be rewritten, which goes back as it is."""
    with contextlib.suppress(MalformedJobError):
        fields = payload.load(raw)
        payload.dump([[fields]])
        return fields
    return None


def _move(stray: _Stray) -> Op:
    name, raw, fields = stray
    return settles.move(
        name,
        raw,
        records.describe(fields) if fields else settles.NO_JOB,
        state="queued",
        to="queue",
        queue=claims.queue_of(name),
        stored=payload.dump(fields) if fields else None,
    )
