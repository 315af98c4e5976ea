import asyncio
import json
import time

import pytest

from tests.support.jobs import drain, leftovers, push
from tests.support.waiting import until
from wurk_async import Concurrency, Wurk, admin
from wurk_async.store import history, overview
from wurk_async.worker.sampler import Sampler


async def test_queues_show_depth_wait_and_who_serves_them(app, db):
    db.sadd("queues", "ours", "sidekiq", "large", "garbage", "wrong")
    past = time.time() - 1000
    push(db, "T", {"enqueued_at": 5.0}, queue="ours", enqueued_at=past)
    push(db, "T", queue="ours")
    push(db, "T", queue="sidekiq", enqueued_at=int(past * 1000))
    push(db, "T", "x" * 100_000, queue="large", enqueued_at=past)
    db.lpush("queue:garbage", b"\xff")
    db.set("queue:wrong", "type")
    async with app.worker(queues=["idle"]):
        queues = await app.admin.queues()
        stats = await app.admin.stats()
    long = pytest.approx(1000, abs=60)
    assert [(q.name, q.depth, q.latency, q.workers) for q in queues] == [
        ("garbage", 1, 0, 0),
        ("idle", 0, 0, 1),
        ("large", 1, long, 0),
        ("ours", 2, long, 0),
        ("sidekiq", 1, long, 0),
        ("wrong", 0, 0, 0),
    ]
    assert (stats.queued, stats.latency, stats.workers, stats.slots) == (5, long, 1, 20)
    assert [job.args for job in await app.admin.peek("ours")] == [[{"enqueued_at": 5.0}], []]


async def test_a_pause_holds_on_every_shard(url):
    ran = []
    async with Wurk(url, prefix="p:", shards=3) as app:
        note = app.task(name="Note")(lambda number: ran.append(number))
        await app.admin.pause("default")
        await note.enqueue_many((number,) for number in range(60))
        await drain(app)
        [queue] = await app.admin.queues()
        assert (queue.paused, queue.depth, ran) == (True, 60, [])
        await app.admin.resume("default")
        await drain(app)
        assert len(ran) == (await app.admin.stats()).processed == 60


async def test_workers_and_limits_show_what_is_running(app):
    release = asyncio.Event()

    @app.task(name="Wait", limit=Concurrency(2))
    async def wait(number):
        await release.wait()

    async def busy():
        return [each for each in await app.admin.workers() if each.busy]

    await wait.enqueue(7)
    async with app.worker(concurrency=3) as worker:
        [seen] = await until(busy)
        [limit] = await app.admin.limits()
        release.set()
    assert (seen.name, seen.state, seen.concurrency) == (worker.name, "running", 3)
    assert [(each.job.task, each.job.args) for each in seen.jobs] == [("Wait", [7])]
    assert (limit.n, limit.used, limit.held) == (2, 1, 0)
    assert await app.admin.workers() == []


async def test_a_sidekiq_process_counts_until_it_falls_silent(app, db):
    db.sadd("processes", "ruby", "expired")
    db.hset("ruby", mapping={"info": json.dumps({"queues": ["a"]}), "beat": time.time(), "busy": 1})
    work = {"queue": "a", "payload": {"class": "R", "jid": "j", "args": []}, "run_at": 1}
    db.hset("ruby:work", "t", json.dumps(work))
    [worker] = await app.admin.workers()
    assert (worker.jobs[0].job.task, (await app.admin.queues())[0].workers) == ("R", 1)
    db.hset("ruby", "beat", time.time() - 45)
    assert ((await app.admin.workers())[0].state, await app.admin.queues()) == ("silent", [])


async def test_history_is_sampled_once_however_many_workers_run(app, db):
    home = app.client.sessions.current().home.control
    samplers = [Sampler(lambda: [home]) for _ in range(3)]
    db.sadd("queues", "default")
    push(db, "T", enqueued_at=time.time() - 1000)
    for processed in (10, 25, 3):
        db.mset({"stat:processed": processed, "stat:failed": processed // 5})
        db.pexpire("wurk:turn:sample", 2)
        await until(lambda: not db.exists("wurk:turn:sample"))
        for sampler in samplers:
            await sampler.sweep()
    points = await app.admin.history()
    assert [(p.processed, p.failed, p.queued) for p in points] == [(15, 3, 1), (0, 0, 1)]
    assert points[0].latency == points[0].latencies["default"] == pytest.approx(1000, abs=60)


async def test_history_is_bounded_and_expires(app, db):
    home = app.client.sessions.current().home.control
    await home.submit_all(history.add(history.Sample(n, 0, 0, {})) for n in range(1000))
    assert db.llen("wurk:history:0") < 1000
    assert db.llen("wurk:history:60") <= 2
    assert leftovers(db) == []


async def test_cron_entries_are_listed_from_a_url_alone(app, url, db):
    app.cron("0 9 1 1 *", app.task(name="Report")(lambda: None), tz="Europe/Berlin", name="yearly")
    [declared] = await app.admin.cron()
    async with Wurk(url) as operator, app.worker():
        [seen] = await until(operator.admin.cron)
    assert (declared.active, seen.active, seen.next_at) == (False, True, declared.next_at)
    assert (seen.name, seen.task, seen.schedule) == (
        "yearly",
        "Report",
        "0 9 1 1 * (Europe/Berlin)",
    )
    assert leftovers(db) == []


async def test_jobs_that_limits_hold_back_are_counted_apart(app, monkeypatch):
    @app.task(limit=Concurrency(1, key=lambda customer: customer))
    async def narrow(customer): ...

    await narrow.enqueue_many([(customer,) for customer in "abc" * 5])
    stats = await app.admin.stats()
    assert (stats.queued, stats.held, stats.more_held) == (3, 12, False)

    await narrow.enqueue_many([(f"small-{n}",) for n in range(1200)] * 2 + [("large",)] * 50)
    assert [each.held for each in await app.admin.limits(5)] == [49, 4, 4, 4, 1]
    assert (await app.admin.stats()).held == 12 + 1200 + 49
    monkeypatch.setattr(overview, "GATES_COUNTED", 2)
    stats = await app.admin.stats()
    assert stats.more_held
    assert 0 < stats.held < 1200


def test_every_public_name_can_be_imported():
    assert [getattr(admin, name).__name__ for name in admin.__all__] == admin.__all__


async def test_many_limits_are_listed_once_each_up_to_the_number_asked_for(app):
    @app.task(limit=Concurrency(1, key=lambda customer: customer))
    async def narrow(customer): ...

    await narrow.enqueue_many([(customer,) for customer in range(250)] * 2)
    for asked, listed in ((130, 130), (500, 250)):
        limits = await app.admin.limits(asked)
        assert len(limits) == len({each.name for each in limits}) == listed
