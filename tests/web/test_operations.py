import asyncio

from tests.support.jobs import raw_job
from tests.support.waiting import until
from wurk_async import StoreUnavailableError
from wurk_async.admin import BulkResult
from wurk_async.web import operations as module
from wurk_async.web.operations import Operations


async def test_a_long_action_outlives_its_request_runs_once_and_reports_how_far_it_got():
    operations, outage = Operations(), asyncio.Event()

    async def work(progress):
        await progress(BulkResult(total=9, scanned=4, done=4))
        await outage.wait()
        raise StoreUnavailableError("Redis is unreachable")

    operation = await operations.start("same", "retry", "dead jobs", work)
    assert await operations.start("same", "retry", "dead jobs", work) is operation
    assert (operations.to_show(None), operation.running) == ([operation], True)

    outage.set()
    await operation.task
    assert (operation.result.done, operation.error) == (4, "Redis is unreachable")
    assert (operations.to_show(None), operations.to_show(operation.id)) == ([], [operation])


async def test_an_action_waits_for_a_page_but_not_for_ever(app, db, monkeypatch):
    db.zadd("dead", {raw_job("T", number): number for number in range(1200)})
    operations = Operations()

    def delete(progress):
        return app.admin.dead.delete_all(progress=progress)

    monkeypatch.setattr(module, "_LONGEST_PAUSE", 3600)
    with operations.giving_way():
        operation = await operations.start("key", "delete", "dead jobs", delete)
        await until(lambda: operation.result.done)
        assert await app.admin.dead.count() == 700
        monkeypatch.setattr(module, "_LONGEST_PAUSE", 0.01)
    with operations.giving_way():
        await operation.task
    assert operation.result.done == 1200
