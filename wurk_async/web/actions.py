"""What changes jobs and queues. A GET of a deletion's address asks; the POST does it."""

import functools
from datetime import UTC, datetime, timedelta

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from wurk_async.admin import BulkResult, Criteria, Page
from wurk_async.admin.moves import OnProgress
from wurk_async.model import checks
from wurk_async.model.errors import ConfigurationError
from wurk_async.web.visit import CRITERIA, NamedSet, Visit

_EXAMPLES = 5
_PHRASES = {"task": "of", "error": "that failed with", "queue": "in", "text": "that mention"}


async def pause(visit: Visit) -> Response:
    await visit.admin.pause(_queue(visit))
    return _back_to_queues(visit)


async def resume(visit: Visit) -> Response:
    await visit.admin.resume(_queue(visit))
    return _back_to_queues(visit)


async def confirm_clear(visit: Visit) -> Response:
    name = _queue(visit)
    depth = next((each.depth for each in await visit.admin.queues() if each.name == name), 0)
    # Which queue a held job belongs to is known only by reading it.
    held = (await visit.admin.stats()).held
    return await _ask(
        visit,
        "delete",
        section="queues",
        subject=f"jobs waiting in {name}{', and those that limits hold back' if held else ''}",
        count=None if held else depth,
        examples=await visit.admin.peek(name, _EXAMPLES),
        action=visit.url("queue/clear", name=name),
        cancel=visit.url("queue", name=name),
    )


async def clear(visit: Visit) -> Response:
    name = _queue(visit)
    operation = await visit.site.operations.start(
        f"queue {name}",
        "delete",
        f"jobs waiting in {name}",
        lambda progress: visit.admin.clear(name, progress=progress),
    )
    return visit.redirect("queues", op=operation.id)


async def confirm_one(visit: Visit) -> Response:
    chosen, job = visit.job_set(), await visit.job()
    return await _ask(
        visit,
        "delete",
        section=chosen.name,
        subject=f"{chosen.noun} job {job.id}",
        count=1,
        examples=[job],
        action=visit.url(f"{chosen.name}/job/delete", ref=job.ref, **visit.criteria),
        cancel=visit.url(chosen.name, **visit.criteria),
    )


async def move_one(visit: Visit) -> Response:
    chosen, verb, job = visit.job_set(), _verb(visit), await visit.job()
    move = chosen.jobs.retry if verb == "retry" else chosen.jobs.delete
    operation = await visit.site.operations.start(
        f"{verb} {job.ref}", verb, f"{job.task} {job.id}", lambda _: move(job)
    )
    return visit.redirect(chosen.name, op=operation.id, **visit.criteria)


async def confirm_all(visit: Visit) -> Response:
    chosen, verb, criteria = visit.job_set(), _verb(visit), _bulk_criteria(visit)
    page = await chosen.jobs.page(limit=_EXAMPLES, **criteria)
    # What dies while the question is on the screen was not asked about.
    latest = page.jobs[0].at if page.jobs else None
    before = (latest or datetime.now(UTC)) + timedelta(microseconds=2)
    return await _ask(
        visit,
        verb,
        section=chosen.name,
        subject=_subject(chosen, criteria),
        count=await _count(visit, chosen, criteria, page),
        examples=page.jobs,
        action=visit.url(
            f"{chosen.name}/all/{verb}",
            before=before.isoformat() if chosen.name == "dead" else None,
            back=visit.query.get("back"),
            **visit.criteria,
        ),
        cancel=_origin(visit, chosen)(),
    )


async def move_all(visit: Visit) -> Response:
    chosen, verb, criteria = visit.job_set(), _verb(visit), _bulk_criteria(visit)
    move = chosen.jobs.retry_all if verb == "retry" else chosen.jobs.delete_all

    async def work(progress: OnProgress) -> BulkResult:
        return await move(progress=progress, **criteria)

    key = f"{verb} {chosen.name} {criteria}"
    operation = await visit.site.operations.start(key, verb, _subject(chosen, criteria), work)
    return RedirectResponse(_origin(visit, chosen)(op=operation.id), 303)


async def _ask(visit: Visit, verb: str, **context: object) -> Response:
    if visit.site.read_only:
        raise HTTPException(403, "This dashboard is read-only.")
    return await visit.page("confirm", verb=verb, live=False, **context)


async def _count(visit: Visit, chosen: NamedSet, criteria: Criteria, page: Page) -> int | None:
    """None, if only reading the whole set would tell."""
    if not criteria:
        return page.total
    if page.cursor is None:
        return len(page.jobs)
    # A bulk action makes any count stale at once.
    if criteria.keys() == {"task", "error"} and not visit.site.operations.busy:
        failures = await chosen.jobs.failures(within=0)
        sizes = {(group.task, group.error_class): group.count for group in failures.groups}
        if failures.complete:
            return sizes.get((str(criteria["task"]), str(criteria["error"])))
    return None


def _bulk_criteria(visit: Visit) -> Criteria:
    """A criterion that is misspelt or blank must not widen an action to every job."""
    criteria = visit.criteria
    if unknown := set(visit.query) - {*criteria, "before", "back"}:
        raise ConfigurationError(
            f"{min(unknown)!r} is blank, or is not one of {', '.join(CRITERIA)}"
        )
    if "before" in visit.query:
        try:
            criteria["before"] = datetime.fromisoformat(visit.query["before"]).astimezone(UTC)
        except (ValueError, OverflowError):
            raise ConfigurationError("before must be a time in ISO 8601") from None
    return criteria


def _subject(chosen: NamedSet, criteria: Criteria) -> str:
    given: dict[str, object] = dict(criteria)
    parts = [f"{phrase} “{given[name]}”" for name, phrase in _PHRASES.items() if name in given]
    return " ".join([chosen.noun, "jobs", *parts])


def _origin(visit: Visit, chosen: NamedSet) -> functools.partial[str]:
    if visit.query.get("back") == "failures":
        return functools.partial(visit.url, "failures", set=chosen.name)
    return functools.partial(visit.url, chosen.name, **visit.criteria)


def _back_to_queues(visit: Visit) -> Response:
    if visit.query.get("back") == "queue":
        return visit.redirect("queue", name=_queue(visit))
    return visit.redirect("queues")


def _queue(visit: Visit) -> str:
    return checks.queue_name(visit.query.get("name", ""))


def _verb(visit: Visit) -> str:
    if (verb := str(visit.path["verb"])) not in ("retry", "delete"):
        raise HTTPException(404)
    return verb
