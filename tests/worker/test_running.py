import asyncio
import contextvars
import functools
import gc
import threading
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.support.jobs import (
    HookLog,
    at_once,
    claimed,
    drain,
    leftovers,
    private_lists,
    push,
    queued,
)
from tests.support.waiting import until
from wurk_async import WurkError, current_job


async def test_every_job_runs_once_and_nothing_is_left(app, db):
    ran = []

    @app.task
    async def note(n):
        if n % 7 == 0:
            await asyncio.sleep(0.001 * (n % 5))
        ran.append(n)

    await note.enqueue_many((n,) for n in range(5000))
    async with app.worker(concurrency=300), app.worker(concurrency=7):
        await until(lambda: len(ran) >= 5000)
    assert sorted(ran) == list(range(5000))
    assert db.get("stat:processed") == b"5000"
    assert leftovers(db) == []


async def test_a_worker_claims_only_for_free_slots(app, db):
    release = asyncio.Event()
    running = []

    @app.task
    async def hold(n):
        running.append(n)
        await release.wait()

    async with app.worker(concurrency=3) as worker:
        await hold.enqueue_many((n,) for n in range(10))
        await until(lambda: len(running) == 3 and len(claimed(db)) == 3)
        assert [job["args"][0] for job in queued(db)] == list(range(3, 10))
        release.set()
        await worker.drained()
    assert running == list(range(10))


async def test_a_job_that_rings_when_no_slot_is_left_goes_back(app, db):
    release = asyncio.Event()

    @app.task
    async def hold():
        await release.wait()

    async with app.worker(concurrency=1, queues="a,b") as worker:
        await until(lambda: db.info("clients")["blocked_clients"] == 2)
        await hold.override(queue="a").enqueue()
        await until(lambda: claimed(db))
        await hold.override(queue="b").enqueue()
        await until(lambda: queued(db, "b") and len(claimed(db)) == 1)
        release.set()
        await worker.drained()
    assert db.get("stat:processed") == b"2"


async def order_served(app, queues, per_queue, concurrency=1):
    order = []

    @app.task
    async def note():
        order.append(current_job().queue)

    for name in "abcdef":
        await note.override(queue=name).enqueue_many([()] * per_queue)
    await drain(app, queues=queues, concurrency=concurrency)
    return "".join(order)


@pytest.mark.parametrize("concurrency", [1, 8])
async def test_strict_queues_drain_in_order(app, concurrency):
    order = await order_served(app, list("fedcba"), 5, concurrency)
    assert order == "".join(name * 5 for name in "fedcba")


@pytest.mark.parametrize("concurrency", [1, 2, 20])
async def test_weighted_queues_share_in_proportion(app, concurrency):
    order = await order_served(app, "a:3, b:1", 300, concurrency)
    assert 145 <= order[:200].count("a") <= 155
    assert len(order) == 600


async def test_equal_queues_all_get_their_turn(app):
    order = await order_served(app, dict.fromkeys("abcdef", 1), 100, concurrency=8)
    assert all(15 <= order[:120].count(name) <= 25 for name in "abcdef")


async def test_current_job_describes_the_attempt(app):
    seen = []

    @app.task(name="Price", queue="money", retries=at_once(1))
    async def price(amount: Decimal, *, at: datetime):
        job = current_job()
        seen.append(
            (job.id, job.name, job.queue, job.args, job.kwargs, job.attempt, job.is_last_attempt)
        )
        assert abs((datetime.now(UTC) - job.enqueued_at).total_seconds()) < 10
        job.meta["tries"] = job.meta.get("tries", 0) + 1
        raise ValueError(job.meta)

    log, now = HookLog(app), datetime.now(UTC)
    handle = await price.enqueue(Decimal("1.10"), at=now)
    await drain(app)
    common = handle.id, "Price", "money", [Decimal("1.10")], {"at": now}
    assert seen == [(*common, 1, False), (*common, 2, True)]
    assert log.failed[0][1].args == ({"tries": 2},)
    with pytest.raises(WurkError, match="outside a job"):
        current_job()


async def test_a_context_variable_never_reaches_the_next_job(app):
    variable, seen = contextvars.ContextVar("v", default="clean"), []

    def look_then_set():
        seen.append(variable.get())
        variable.set("dirty")

    async def on_loop():
        look_then_set()

    for task in (app.task(look_then_set), app.task(on_loop)):
        await task.enqueue_many([()] * 3)
    await drain(app, concurrency=1)
    assert seen == ["clean"] * 6


