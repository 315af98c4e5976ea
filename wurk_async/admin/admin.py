"""The whole system at a glance, on every shard, and the actions on queues.

What works on the jobs themselves is imported at its first use, since most commands only look.
"""

import asyncio
import functools
import itertools
import time
from collections import Counter
from typing import TYPE_CHECKING

from wurk_async.admin import workers
from wurk_async.admin.shards import shards_of
from wurk_async.admin.views import (
    CronEntry,
    HistoryPoint,
    JobInfo,
    LimitInfo,
    QueueInfo,
    Stats,
    WorkerInfo,
    moment,
)
from wurk_async.client.client import Client
from wurk_async.model import checks
from wurk_async.model.checks import Duration
from wurk_async.store import batches, history, overview, pauses, walks
from wurk_async.store.batches import BatchStatus
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.shard import HOME

if TYPE_CHECKING:
    from wurk_async.admin.job_set import JobSet
    from wurk_async.admin.moves import OnProgress
    from wurk_async.admin.set_views import BulkResult

_MOST_LISTED = 500


class Admin:
    def __init__(self, client: Client) -> None:
        self._client = client

    @functools.cached_property
    def scheduled(self) -> "JobSet":
        return self._job_set(walks.SCHEDULE)

    @functools.cached_property
    def retries(self) -> "JobSet":
        return self._job_set(walks.RETRY)

    @functools.cached_property
    def dead(self) -> "JobSet":
        return self._job_set(walks.DEAD)

    async def stats(self) -> Stats:
        shards = await shards_of(self._client)
        # One after another, since ops that are sent together make one script.
        totals = await overview.totals(shards)
        held = [await overview.held(shard) for shard in shards]
        queues = (await overview.queues(shards)).values()
        live = [w for w in await workers.read(shards, with_jobs=False) if w.state != "silent"]
        return Stats(
            **totals._asdict(),
            queued=sum(queue.jobs for queue in queues),
            held=sum(sum(each.jobs.values()) for each in held),
            more_held=any(each.partial for each in held),
            latency=max((queue.latency for queue in queues), default=0.0),
            workers=len(live),
            running=sum(worker.busy for worker in live),
            slots=sum(worker.concurrency for worker in live),
        )

    async def history(self, span: Duration = 3600) -> list[HistoryPoint]:
        """Oldest first, for up to a week. Workers take the samples, so none means a gap."""
        samples = await history.samples(self._home, checks.seconds(span, "span"))
        return [
            HistoryPoint(
                at=moment(at),
                seconds=at - since,
                # The counters fall when someone resets them.
                processed=max(sample.processed - earlier.processed, 0),
                failed=max(sample.failed - earlier.failed, 0),
                queued=sample.queued,
                latency=max(sample.latencies.values(), default=0.0),
                latencies=sample.latencies,
            )
            for (since, earlier), (at, sample) in itertools.pairwise(samples)
            if at > since
        ]

    async def queues(self) -> list[QueueInfo]:
        """By name: those that have had a job, are served, or are paused."""
        shards = await shards_of(self._client)
        depths, paused = await overview.queues(shards), await overview.paused(shards[HOME])
        everyone = await workers.read(shards, with_jobs=False)
        served = Counter(name for w in everyone if w.state == "running" for name in w.queues)
        return [
            QueueInfo(name, *depths.get(name, (0, 0.0)), name in paused, served[name])
            for name in sorted({*depths, *served, *paused})
        ]

    async def peek(self, queue: str, limit: int = 50) -> list[JobInfo]:
        """The jobs at the front of a queue."""
        op = overview.peek(checks.queue_name(queue), _listable(limit))
        fronts = await asyncio.gather(*(s.submit(op) for s in await shards_of(self._client)))
        turns = itertools.chain.from_iterable(itertools.zip_longest(*fronts))
        return [JobInfo.of(raw) for raw in turns if raw is not None][:limit]

    async def pause(self, queue: str) -> None:
        """Workers start no more of its jobs. Running ones finish, and new ones still queue."""
        await self._set_paused(queue, True)

    async def resume(self, queue: str) -> None:
        await self._set_paused(queue, False)

    async def clear(self, queue: str, *, progress: "OnProgress | None" = None) -> "BulkResult":
        """Deletes a queue's waiting jobs as cancelled, those that a limit holds back too."""
        from wurk_async.admin import clearing

        return await clearing.clear(self._client, checks.queue_name(queue), progress)

    async def workers(self, *, jobs: bool = True) -> list[WorkerInfo]:
        """By name, each with up to 200 of its longest-running jobs as of its last heartbeat."""
        return await workers.read(await shards_of(self._client), with_jobs=jobs)

    async def cron(self) -> list[CronEntry]:
        """By name: this app's periodic entries, and those that any worker had in the last week."""
        entries = {}
        for name, (age, each) in (await history.timetable(self._home)).items():
            next_at, active = moment(each.next_tick), age < 2.5 * history.DECLARE_EVERY
            entries[name] = CronEntry(name, each.task, each.queue, each.schedule, next_at, active)
        for name, own in self._client.registry.periodic.items():
            next_at = moment(own.ticks.after(time.time()))
            active = name in entries and entries[name].active
            entries[name] = CronEntry(name, own.task, own.queue, str(own.ticks), next_at, active)
        return [entries[name] for name in sorted(entries)]

    async def limits(self, limit: int = 200) -> list[LimitInfo]:
        """Limits that hold jobs back, most first, and concurrency limits that are in use."""
        gates = await overview.gates(self._home, _listable(limit))
        found = [LimitInfo(g.name, g.n, g.per or None, g.used, g.held) for g in gates]
        return sorted(found, key=lambda each: (-each.held, each.name))

    async def batches(self, limit: int = 100, offset: int = 0) -> list[BatchStatus]:
        """Running batches first."""
        ids = await overview.batch_ids(self._home, checks.count(offset, "offset"), _listable(limit))
        replies = await self._home.submit_all(map(batches.read, ids))
        return [status for status in map(batches.status, ids, replies) if status]

    @property
    def _home(self) -> Pipeline:
        return self._client.sessions.current().home.control

    def _job_set(self, name: str) -> "JobSet":
        from wurk_async.admin.job_set import JobSet

        return JobSet(self._client, name)

    async def _set_paused(self, queue: str, paused: bool) -> None:
        await self._home.submit(overview.pause(checks.queue_name(queue), paused=paused))
        home, *others = await shards_of(self._client)
        await pauses.copy(home, others)


def _listable(limit: int) -> int:
    return min(checks.count(limit, "limit", least=1), _MOST_LISTED)
