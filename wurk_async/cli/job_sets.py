"""`wurk dead`, `wurk retries` and `wurk scheduled`: one command over three sets."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import click

from wurk_async.admin import BulkResult, JobInfo, JobSet
from wurk_async.cli.command import Call, command, yes_option
from wurk_async.cli.output import indented, jobs

_ACTIONS = ("list", "groups", "show", "retry", "delete")
_HELP = """List, group, show, retry or delete {} jobs.

\b
list            the first of those that match (the default)
groups          how many have failed, by task and error
show [ID...]    arguments and traceback, of the first match if no id is given
retry [ID...]   put them in their queues now
delete [ID...]  delete them, after asking
"""


class _Actions:
    def __init__(self, call: Call, source: JobSet, criteria: dict[str, Any]) -> None:
        self._out = call.out
        self._source = source
        self._criteria = criteria

    async def list(self, limit: int, cursor: str | None) -> None:
        found: Sequence[JobInfo] = []
        with self._out.progress("Searching") as advance:
            scanned = 0
            while True:
                page = await self._source.page(cursor, limit - len(found), **self._criteria)
                found, cursor, scanned = [*found, *page.jobs], page.cursor, scanned + page.scanned
                advance(scanned, page.total)
                if cursor is None or len(found) >= limit:
                    break
        page = dataclasses.replace(page, jobs=[*found], scanned=scanned)
        rows = [_row(job) for job in found]
        self._out.table(page, rows, "No jobs.", to_copy=("id", "task"), spare=("when",))
        if cursor and not self._out.as_json:
            self._out.note(f"The set holds {jobs(page.total)}. For more: --cursor={cursor}")

    async def groups(self, limit: int) -> None:
        failures = await self._source.failures(limit)
        if not failures.complete:
            with self._out.progress("Counting") as advance:
                failures = await self._source.failures(limit, within=None, progress=advance)
        rows = [
            {
                "jobs": group.count,
                "task": group.task,
                "error": group.error_class,
                "latest": group.last_at,
                "message": group.sample.error_message if group.sample else "",
                "id": group.sample.id if group.sample else "",
            }
            for group in failures.groups
        ]
        names, details = ("task", "error", "id"), ("latest", "message", "id")
        self._out.table(failures, rows, "No jobs.", to_copy=names, spare=details)
        if (hidden := failures.group_count - len(rows)) and not self._out.as_json:
            self._out.note(f"Smaller groups left out: {hidden:,}. Raise --limit to see them.")

    async def show(self, ids: Sequence[str]) -> None:
        found = [await self._get(job_id) for job_id in ids]
        if not ids and (first := await anext(self._source.search(**self._criteria), None)):
            found.append(first)
        if not found:
            raise click.ClickException("no job matches")
        for job in found:
            self._out.say(job, *_details(job))

    async def move(self, action: str, ids: Sequence[str], *, ask: bool) -> None:
        source, deleting = self._source, action == "delete"
        if ask:
            self._out.require_terminal()
        if ids:
            chosen = [await self._get(job_id) for job_id in dict.fromkeys(ids)]
            if ask:
                self._out.confirm(f"Delete {jobs(len(chosen))}?")
            result = _sum([await (source.delete if deleting else source.retry)(j) for j in chosen])
        elif ask and not await self._confirm_matches():
            result = BulkResult()
        else:
            with self._out.bulk_progress("Deleting" if deleting else "Retrying") as progress:
                move_all = source.delete_all if deleting else source.retry_all
                result = await move_all(progress=progress, **self._criteria)
        self._out.result(result, "Deleted" if deleting else "Queued")

    async def _confirm_matches(self) -> bool:
        with self._out.progress("Counting"):
            count = await self._source.count(**self._criteria)
        if count:
            self._out.confirm(f"Delete {jobs(count)}?")
        return count > 0

    async def _get(self, job_id: str) -> JobInfo:
        with self._out.progress("Searching"):
            if job := await self._source.get(job_id):
                return job
        raise click.ClickException(f"this set has no job {job_id!r}")


def _command(name: str, adjective: str) -> click.Command:
    usage = f"[{'|'.join(_ACTIONS)}] [ID...]"

    @command(usage, most=None, name=name, help=_HELP.format(adjective))
    @click.option("--search", "-s", "text", help="Text in the task, error or arguments.")
    @click.option("--task", help="Exactly this task.")
    @click.option("--error", help="Exactly this class of error.")
    @click.option("--queue", "-q", help="Exactly this queue.")
    @click.option("--all", "everything", is_flag=True, help="Retry or delete the whole set.")
    @click.option("--limit", "-n", default=25, show_default=True, help="How many to show.")
    @click.option("--cursor", help="Where to go on from, as the last page printed it.")
    @yes_option
    async def run(
        call: Call, everything: bool, limit: int, cursor: str | None, yes: bool, **filters: Any
    ) -> None:
        action, *ids = call.words or ["list"]
        criteria = {key: value for key, value in filters.items() if value is not None}
        _check(action, bool(ids), bool(criteria), everything)
        if cursor and action != "list":
            raise click.UsageError("only list takes --cursor")
        ask = action == "delete" and not yes
        if ask and name == "dead":
            # What dies while the question is open has not been asked about.
            criteria["before"] = datetime.now(UTC)
        actions = _Actions(call, getattr(call.app.admin, name), criteria)
        if action == "list":
            await actions.list(limit, cursor)
        elif action == "groups":
            await actions.groups(limit)
        elif action == "show":
            await actions.show(ids)
        else:
            await actions.move(action, ids, ask=ask)

    return run


def _check(action: str, ids: bool, filters: bool, everything: bool) -> None:
    if action not in _ACTIONS:
        raise click.UsageError(f"{action!r} is not one of: {', '.join(_ACTIONS)}")
    if ids and action in ("list", "groups"):
        raise click.UsageError(f"{action} takes no ids; MODULE:APP goes before it")
    if filters and action == "groups":
        raise click.UsageError("groups counts the whole set, and takes no filter")
    if ids + filters + everything > 1:
        raise click.UsageError("give only one of: ids, filters, --all; MODULE:APP goes first")
    if action in ("retry", "delete") and not (ids or filters or everything):
        raise click.UsageError(f"say what to {action}: ids, a filter such as --task, or --all")


def _sum(results: Sequence[BulkResult]) -> BulkResult:
    reasons = sum((Counter(each.reasons) for each in results), Counter[str]())
    done = sum(each.done for each in results)
    return BulkResult(len(results), len(results), done, reasons.total(), dict(reasons))


def _row(job: JobInfo) -> dict[str, object]:
    error = f"{job.error_class}: {job.error_message}" if job.error_class else ""
    return {
        "id": job.id,
        "when": job.at,
        "task": job.task,
        "arguments": job.arguments,
        "error": error,
    }


def _details(job: JobInfo) -> list[str]:
    lines = [
        f"{job.task}({job.arguments})",
        f"id:        {job.id}",
        f"queue:     {job.queue}",
        f"created:   {job.created_at}",
        f"at:        {job.at}",
        f"failures:  {job.failures}",
    ]
    if job.error_class:
        lines += ["error:", *indented([*job.backtrace, f"{job.error_class}: {job.error_message}"])]
    return lines


dead = _command("dead", "dead")
retries = _command("retries", "retrying")
scheduled = _command("scheduled", "scheduled")
