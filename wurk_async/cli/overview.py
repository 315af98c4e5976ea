"""The commands that only look: stats, queues, workers, cron, limits and batches."""

import click

from wurk_async.cli.command import Call, command
from wurk_async.cli.output import duration, jobs


@command()
@click.option("--history", type=float, metavar="SECONDS", help="Show so much history instead.")
async def stats(call: Call, history: float | None) -> None:
    """Show the totals."""
    if history is None:
        totals = await call.app.admin.stats()
        shown = {name: f"{value:,}" for name, value in vars(totals).items()}
        del shown["more_held"]
        shown["held"] += "+" if totals.more_held else ""
        shown["latency"] = duration(totals.latency)
        return call.out.say(totals, *(f"{name:<10}{value:>14}" for name, value in shown.items()))
    points = await call.app.admin.history(history)
    rows = [
        {
            "until": p.at,
            "processed": p.processed,
            "failed": p.failed,
            "queued": p.queued,
            "latency": duration(p.latency),
        }
        for p in points
    ]
    return call.out.table(points, rows, "No history: workers record it while they run.")


@command()
async def queues(call: Call) -> None:
    """Show each queue's depth, wait and workers."""
    found = await call.app.admin.queues()
    rows = [
        {
            "queue": queue.name,
            "jobs": queue.depth,
            "waiting": duration(queue.latency) if queue.depth else "",
            "workers": queue.workers,
            "state": "paused" if queue.paused else "served" if queue.workers else "NOT SERVED",
        }
        for queue in found
    ]
    call.out.table(found, rows, "No queues.")
    if not call.out.as_json and (totals := await call.app.admin.stats()).held:
        held = f"{'at least ' if totals.more_held else ''}{jobs(totals.held)}"
        call.out.note(f"Limits hold back {held} outside these queues; see wurk limits.")


@command()
@click.option("--jobs", "by_job", is_flag=True, help="Show the jobs that they are running.")
async def workers(call: Call, by_job: bool) -> None:
    """Show the workers, or what each is running."""
    found = await call.app.admin.workers(jobs=by_job or call.out.as_json)
    if by_job:
        running = [
            {
                "id": each.job.id,
                "task": each.job.task,
                "arguments": each.job.arguments,
                "started": each.started_at,
                "worker": worker.name,
            }
            for worker in found
            for each in worker.jobs
        ]
        return call.out.table(found, running, "No job is running.")
    rows = [
        {
            "worker": worker.name,
            "state": worker.state,
            "busy": f"{worker.busy}/{worker.concurrency}",
            "queues": ",".join(worker.queues),
            "started": worker.started_at,
            "peak memory": f"{worker.memory_bytes / 1e6:,.0f} MB",
        }
        for worker in found
    ]
    return call.out.table(found, rows, "No workers.")


@command()
async def cron(call: Call) -> None:
    """Show the periodic entries."""
    found = await call.app.admin.cron()
    rows = [
        {
            "entry": entry.name,
            "task": entry.task,
            "schedule": entry.schedule,
            "next": entry.next_at if entry.active else "no worker has it",
        }
        for entry in found
    ]
    call.out.table(found, rows, "No periodic entries.")


@command()
@click.option("--limit", "-n", default=200, show_default=True, help="How many to show.")
async def limits(call: Call, limit: int) -> None:
    """Show the limits that are in use or hold jobs back, the fullest first."""
    found = await call.app.admin.limits(limit)
    rows = [
        {"limit": each.name, "used": f"{each.used}/{each.n}", "held": each.held} for each in found
    ]
    call.out.table(found, rows, "No limit is holding jobs back.")
    if len(found) == limit and not call.out.as_json:
        call.out.note("There may be more. Raise --limit to see them.")


@command()
@click.option("--limit", "-n", default=50, show_default=True, help="How many to show.")
async def batches(call: Call, limit: int) -> None:
    """Show the batches, running ones first."""
    found = await call.app.admin.batches(limit)
    columns = ("id", "description", "state", "total", "pending", "succeeded", "failed", "cancelled")
    rows = [{name: getattr(batch, name) for name in columns} for batch in found]
    call.out.table(found, rows, "No batches.")
