import asyncio
from types import SimpleNamespace

import pytest

from tests.support.jobs import HookLog, claimed, members, private_lists, push, queued, raw_job
from tests.support.waiting import until
from wurk_async import PoisonPillError, Wurk
from wurk_async.store import presence
from wurk_async.worker import reconciler as module
from wurk_async.worker.reconciler import Reconciler

CONFIRM = 30


@pytest.fixture
async def scene(app, db, monkeypatch):
    """A worker whose slots but one are busy, and a reconciler on a clock that the test moves."""
    scene = SimpleNamespace(now=0.0, release=asyncio.Event(), started=[])
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: scene.now))

    @app.task(name="Hold")
    async def hold():
        scene.started.append(1)
        await scene.release.wait()

    scene.running = push(db, "Hold")
    async with app.worker(concurrency=1, reconcile_confirm=10**6) as worker:
        await until(lambda: scene.started)
        [scene.list] = private_lists(db)
        scene.station = worker.stations[0]
        reconciler = Reconciler(scene.station.pipeline, scene.station.fetcher, CONFIRM)

        async def sweep_at(now):
            scene.now = now
            return await reconciler.sweep()

        scene.sweep_at = sweep_at
        yield scene
        scene.release.set()


async def test_a_healthy_sweep_reads_no_payload(scene, db):
    db.config_resetstat()
    assert await scene.sweep_at(0) == await scene.sweep_at(CONFIRM) == 0
    assert "cmdstat_lrange" not in db.info("commandstats")


async def test_a_stray_goes_to_the_front_once_it_is_confirmed(scene, db):
    push(db, "Hold", "waiting")
    db.lpush(scene.list, raw_job("Hold", "stray"))
    assert [await scene.sweep_at(at) for at in (0, CONFIRM - 1, CONFIRM)] == [0, 0, 1]
    assert [job["args"] for job in queued(db)] == [["stray"], ["waiting"]]
    assert claimed(db) == [scene.running]


async def test_a_running_job_does_not_vouch_for_its_twin(scene, db):
    db.lpush(scene.list, scene.running)
    assert [await scene.sweep_at(at) for at in (0, CONFIRM, 2 * CONFIRM)] == [0, 1, 0]
    assert claimed(db) == [scene.running]


async def test_no_more_copies_move_than_both_sightings_saw(scene, db):
    twin = raw_job("Hold")
    db.lpush(scene.list, twin)
    await scene.sweep_at(0)
    db.lpush(scene.list, twin, twin)
    assert [await scene.sweep_at(at) for at in (CONFIRM, CONFIRM + 1, 2 * CONFIRM)] == [1, 0, 2]


async def test_what_was_held_in_between_starts_afresh(scene, db):
    stray = raw_job("Hold")
    [lane] = scene.station.fetcher.queues[0].lanes
    db.lpush(scene.list, stray)
    await scene.sweep_at(0)
    lane.held.append(stray)
    await scene.sweep_at(10)
    lane.held.remove(stray)
    assert [await scene.sweep_at(at) for at in (CONFIRM, 2 * CONFIRM)] == [0, 1]


async def test_claims_that_hide_a_strays_length_do_not_restart_its_wait(scene, db):
    [lane] = scene.station.fetcher.queues[0].lanes
    db.lpush(scene.list, raw_job("Hold", "stray"))
    await scene.sweep_at(0)
    lane.held.append(just_claimed := raw_job("Hold"))
    await scene.sweep_at(10)
    lane.held.remove(just_claimed)
    assert await scene.sweep_at(CONFIRM) == 1


async def test_long_lists_are_read_whole_in_several_steps(scene, db):
    lists = {f"queue:q|w|{n}": [b"%d-%d" % (n, i) for i in range(300)] for n in range(5)}
    for name, payloads in lists.items():
        db.rpush(name, *payloads)
    assert await presence.read_lists(scene.station.pipeline, lists) == lists


async def test_a_claim_between_the_two_reads_counts_as_held(scene, db, monkeypatch):
    late = raw_job("Hold")
    [lane] = scene.station.fetcher.queues[0].lanes
    db.lpush(scene.list, late)
    await scene.sweep_at(0)
    read_lists = presence.read_lists

    async def read_then_claim(*args):
        lists = await read_lists(*args)
        lane.held.append(late)
        return lists

    monkeypatch.setattr(presence, "read_lists", read_then_claim)
    assert await scene.sweep_at(CONFIRM) == 0
    assert late in claimed(db)


async def test_a_payload_that_strands_itself_every_time_reaches_the_poison_cap(scene, app, db):
    log = HookLog(app)
    push(db, "Hold")
    for round_ in range(5):
        db.lmove("queue:default", scene.list, "RIGHT", "LEFT")
        await scene.sweep_at(100 * round_)
        assert await scene.sweep_at(100 * round_ + CONFIRM) == 1
    scene.release.set()
    await until(lambda: log.failed)
    assert log.final_errors == [PoisonPillError]
    assert members(db, "dead")[0]["error_class"] == "PoisonPillError"


async def test_a_stray_survives_its_neighbours_being_acknowledged_together(app, db):
    release, ran = asyncio.Event(), []

    @app.task(name="Hold")
    async def hold(n):
        await release.wait()
        ran.append(n)

    await hold.enqueue_many((n,) for n in range(10))
    async with app.worker(concurrency=10, reconcile_confirm=0.2):
        await until(lambda: len(claimed(db)) == 10)
        db.rpush(private_lists(db)[0], raw_job("Hold", "stray"))
        release.set()
        await until(lambda: "stray" in ran)
    assert len(ran) == 11


async def test_a_job_whose_blocking_claim_lost_its_reply_runs_and_uses_no_attempt(proxy, db):
    async with Wurk(proxy.url) as app:
        log = HookLog(app)
        app.task(name="Once", retries=0)(lambda: None)
        async with app.worker(reconcile_confirm=0.3):
            await until(lambda: db.info("clients")["blocked_clients"])
            proxy.drop_reply(b"BLMOVE", reply=b"Once")
            push(db, "Once")
            await until(lambda: log.succeeded)
    assert (proxy.dropped, len(log.started), log.retried, log.failed) == (1, 1, [], [])


@pytest.mark.parametrize("close", [True, False], ids=["cut", "silent"])
async def test_a_batch_whose_claim_lost_its_reply_runs_once_and_in_order(proxy, db, close):
    async with Wurk(proxy.url) as app:
        ran = []

        @app.task(name="Once", retries=0)
        async def once(n):
            ran.append(n)

        for n in range(30):
            push(db, "Once", n)
        proxy.drop_reply(b"claim.take", reply=b"Once", close=close)
        async with app.worker(reconcile_confirm=0.1) as worker:
            await worker.drained()
    assert (proxy.dropped, ran) == (1, list(range(30)))


async def test_a_settle_that_meets_an_outage_is_sent_when_redis_returns(proxy, db, caplog):
    async with Wurk(proxy.url) as app:
        log = HookLog(app)

        @app.task(retries=0)
        async def fail():
            proxy.refuse()
            proxy.cut()
            raise ValueError

        await fail.enqueue()
        async with app.worker(reconcile_confirm=0.05):
            await until(lambda: "unreachable" in caplog.text)
            assert len(claimed(db)) == 1
            proxy.accept()
            await until(lambda: log.failed)
    assert (len(log.started), db.zcard("dead")) == (1, 1)
