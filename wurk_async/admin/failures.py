"""A set's failures by task and error, from the tallies of its shards."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable

from wurk_async.admin.set_views import FailureGroup, Failures
from wurk_async.admin.views import JobInfo, moment
from wurk_async.store.tally import Count, Tally
from wurk_async.store.walks import Cut, SortedSet

_SAMPLES_AT_ONCE = 10


async def summarise(
    source: SortedSet, limit: int, stop_at: float, progress: Callable[[int, int], object] | None
) -> Failures:
    tallies = [Tally(shard, source.name) for shard in source.shards]
    await asyncio.gather(*(tally.load() for tally in tallies))

    def coverage() -> tuple[int, int]:
        return sum(each.covered for each in tallies), sum(each.total for each in tallies)

    for tally in tallies:
        began = time.monotonic()
        async for _ in tally.steps():
            if progress:
                progress(*coverage())
            # Time is left for one more step, and for about as long again to save and answer.
            now = time.monotonic()
            if tally.has_advanced and now + 2 * (now - began) > stop_at:
                break
            began = now
        await tally.save()

    counts = _merged(count for tally in tallies for count in tally.counts)
    groups: list[FailureGroup] = []
    while some := counts[len(groups) : min(len(groups) + _SAMPLES_AT_ONCE, limit)]:
        groups += await asyncio.gather(*(_with_sample(source, count) for count in some))
    covered, total = coverage()
    return Failures(groups, len(counts), covered, total, complete=covered == total)


def _merged(counts: Iterable[Count]) -> list[Count]:
    """Largest first."""
    groups: dict[tuple[str, str], list[Count]] = {}
    for count in counts:
        groups.setdefault((count.task, count.error), []).append(count)
    merged = [
        max(parts, key=lambda part: part.last)._replace(
            jobs=sum(part.jobs for part in parts), first=min(part.first for part in parts)
        )
        for parts in groups.values()
    ]
    return sorted(merged, key=lambda count: (-count.jobs, count.task, count.error))


async def _with_sample(source: SortedSet, count: Count) -> FailureGroup:
    sample = await _sample(source, count)
    return FailureGroup(
        count.task, count.error, count.jobs, moment(count.first), moment(count.last), sample
    )


async def _sample(source: SortedSet, count: Count) -> JobInfo | None:
    if count.last_ref:
        entries = [entry] if (entry := await source.find(count.last_ref)) else []
    else:
        just_above = Cut(math.nextafter(count.last, math.inf))
        entries = await anext(source.walk(Cut(count.last), just_above, first_page=4), [])
    jobs = (JobInfo.of(entry.raw, entry.score, entry.ref) for entry in entries)
    return next((job for job in jobs if (job.task, job.error_class) == count[:2]), None)
