"""Retrying, deleting and clearing, and what they mean for each feature."""

import asyncio
import json
import time

import pytest

from tests.support.jobs import HookLog, drain, leftovers, members, push, queued, raw_job
from tests.support.waiting import until
from wurk_async import (
    Backoff,
    Concurrency,
    JobCancelledError,
    RetryStrategy,
    Timeout,
    Wurk,
    current_job,
)
from wurk_async.model import notice
from wurk_async.model.failure import Failure

IN_AN_HOUR = RetryStrategy(3, Backoff(3600))


@pytest.fixture
def fragile(app):
    """Fails until `fragile.mended` is set."""

    @app.task(name="Fragile", retries=0, unique=True, keep_result=True)
    async def task(number):
        if not task.mended:
            raise OSError("broken")
        return current_job().attempt

    task.mended = False
    return task


async def test_a_retried_dead_job_starts_afresh_and_keeps_all_else(app, db, bury):
    own = {"first_due_at": 1.0, "deaths": 4, "strikes": 3, "lost": "w", "executor": "loop"}
    [raw] = bury(1, retry_count=5, enqueued_at=1.0, wurk=own, odd=[[], {}, 2**70])
    assert (await app.admin.dead.retry_all()).done == 1
    [job] = queued(db)
    changes = {"retry_count": 4, "wurk": {"executor": "loop"}}
    assert job == json.loads(raw) | changes | {"enqueued_at": pytest.approx(time.time(), abs=60)}
    assert db.zcard("dead") == 0


async def test_a_dead_job_gets_exactly_one_more_attempt(app, db):
    @app.task(retries=RetryStrategy(2, Backoff(0)))
    async def fail():
        raise OSError

    hooks = HookLog(app)
    handle = await fail.enqueue()
    await drain(app)
    await app.admin.dead.retry(handle.id)
    await drain(app)
    assert (len(hooks.retried), len(hooks.failed), db.zcard("dead")) == (2, 2, 1)


async def test_a_revived_job_takes_up_its_record_key_and_batch(app, url, db, fragile):
    async with app.batch() as batch:
        handle = await fragile.enqueue(1)
    await drain(app)
    async with Wurk(url) as operator:
        await operator.admin.dead.retry_all()
    assert (await handle.status()).state == "queued"
    assert (await fragile.enqueue(1)).id == handle.id
    [status] = await app.admin.batches()
    assert (status.pending, status.failed) == (1, 0)
    fragile.mended = True
    await drain(app)
    assert await handle.result() == 1
    assert (await batch.status()).succeeded == 1
    assert leftovers(db) == []


@pytest.mark.parametrize("options", [{}, {"unique": False, "job_id": "mine"}])
async def test_a_job_whose_key_or_id_is_taken_stays_dead(app, db, fragile, options):
    await fragile.override(**options).enqueue(1)
    await drain(app)
    await fragile.override(**options).enqueue(1)
    result = await app.admin.dead.retry_all()
    assert result.reasons == {"an unfinished job has its id or its unique key": 1}
    assert (result.done, result.skipped, db.zcard("dead"), len(queued(db))) == (0, 1, 1, 1)


async def test_an_old_cancel_does_not_undo_a_retry(app, db, bury):
    ran = []
    app.task(name="Mail")(lambda number: ran.append(number))
    bury(1, jid="abc")
    await app.job("abc").cancel()
    await app.admin.dead.retry("abc")
    await drain(app)
    assert ran == [0]


@pytest.mark.parametrize("place", ["scheduled", "retries", "queue"])
async def test_deleting_a_waiting_job_cancels_it(app, db, fragile, place):
    options = {"scheduled": {"delay": 3600}, "retries": {"retries": IN_AN_HOUR}, "queue": {}}
    async with app.batch() as batch:
        handle = await fragile.override(**options[place]).enqueue(1)
    if place == "retries":
        await drain(app)
    waiter = asyncio.create_task(handle.result())
    await until(lambda: db.hget(f"wurk:job:{handle.id}", "inboxes"))
    admin = app.admin
    deleting = admin.clear("default") if place == "queue" else getattr(admin, place).delete_all()
    assert (await deleting).done == 1
    with pytest.raises(JobCancelledError):
        await waiter
    status = await batch.status()
    assert (status.complete, status.cancelled) == (True, 1)
    assert leftovers(db) == []


async def test_deleting_a_dead_job_leaves_its_successor_alone(app, fragile):
    await fragile.override(job_id="mine").enqueue(1)
    await drain(app)
    successor = await fragile.override(job_id="mine", delay=3600).enqueue(1)
    await app.admin.dead.delete("mine")
    assert (await successor.status()).state == "scheduled"