async def test_plain_functions_get_a_thread_for_every_slot(app):
    everyone, log = threading.Barrier(60), HookLog(app)

    @app.task(retries=0)
    def meet():
        everyone.wait(20)
        return current_job().id

    await meet.enqueue_many([()] * 60)
    await drain(app, concurrency=60)
    assert [job.id for job, _ in log.succeeded] == [result for _, result in log.succeeded]
    assert len(log.succeeded) == 60


async def test_an_async_function_behind_a_plain_decorator_still_runs(app):
    async def inner():
        return "ran"

    task = app.task(functools.wraps(inner)(lambda: inner()))
    async with app.worker():
        assert await task.run() == "ran"


async def test_the_first_middleware_is_outermost_and_may_change_the_result(app):
    for label in "ab":

        @app.middleware
        async def wrap(job, call_next, label=label):
            return f"{label}({await call_next(job)})"

    @app.task
    async def core():
        return "core"

    async with app.worker():
        assert await core.run() == "a(b(core))"


async def test_a_resource_is_open_from_before_the_first_job_until_after_the_last(app):
    events = []

    @app.resource
    async def pool():
        events.append("open")
        yield "the pool"
        events.append("close")

    @app.task
    def use():
        events.append(pool())

    await use.enqueue()
    async with app.worker():
        await until(lambda: len(events) == 2)
    assert events == ["open", "the pool", "close"]
    with pytest.raises(WurkError, match="not open"):
        pool()


async def test_jobs_that_never_await_leave_turns_to_the_host(app):
    turns, turn_of_job = 0, []

    @app.task
    async def crunch():
        sum(range(200_000))
        turn_of_job.append(turns)

    await crunch.enqueue_many([()] * 100)
    async with app.worker(concurrency=100):
        while len(turn_of_job) < 100:
            turns += 1
            await asyncio.sleep(0)
    assert len(set(turn_of_job)) > 25


async def test_large_integers_from_other_producers_arrive_exactly(app, db):
    seen = []
    app.task(name="Big")(lambda value: seen.append(value))
    push(db, "Big", {"n": 2**70 + 1}, enqueued_at=1_700_000_000_000)
    await drain(app)
    assert seen == [{"n": 2**70 + 1}]


async def test_byte_identical_twins_both_run(app, db):
    ran = []
    app.task(name="Twin")(lambda: ran.append(1))
    db.lpush("queue:default", *[push(db, "Twin")] * 9)
    await drain(app)
    assert len(ran) == 10
    assert claimed(db) == []


async def test_the_queue_of_a_task_declared_later_is_served_too(app):
    async with app.worker():
        assert await app.task(name="Late", queue="new")(lambda: "ran").run() == "ran"


async def test_only_a_large_worker_touches_the_collector_and_only_while_it_runs(app):
    usual = gc.get_threshold()
    async with app.worker(concurrency=100):
        assert gc.get_threshold() == usual
    first = await app.worker(concurrency=500).__aenter__()
    async with app.worker(concurrency=10_000):
        await first.__aexit__(None, None, None)
        assert gc.get_threshold()[0] > usual[0]
    assert gc.get_threshold() == usual


async def test_a_paused_queue_is_left_alone(app, db):
    ran = []

    @app.task
    async def note():
        ran.append(current_job().queue)

    async with app.worker(queues="a,b") as worker:
        await until(lambda: db.info("clients")["blocked_clients"] == 2)
        db.sadd("paused", "a")
        await note.override(queue="a").enqueue()
        await note.override(queue="b").enqueue()
        await worker.drained()
        assert ran == ["b"]
        db.srem("paused", "a")
        await until(lambda: ran == ["b", "a"])


async def test_a_queue_of_the_wrong_type_stops_no_other(app, db, caplog):
    ran = []
    task = app.task(name="T", queue="b")(lambda: ran.append(1))
    db.set("queue:a", "text")
    await task.enqueue()
    async with app.worker(queues="a,b"):
        await until(lambda: ran)
    assert caplog.text.count("WRONGTYPE") == 1


@pytest.mark.parametrize("ending", ["kept", "retried"])
async def test_a_worker_claims_no_faster_than_it_settles(app, db, ending):
    held = []

    @app.task(keep_result=ending == "kept", retry_in=lambda *_: 3600)
    async def job(n):
        if n % 100 == 0:
            held.append(sum(map(db.llen, private_lists(db))))
        if ending == "retried":
            raise ValueError

    await job.enqueue_many((n,) for n in range(4000))
    await drain(app, concurrency=300)
    assert len(held) == 40
    assert max(held) <= 300
