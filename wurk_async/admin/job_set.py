"""The scheduled, the retrying or the dead jobs: page, search, group, retry and delete."""

import contextlib
import math
import time
from collections.abc import AsyncIterator, Callable
from typing import Unpack

from wurk_async.admin import failures
from wurk_async.admin.filters import Criteria, Filter
from wurk_async.admin.moves import Move, Mover, OnProgress, Requeue
from wurk_async.admin.set_views import BulkResult, Failures, Page
from wurk_async.admin.shards import shards_of
from wurk_async.admin.views import JobInfo
from wurk_async.client.client import Client
from wurk_async.model import checks
from wurk_async.model.checks import Duration
from wurk_async.model.errors import ConfigurationError
from wurk_async.store import manual, walks
from wurk_async.store.walks import BOTTOM, Cut, Entry, SortedSet

# How long a page goes on reading before it answers with what it has.
PATIENCE = 0.06
# What a page reads however slow the link is, so that a small set is always searched whole.
_LEAST_ENTRIES, _LEAST_BYTES = 500, 1_000_000


class JobSet:
    """Dead jobs come latest first; the others, soonest first."""

    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name
        self._descending = name == walks.DEAD

    async def count(self, **criteria: Unpack[Criteria]) -> int:
        """With criteria other than `before`, this reads the whole set."""
        wanted, source = Filter(**criteria), await self._source()
        if wanted == Filter(before=wanted.before):
            return await source.size(wanted.ceiling)
        return sum([1 async for _ in self._matches(source, wanted)])

    async def page(
        self, cursor: str | None = None, limit: int = 50, **criteria: Unpack[Criteria]
    ) -> Page:
        """Pass a page's `cursor`, with the same criteria, for the next."""
        stop_at = time.monotonic() + PATIENCE
        checks.count(limit, "limit", least=1)
        wanted, source = Filter(**criteria), await self._source()
        low, high = BOTTOM, wanted.ceiling
        if cursor and self._descending:
            high = min(_parse(cursor), high or _parse(cursor))
        elif cursor:
            low = _parse(cursor)
        total, scanned, last = await source.size(), 0, None
        jobs: list[JobInfo] = []
        size = 0
        async for entries in source.walk(
            low, high, descending=self._descending, first_page=limit + 1
        ):
            candidates = set(map(id, wanted.candidates(entries)))
            for entry in entries:
                may_stop = scanned >= _LEAST_ENTRIES or size >= _LEAST_BYTES
                enough = len(jobs) >= limit or (may_stop and time.monotonic() > stop_at)
                # No cut parts identical entries of two shards.
                if enough and last and last.below != entry.below:
                    return Page(jobs, str(walks.between(last, entry)), total, scanned)
                if id(entry) in candidates and wanted.match(entry.raw):
                    jobs.append(_info(entry))
                scanned, size, last = scanned + 1, size + len(entry.raw), entry
        return Page(jobs, None, total, scanned)

    async def search(self, **criteria: Unpack[Criteria]) -> AsyncIterator[JobInfo]:
        """Every job that matches, as it is found."""
        async for entry in self._matches(await self._source(), Filter(**criteria)):
            yield _info(entry)

    async def get(self, job: JobInfo | str) -> JobInfo | None:
        """`job` is a `JobInfo` or its `ref`, which is found at once, or an id, which is sought."""
        entry = await self._find(job)
        return _info(entry) if entry else None

    async def get_by_ref(self, ref: str) -> JobInfo | None:
        """Never searches: text that is not a ref is refused."""
        checks.name(ref, "a job's ref")
        source = await self._source()
        try:
            entry = await source.find(ref)
        except ValueError:
            raise ConfigurationError(f"{ref[:80]!r} is not a job's ref") from None
        return _info(entry) if entry else None

    async def failures(
        self,
        limit: int = 50,
        *,
        within: Duration | None = 0.1,
        progress: Callable[[int, int], object] | None = None,
    ) -> Failures:
        """Counts for `within`, and the next call goes on from there; with `None`, to the end."""
        seconds = math.inf if within is None else checks.seconds(within, "within", zero=True)
        stop_at = time.monotonic() + seconds
        checks.count(limit, "limit", least=1)
        return await failures.summarise(await self._source(), limit, stop_at, progress)

    async def retry(self, job: JobInfo | str) -> BulkResult:
        """Puts one job in its queue now. A dead job gets one more attempt."""
        return await self._move_one(job, Requeue(self._client.registry))

    async def delete(self, job: JobInfo | str) -> BulkResult:
        """A job that was still to run counts as cancelled."""
        return await self._move_one(job, manual.delete)

    async def retry_all(
        self, *, progress: OnProgress | None = None, **criteria: Unpack[Criteria]
    ) -> BulkResult:
        """Each job that matches, once, oldest first."""
        return await self._move_all(Filter(**criteria), Requeue(self._client.registry), progress)

    async def delete_all(
        self, *, progress: OnProgress | None = None, **criteria: Unpack[Criteria]
    ) -> BulkResult:
        return await self._move_all(Filter(**criteria), manual.delete, progress)

    async def _source(self) -> SortedSet:
        return SortedSet(self._name, await shards_of(self._client))

    async def _matches(self, source: SortedSet, wanted: Filter) -> AsyncIterator[Entry]:
        async for entries in source.walk(high=wanted.ceiling, descending=self._descending):
            for entry in wanted.candidates(entries):
                if wanted.match(entry.raw):
                    yield entry

    async def _find(self, job: JobInfo | str) -> Entry | None:
        source = await self._source()
        key = (job.ref or job.id) if isinstance(job, JobInfo) else checks.name(job, "a job's id")
        with contextlib.suppress(ValueError):
            return await source.find(key)
        return await anext(self._matches(source, Filter(id=key)), None)

    async def _move_one(self, job: JobInfo | str, move: Move) -> BulkResult:
        entry = await self._find(job)
        async with Mover(self._client, 0, None) as mover:
            await mover.move(self._name, [entry] if entry else [], Filter(), move)
            return mover.result

    async def _move_all(
        self, wanted: Filter, move: Move, progress: OnProgress | None
    ) -> BulkResult:
        if wanted.text == "":
            raise ConfigurationError("the search text is empty; leave it out to mean every job")
        source = await self._source()
        async with Mover(self._client, await source.size(), progress) as mover:
            # It stops at what is the last entry now, however many arrive meanwhile.
            if top := await source.top():
                pages = source.walk(high=min(top.above, wanted.ceiling or top.above))
                await mover.sweep(self._name, pages, wanted, move)
            return mover.result


def _info(entry: Entry) -> JobInfo:
    return JobInfo.of(entry.raw, entry.score, entry.ref)


def _parse(cursor: str) -> Cut:
    try:
        return Cut.parse(cursor)
    except ValueError:
        raise ConfigurationError(f"{cursor[:80]!r} is not a page's cursor") from None
