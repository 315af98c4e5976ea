"""Paging and searching."""

import gc
import json
from datetime import UTC, datetime

import pytest

from tests.support.jobs import raw_job
from wurk_async import ConfigurationError, Wurk
from wurk_async.admin import job_set
from wurk_async.admin.shards import shards_of
from wurk_async.store.tags import key_prefix
from wurk_async.store.walks import SortedSet


async def all_pages(jobs, between=lambda page: None, **options):
    found, cursor = [], None
    while True:
        page = await jobs.page(cursor, **options)
        found += page.jobs
        between(page)
        if (cursor := page.cursor) is None:
            return found


def numbers(jobs):
    return [job.args[0] for job in jobs]


async def test_dead_jobs_come_latest_first_and_scheduled_ones_soonest_first(app, bury):
    bury(3)
    bury(3, key="schedule")
    assert numbers((await app.admin.dead.page()).jobs) == [2, 1, 0]
    assert numbers(await all_pages(app.admin.scheduled, limit=2)) == [3, 4, 5]


@pytest.mark.parametrize("score", [None, 4e9], ids=["apart", "one score"])
@pytest.mark.parametrize(("name", "key"), [("dead", "dead"), ("retries", "retry")])
async def test_paging_meets_each_job_once_while_the_set_changes(app, db, bury, score, name, key):
    raws = bury(300, key=key, score=score)

    def change(page):
        if seen := [raws[job.args[0]] for job in page.jobs if job.args[0] < 300]:
            db.zrem(key, *seen[::2])
        bury(2, key=key, score=score)

    found = numbers(await all_pages(getattr(app.admin, name), change, limit=7))
    assert sorted(number for number in found if number < 300) == list(range(300))


async def test_shards_under_a_prefix_read_as_one_set(url, db, bury):
    keys = [f"{key_prefix('p:', shard)}dead" for shard in range(3)]
    for turn in range(12):
        bury(100 + turn, key=keys[turn % 3])
    bury(5)
    db.set("p:wurk:shards", 3)
    async with Wurk(url, prefix="p:") as app:
        assert numbers(await all_pages(app.admin.dead, limit=333)) == list(range(1266))[::-1]
        assert (await app.admin.stats()).dead == 1266
        assert (await app.admin.dead.failures()).groups[0].count == 1266
        assert (await app.admin.dead.retry_all()).done == 1266
        assert db.llen(f"{key_prefix('p:', 1)}queue:default") == 422
        assert (await app.admin.clear("default")).done == 1266
    assert db.zcard("dead") == 5


@pytest.mark.parametrize(
    "text", ["*", "a.c", "[x]", "100%", 'say "hi"', "C:\\dir", "ZOË", "two\nlines", "4711"]
)
async def test_search_text_is_literal_and_ignores_case(app, db, text):
    db.zadd("dead", {raw_job("T", {"key": [f"<{text.lower()}>"]}): 1, raw_job("T", "abc x"): 2})
    [job] = (await app.admin.dead.page(text=text)).jobs
    assert job.args == [{"key": [f"<{text.lower()}>"]}]


