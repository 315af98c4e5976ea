"""Every admin call and command with 1,000,000 dead jobs."""

import asyncio
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from benchmarks.harness.roster import WURK
from benchmarks.harness.stage import Stage
from benchmarks.inside.plan import Plan
from benchmarks.solo import Finding
from benchmarks.solo._shared import script_times, start_command_line_worker
from wurk_async import Wurk
from wurk_async.admin import Admin
from wurk_async.model import payload
from wurk_async.model.failure import Failure

LONGEST_ANSWER_MS = 300
REPEATS = 5
COMMANDS = (
    *("stats", "stats --json", "queues", "workers", "cron", "limits", "batches", "doctor"),
    *("dead", "dead --json", "dead groups", "dead show", "dead --search bank"),
    *("retries", "scheduled", "pause mail", "resume mail", "clear mail --yes"),
    *("enqueue Task 1 --queue default --delay 3600", "cancel 0123"),
)
# The least that any command on these libraries could take. It spares the collector as they do.
FLOOR = """
import atexit, gc
gc.set_threshold(100_000)
atexit.register(gc.freeze)
import asyncio, os, click, redis.asyncio
async def ping():
    async with redis.asyncio.from_url(os.environ["REDIS_URL"]) as client:
        await client.ping()
asyncio.run(ping())
"""


def measure(scale: float) -> Iterator[Finding]:
    with Stage(WURK, Plan(jobs=1)) as stage:
        bury(stage, int(1_000_000 * scale))
        stage.redis.slowlog_reset()
        yield from _collect(stage, _first_look)
        start_worker(stage)
        yield from _collect(stage, _calls)
        yield from _commands(stage)
        stage.give_redis_a_core()
        yield from _collect(stage, _whole_set)
        yield from script_times(stage, "admin")


def start_worker(stage: Stage) -> None:
    start_command_line_worker(stage)
    stage.wait_until(lambda: stage.redis.scard("processes"), "the worker")


def bury(stage: Stage, jobs: int) -> None:
    """Ten tasks that die of two errors, written behind the back of any worker, as Sidekiq might."""
    failures = [_failure(ConnectionError("the bank is down")), _failure(KeyError("card"))]
    began = time.time() - jobs / 100
    for start in range(0, jobs, 5000):
        entries = {}
        for number in range(start, min(start + 5000, jobs)):
            at = began + number / 100
            job = {"jid": payload.new_id(), "queue": "mail", "class": f"shop.task{number % 10}"}
            job |= {"created_at": at, "enqueued_at": at, "args": [number]}
            failures[number // 10 % 2].record(job, at)
            entries[bytes(memoryview(payload.dump(job)))] = at
        stage.redis.zadd("dead", entries)


def _failure(error: Exception) -> Failure:
    try:
        raise error
    except Exception:
        return Failure.of(error)


def _collect(stage: Stage, part: Callable[[Admin], AsyncIterator[Finding]]) -> list[Finding]:
    async def run() -> list[Finding]:
        async with Wurk(stage.plan.url) as app:
            return [finding async for finding in part(app.admin)]

    return asyncio.run(run())


async def _first_look(admin: Admin) -> AsyncIterator[Finding]:
    what = "dead.failures() with nothing counted yet"
    yield Finding(
        f"{what}: partial answer", await _ms(admin.dead.failures()), "ms", LONGEST_ANSWER_MS
    )
    yield Finding(f"{what}: to the end", await _ms(admin.dead.failures(within=None)) / 1000, "s")


async def _calls(admin: Admin) -> AsyncIterator[Finding]:
    dead = admin.dead
    halfway = (await dead.failures()).groups[0]
    middle = await dead.page(before=halfway.first_at + (halfway.last_at - halfway.first_at) / 2)
    victims = iter(middle.jobs)

    async def groups_after_a_change() -> None:
        await dead.delete(next(victims))
        assert (await dead.failures()).complete

    plain = ("stats", "history", "queues", "workers", "cron", "limits", "batches")
    calls = {f"{name}()": getattr(admin, name) for name in plain} | {
        "pause()": lambda: admin.pause("mail"),
        "resume()": lambda: admin.resume("mail"),
        "peek()": lambda: admin.peek("mail"),
        "dead.count()": dead.count,
        "dead.page()": dead.page,
        "dead.page() in the middle": lambda: dead.page(middle.cursor),
        "dead.page() of one group": lambda: dead.page(task="shop.task1", error="KeyError"),
        "dead.page() of a search that finds nothing": lambda: dead.page(text="absent"),
        "dead.get()": lambda: dead.get(middle.jobs[-1]),
        "dead.retry()": lambda: dead.retry(next(victims)),
        "dead.delete()": lambda: dead.delete(next(victims)),
        "dead.failures()": dead.failures,
        "dead.failures() after a deletion": groups_after_a_change,
    }
    for name, call in calls.items():
        slowest = max([await _ms(call()) for _ in range(REPEATS)])
        yield Finding(f"{name}, slowest of {REPEATS}", slowest, "ms", LONGEST_ANSWER_MS)


async def _whole_set(admin: Admin) -> AsyncIterator[Finding]:
    dead = admin.dead
    passes = {
        "search all for a text": lambda: dead.count(text="absent"),
        "search all for an id": lambda: dead.get("0123"),
        "retry half": lambda: dead.retry_all(error="ConnectionError"),
        "clear that half from its queue": lambda: admin.clear("mail"),
        "delete the other half": dead.delete_all,
    }
    for name, call in passes.items():
        yield Finding(f"admin: {name}", await _ms(call()) / 1000, "s")


async def _ms(call: Awaitable[object]) -> float:
    began = time.perf_counter()
    await call
    return (time.perf_counter() - began) * 1000


def _commands(full: Stage) -> Iterator[Finding]:
    """Medians. The three kinds take turns, so that a slow minute falls on all alike."""
    floor = "Python with only redis-py and click, and one PING"
    times = defaultdict(list)
    with Stage(WURK, Plan(jobs=1)) as empty:
        bury(empty, 100)
        start_worker(empty)
        for turn, command in enumerate(COMMANDS * REPEATS):
            if turn % 4 == 0:
                times[floor].append(_python_ms(full, "-c", FLOOR))
            for stage, label in ((full, ""), (empty, ", with only 100 dead jobs")):
                took = _python_ms(stage, "-m", "wurk_async", *command.split())
                times[f"wurk {command}{label}"].append(took)
    aimed_at = {f"wurk {command}" for command in COMMANDS}
    for what, each in times.items():
        limit = LONGEST_ANSWER_MS if what in aimed_at else None
        yield Finding(what, statistics.median(each), "ms", limit)


def _python_ms(stage: Stage, *arguments: str) -> float:
    """From starting Python to its exit."""
    began = time.perf_counter()
    failed = stage.spawn([WURK.python, *arguments], subprocess.DEVNULL).wait()
    if failed and "doctor" not in arguments:
        raise stage.failure(f"python {' '.join(arguments)} failed")
    return (time.perf_counter() - began) * 1000
