"""The pages that only read."""

import asyncio
from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.responses import Response

from wurk_async.model.errors import ConfigurationError
from wurk_async.web import charts
from wurk_async.web.visit import Visit

PAGE = 50
_SPANS = {300: "5 min", 3600: "Hour", 86_400: "Day", 604_800: "Week"}
_ON_OVERVIEW = 6
_MOST_LISTED = 200
# Of the time that a page has, what may go to counting failures; live updates count on.
_COUNTING = 0.05


async def overview(visit: Visit) -> Response:
    span = visit.whole_number("span", 300)
    if span not in _SPANS:
        raise ConfigurationError(f"span must be one of {', '.join(map(str, _SPANS))}")
    history, stats, queues, failures = await asyncio.gather(
        visit.admin.history(span),
        visit.admin.stats(),
        visit.admin.queues(),
        visit.admin.dead.failures(_ON_OVERVIEW, within=_time_to_count(visit)),
    )
    return visit.render(
        "overview",
        stats=stats,
        span=span,
        spans=_SPANS,
        charts=charts.of(history, span),
        queues=sorted(queues, key=lambda queue: -queue.depth)[:_ON_OVERVIEW],
        unserved=[queue.name for queue in queues if queue.depth and not queue.workers],
        failures=failures,
    )


async def queues(visit: Visit) -> Response:
    offset, every = visit.whole_number("offset"), await visit.admin.queues()
    return await visit.page("queues", **_window(every[offset:], offset, _MOST_LISTED))


async def queue(visit: Visit) -> Response:
    name = visit.query.get("name", "")
    front, every = await asyncio.gather(visit.admin.peek(name, PAGE), visit.admin.queues())
    found = next((each for each in every if each.name == name), None)
    if found is None:
        raise HTTPException(404, "There is no such queue.")
    return await visit.page("queue", section="queues", queue=found, jobs=front)


async def workers(visit: Visit) -> Response:
    offset, every = visit.whole_number("offset"), await visit.admin.workers()
    return await visit.page("workers", **_window(every[offset:], offset, PAGE))


async def failures(visit: Visit) -> Response:
    chosen = visit.job_set(visit.query.get("set") or "dead")
    found, stats = await asyncio.gather(
        chosen.jobs.failures(PAGE, within=_time_to_count(visit)), visit.admin.stats()
    )
    return visit.render("failures", stats=stats, set=chosen, failures=found)


async def jobs(visit: Visit) -> Response:
    chosen, criteria = visit.job_set(), visit.criteria
    # Rows must not shift under a reader, so the list moves only while an action works on it.
    live = visit.site.operations.busy
    page = await chosen.jobs.page(visit.query.get("cursor"), PAGE, **criteria)
    return await visit.page(
        "jobs",
        section=chosen.name,
        set=chosen,
        criteria=criteria,
        page=page,
        full=PAGE,
        first="cursor" not in visit.query,
        seen=visit.whole_number("seen") + page.scanned,
        live=live,
    )


async def job(visit: Visit) -> Response:
    chosen = visit.job_set()
    return await visit.page(
        "job", section=chosen.name, set=chosen, job=await visit.job(), live=False
    )


async def cron(visit: Visit) -> Response:
    return await visit.page("cron", entries=await visit.admin.cron())


async def limits(visit: Visit) -> Response:
    found = await visit.admin.limits(_MOST_LISTED)
    return await visit.page("limits", limits=found, most=_MOST_LISTED)


async def batches(visit: Visit) -> Response:
    offset = visit.whole_number("offset")
    found = await visit.admin.batches(PAGE + 1, offset)
    return await visit.page("batches", **_window(found, offset, PAGE))


def _time_to_count(visit: Visit) -> float:
    """A bulk action shares this loop, and makes any count stale at once."""
    return 0 if visit.site.operations.busy else _COUNTING


def _window(rest: Sequence[object], offset: int, size: int) -> dict[str, object]:
    return {
        "rows": rest[:size],
        "earlier": max(offset - size, 0) if offset else None,
        "later": offset + size if len(rest) > size else None,
    }