async def test_search_looks_at_values_and_whole_ids_only(app, bury):
    bury(1, jid="abc987", error_message="Disk full")
    texts = ["disk FULL", "mail", "oserr", "abc987", "987", "created_at", "class"]
    assert [await app.admin.dead.count(text=text) for text in texts] == [1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("ascii_only", [True, False])
async def test_a_job_is_found_however_its_json_is_written(app, db, ascii_only):
    job = {"class": "Café", "jid": "j1", "args": ["a/b Straße\t", 2.5], "error_class": "E"}
    raw = json.dumps(job, ensure_ascii=ascii_only).replace("/", "\\/")
    db.zadd("dead", {raw.replace('"E"', '"\\u0045"' if ascii_only else '"E"'): 1, "[7": 2})
    wanted = [{"task": "Café"}, {"error": "E"}, {"id": "j1"}, {"queue": "default", "error": "E"}]
    texts = ["CAFÉ", "a/B", "STRASSE\t", "\t", "2.5", "[7", "malformedjob"]
    for criteria in wanted + [{"text": text} for text in texts]:
        assert await app.admin.dead.count(**criteria) == 1, criteria


async def test_a_walk_that_is_dropped_logs_no_error_of_the_page_read_ahead(app, db, bury, caplog):
    bury(1200)
    pages = SortedSet("dead", await shards_of(app.client)).walk()
    await anext(pages)
    await app.admin.dead.count()
    db.set("dead", "no longer a set")
    await anext(pages)
    await app.admin.stats()
    await pages.aclose()
    gc.collect()
    assert caplog.records == []


async def test_criteria_are_exact_and_combine(app, bury):
    bury(2, "Mail", "OSError")
    bury(3, "Mailer", "OSError", queue="low")
    bury(4, "Mail", "KeyError")
    dead = app.admin.dead
    assert await dead.count(task="Mail", error="OSError") == 2
    assert await dead.count(queue="low") == 3
    assert await dead.count(before=datetime.fromtimestamp(4e9 + 4, UTC)) == 4
    with pytest.raises(TypeError, match="tsak"):
        await dead.delete_all(tsak="Mail")
    with pytest.raises(ConfigurationError, match="empty"):
        await dead.delete_all(text="")
    with pytest.raises(ConfigurationError, match="cursor"):
        await dead.page("nonsense")
    assert await dead.count() == 9


async def test_a_search_that_runs_out_of_time_says_where_to_go_on(app, bury, monkeypatch):
    bury(1, "Needle")
    bury(20)
    monkeypatch.setattr(job_set, "PATIENCE", 0)
    assert numbers((await app.admin.dead.page(text="needle")).jobs) == [0]
    assert len((await app.admin.dead.page()).jobs) == 21
    bury(600)
    first = await app.admin.dead.page(text="needle")
    assert (first.jobs, first.total, first.scanned) == ([], 621, 500)
    assert numbers(await all_pages(app.admin.dead, text="needle")) == [0]


async def test_a_job_is_found_by_its_ref_or_its_id(app, bury):
    bury(700, score=4e9)
    dead = app.admin.dead
    job = (await dead.page()).jobs[9]
    assert await dead.get(job.ref) == await dead.get(job.id) == job
    assert (await dead.delete(job)).done == 1
    assert await dead.get(job.ref) is await dead.get(job.id) is None
    assert (await dead.delete(job)).done == 0


async def test_what_sidekiq_wrote_is_read(app, db):
    job = {"retry": True, "args": [2**70], "class": "Adapter", "wrapped": "Mailer", "jid": "j"}
    db.zadd("retry", {json.dumps(job | {"created_at": 1_700_000_000_000, "retry_count": 1}): 5})
    [found] = (await app.admin.retries.page()).jobs
    assert (found.task, found.queue, found.failures) == ("Mailer", "default", 2)
    assert (found.created_at.year, found.arguments) == (2023, str(2**70))


async def test_garbage_can_be_seen_and_deleted_but_not_retried(app, db):
    garbage = [b"\xff\x00", b"[1]", b"", b'{"class":1}', b"x" * 2_000_000]
    db.zadd("dead", dict(zip(garbage, [1, 1, "-inf", "inf", 1e300], strict=True)))
    dead = app.admin.dead
    jobs = await all_pages(dead, limit=1)
    assert [job.malformed for job in jobs] == [True] * 5
    assert [await dead.get(job.ref) for job in jobs] == jobs
    assert [await dead.get(job.id) for job in jobs] == jobs
    [group] = (await dead.failures()).groups
    assert (group.count, group.error_class) == (5, "MalformedJobError")
    assert (await dead.retry_all()).reasons == {"it is not a job": 5}
    assert (await dead.delete_all(task=group.task, error=group.error_class)).done == 5