@pytest.mark.parametrize("timeout", [Timeout(max_queued_time=60), Timeout(deadline=60)])
async def test_running_a_job_now_moves_its_time_limit_along(app, db, fragile, timeout):
    handle = await fragile.override(delay=3600, timeout=timeout).enqueue(1)
    await app.admin.scheduled.retry(handle.id)
    assert (await handle.status()).state == "queued"
    [job] = queued(db)
    assert job["enqueued_at"] <= time.time()
    late_at = float(db.hget(f"wurk:job:{handle.id}", "late_at"))
    assert late_at == pytest.approx(job["enqueued_at"] + 60, abs=0.01)


async def test_running_a_retry_now_leaves_its_deadline(app, db, fragile):
    timeout = Timeout(deadline=86_400)
    handle = await fragile.override(retries=IN_AN_HOUR, timeout=timeout).enqueue(1)
    await drain(app)
    late_at = db.hget(f"wurk:job:{handle.id}", "late_at")
    await app.admin.retries.retry_all()
    assert db.hget(f"wurk:job:{handle.id}", "late_at") == late_at
    fragile.mended = True
    await drain(app)
    assert await handle.result() == 2


@pytest.mark.parametrize(("name", "key"), [("dead", "dead"), ("retries", "retry")])
async def test_retry_all_takes_each_job_once_though_it_comes_back(app, db, bury, name, key):
    bury(1200, key=key)

    def fail_again(result):
        if raws := db.rpop("queue:default", 2000):
            db.zadd(key, dict.fromkeys(raws, 4e9 + 1198.5))

    result = await getattr(app.admin, name).retry_all(progress=fail_again)
    assert (result.done, result.skipped, db.zcard(key)) == (1200, 0, 1200)


async def test_twins_are_both_retried(app, db):
    raw = raw_job("T", enqueued_at=4e9)
    db.zadd("schedule", {raw: 4e9, raw + b" \t": 4e9})
    assert (await app.admin.scheduled.retry_all()).done == 2


async def test_two_operators_retry_each_job_once_and_in_order(app, db, bury):
    bury(1500)
    results = await asyncio.gather(app.admin.dead.retry_all(), app.admin.dead.retry_all())
    assert sum(result.done for result in results) == 1500
    assert [job["args"][0] for job in queued(db)] == list(range(1500))


async def test_a_bulk_retry_that_is_cancelled_loses_nothing_and_can_be_repeated(app, db, bury):
    bury(3000)
    retrying = asyncio.create_task(app.admin.dead.retry_all())
    while not db.llen("queue:default"):
        await asyncio.sleep(0)
    retrying.cancel()
    await asyncio.wait([retrying])
    assert 0 < (await app.admin.dead.retry_all()).done < 3000
    assert [job["args"][0] for job in queued(db)] == list(range(3000))


async def test_a_job_that_cannot_be_queued_stays_and_stops_no_other(app, db, bury):
    db.set("queue:wrong", "type")
    for queue in ("wrong", "a|b", "default"):
        bury(1, queue=queue)
    result = await app.admin.dead.retry_all()
    assert (result.done, result.skipped) == (1, 2)
    assert [job["queue"] for job in members(db, "dead")] == ["wrong", "a|b"]


async def test_clearing_keeps_owed_notices_and_other_queues(app, db):
    push(db, "T", queue="other")
    db.lpush("queue:default", b"\xff", *(raw_job("T") for _ in range(2000)))
    owed = notice.write(json.loads(raw_job("T")), Failure("E", "", ""), "default", 1.0)
    db.rpush("queue:default", owed)
    steps = []
    result = await app.admin.clear("default", progress=steps.append)
    assert (result.done, steps[-1]) == (2001, result)
    assert (db.lrange("queue:default", 0, -1), db.llen("queue:other")) == ([owed], 1)


async def test_clearing_takes_jobs_that_a_limit_holds_back(app, db):
    @app.task(limit=Concurrency(1))
    async def narrow(): ...

    await narrow.enqueue_many([()] * 5)
    await narrow.override(queue="other").enqueue()
    assert (await app.admin.clear("default")).done == 5
    [limit] = await app.admin.limits()
    assert (limit.n, limit.per, limit.held) == (1, None, 1)


async def test_a_full_redis_can_be_inspected_and_emptied(own_server):
    server = own_server()
    with server.client() as db:
        for key in ("dead", "retry", "schedule"):
            db.zadd(key, {raw_job("T", "x" * 500): 4e9 for _ in range(200)})
        push(db, "T")
        db.config_set("maxmemory", 1)
    async with Wurk(server.url) as app:
        admin = app.admin
        await admin.pause("default")
        assert (await admin.dead.failures()).total == (await admin.stats()).dead == 200
        assert (await admin.clear("default")).done == 1
        for jobs in (admin.dead, admin.retries, admin.scheduled):
            assert (await jobs.delete_all()).done == 200
