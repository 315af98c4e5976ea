import asyncio
import contextlib
import threading

import anyio
import pytest

from tests.support.jobs import HookLog, claimed, leftovers, queued
from tests.support.waiting import until
from wurk_async import PoisonPillError, Wurk, current_job
from wurk_async.store.channel import Channel
from wurk_async.worker import outbox, station
from wurk_async.worker import worker as worker_module
from wurk_async.worker.scheduler import Scheduler


async def test_running_jobs_finish_and_no_more_are_claimed(app, db):
    log = HookLog(app)

    @app.task
    async def until_stopping():
        await worker.stopping()

    await until_stopping.enqueue_many([()] * 5)
    async with (worker := app.worker(concurrency=2)):
        await until(lambda: len(log.started) == 2)
    assert (len(log.succeeded), len(queued(db))) == (2, 3)
    assert db.keys("*worker*") == db.keys("processes") == []


async def test_finished_jobs_are_all_settled_however_long_that_takes(app, db, monkeypatch):
    release, running, apply = asyncio.Event(), set(), Channel.apply

    @app.task(keep_result=True)
    async def job(n):
        running.add(n)
        await release.wait()
        running.remove(n)

    async def from_afar(*args):
        await asyncio.sleep(0.02)
        return await apply(*args)

    await job.enqueue_many((n,) for n in range(100))
    async with app.worker(concurrency=100, grace=0):
        await until(lambda: len(running) == 100)
        monkeypatch.setattr(Channel, "apply", from_afar)
        monkeypatch.setattr(outbox, "_MAX_OPS", 1)
        monkeypatch.setattr(worker_module, "_TIDY_UP", 0)
        monkeypatch.setattr(station, "_FLUSH_PATIENCE", 1)
        release.set()
        await until(lambda: not running)
    assert (queued(db), claimed(db), db.get("stat:processed")) == ([], [], b"100")


async def test_a_job_that_outlasts_the_grace_goes_to_the_front_with_no_hook(app, db):
    log = HookLog(app)

    @app.task(retries=0)
    async def forever(n):
        await asyncio.Event().wait()

    await forever.enqueue_many([(1,), (2,)])
    async with app.worker(concurrency=1, grace=0.05):
        await until(lambda: log.started)
    assert [(job["args"], "retry_count" in job) for job in queued(db)] == [
        ([1], False),
        ([2], False),
    ]
    assert log.retried == log.failed == log.succeeded == claimed(db) == []


async def test_a_thread_keeps_its_job_until_its_code_has_ended(app, db):
    entered, release = threading.Event(), threading.Event()

    @app.task
    def stuck():
        entered.set()
        release.wait(30)

    await stuck.enqueue()
    async with app.worker(grace=0):
        await until(entered.is_set)
    assert (len(claimed(db)), queued(db), db.scard("processes")) == (1, [], 1)
    release.set()
    await until(lambda: queued(db) and not db.exists("processes"))


async def test_a_thread_that_stops_when_asked_is_put_back(app, db):
    log, entered = HookLog(app), threading.Event()

    @app.task
    def polite():
        entered.set()
        while not current_job().stop_requested:
            threading.Event().wait(0.001)

    await polite.enqueue()
    async with app.worker(grace=0):
        await until(entered.is_set)
    await until(lambda: queued(db))
    assert log.succeeded == []


async def test_an_error_in_the_block_comes_out_as_it_is(app, db):
    with pytest.raises(KeyError):
        async with app.worker():
            raise KeyError
    assert leftovers(db) == []


async def test_a_cancelled_block_still_drains(app, db):
    log = HookLog(app)

    @app.task
    async def cancel_the_host():
        scope.cancel()
        await worker.stopping()

    await cancel_the_host.enqueue()
    with anyio.CancelScope() as scope:
        async with (worker := app.worker()):
            await anyio.sleep_forever()
    assert (len(log.succeeded), leftovers(db)) == (1, [])


async def test_jobs_that_arrive_as_workers_stop_are_never_stranded(app, db):
    ran = []

    @app.task
    async def note(n):
        ran.append(n)

    for n in range(20):
        async with app.worker() as worker:
            await worker.drained()
            arriving = asyncio.create_task(note.enqueue(n))
        await arriving
        assert claimed(db) == []
    assert ran + [job["args"][0] for job in queued(db)] == list(range(20))


async def test_a_worker_whose_duty_ends_stops_loudly(app, monkeypatch, caplog):
    entered = asyncio.Event()

    async def broken(self):
        await entered.wait()
        raise RuntimeError("the scheduler is gone")

    monkeypatch.setattr(Scheduler, "run", broken)
    with pytest.raises(RuntimeError, match="the scheduler is gone"):
        async with app.worker():
            entered.set()
            await asyncio.Event().wait()
    assert "CRITICAL" in caplog.text


async def test_an_async_task_behind_a_plain_decorator_is_stopped_like_any_other(app, db):
    entered = asyncio.Event()

    async def forever():
        entered.set()
        await asyncio.Event().wait()

    await app.task(name="Decorated")(lambda: forever()).enqueue()
    async with app.worker(grace=0):
        await entered.wait()
    assert (len(queued(db)), claimed(db)) == (1, [])


def test_a_job_that_keeps_ending_its_hosts_loop_reaches_the_poison_cap(url, db):
    app = Wurk(url)
    log = HookLog(app)

    async def leave():
        raise SystemExit

    @app.task
    async def exits_in_a_task_of_its_own():
        await asyncio.gather(leave())

    async def host():
        async with app.worker() as worker:
            await worker.drained()

    asyncio.run(exits_in_a_task_of_its_own.enqueue())
    for _ in range(6):
        with contextlib.suppress(SystemExit):
            asyncio.run(host())
    assert (log.final_errors, db.zcard("dead")) == ([PoisonPillError], 1)
