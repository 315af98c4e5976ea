import asyncio
import html
import re

import pytest

from tests.support.jobs import push, queued
from tests.support.waiting import until
from wurk_async import Concurrency, Wurk
from wurk_async.web import dashboard, visit

PAGES = (
    *("", "?span=604800", "queues", "workers", "failures", "failures?set=retries"),
    *("dead", "retries", "scheduled", "dead?text=x", "cron", "limits", "batches"),
)


async def text_of(client, path):
    page = (await client.get(path)).raise_for_status().text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def address(response, pattern):
    return html.unescape(re.search(pattern + r'="([^"]+)"', response.text)[1])


async def test_every_page_answers_on_an_empty_server(client):
    for path in PAGES:
        assert "Overview" in await text_of(client, f"/{path}")


async def test_jobs_that_a_limit_holds_back_show_beside_the_queues(app, client):
    assert "hold back" not in await text_of(client, "/queues")
    await app.task(name="Narrow", limit=Concurrency(1))(lambda: None).enqueue_many([()] * 4)
    assert "Held 3 by limits" in await text_of(client, "/")
    assert "Limits hold back 3 jobs" in await text_of(client, "/queues")
    question = await text_of(client, "/queue/clear?name=default")
    assert "those that limits hold back" in question
    assert "Delete 1 job?" not in question


async def test_a_busy_system_shows_on_its_pages(app, client, db):
    release = asyncio.Event()

    @app.task(name="Resize", limit=Concurrency(1))
    async def resize(path):
        await release.wait()

    app.cron("0 9 1 1 *", resize, args=["yearly"])
    push(db, "Orphan", queue="forgotten")
    db.sadd("queues", "forgotten")
    async with app.batch(description="Catalogue"):
        await resize.enqueue_many([("cat.jpg",)] * 3)
    expected = {
        "/workers": 'Resize "cat.jpg"',
        "/limits": "1 at once 1 2",
        "/batches": "0 of 3",
        "/cron": "0 9 1 1 *",
        "/queues": "forgotten No worker 1",
        "/queue?name=forgotten": "Orphan",
        "/": "Jobs are waiting where no worker looks: forgotten",
    }
    async with app.worker(grace=0):
        for path, words in expected.items():

            async def shown(path=path, words=words):
                return words in await text_of(client, path)

            await until(shown)


async def test_paging_shows_each_job_once(client, bury):
    bury(120)
    seen, path = [], "/dead"
    while path:
        response = await client.get(path)
        seen += re.findall(r'<code class="line">(\d+)</code>', response.text)
        path = 'rel="next"' in response.text and address(response, 'rel="next" href')
    assert seen == [str(n) for n in reversed(range(120))]


async def test_bytes_that_are_no_job_can_be_read_and_deleted(app, client, db, bury):
    db.zadd("dead", {b"\xff{not json": 1})
    bury(1, task="Half \ud800 a pair", meta={"\ud800": "\ud800"})
    for path in ("/", "/failures", "/dead"):
        await text_of(client, path)
    for job in (await app.admin.dead.page()).jobs:
        assert job.id in await text_of(client, f"/dead/job?ref={job.ref}")
        await client.post(f"/dead/job/delete?ref={job.ref}")
    await until(lambda: not db.zcard("dead"))


async def test_a_scheduled_job_runs_now_and_only_once(app, client, bury, db):
    bury(2, key="schedule")
    action = address(await client.get("/scheduled"), 'method="post" action')
    await client.post(action)
    assert [job["args"] for job in await until(lambda: queued(db))] == [[0]]
    again = await client.post(action)
    assert (again.status_code, "no longer among" in again.text) == (404, True)


async def test_a_deletion_spares_what_died_after_it_was_asked_about(client, bury, db):
    bury(30)
    bury(4, error="KeyError")
    question = await client.get("/dead/all/delete?task=Mail&error=OSError")
    assert "Delete 30 jobs?" in question.text
    bury(2)
    await client.post(address(question, 'method="post" action'))
    await until(lambda: db.zcard("dead") == 6)


async def test_a_group_without_an_error_is_not_every_job_of_its_task(client, bury, db):
    bury(3, error="")
    bury(2)
    await client.post(address(await client.get("/failures"), 'method="post" action'))
    await until(lambda: len(queued(db)) == 3)
    assert db.zcard("dead") == 2


async def test_a_queue_of_any_name_is_paused_and_cleared(app, client, db):
    name = "../a b&c#"
    await app.remote("Task", queue=name).enqueue()
    await client.post("/queue/pause", params={"name": name})
    assert "Paused" in await text_of(client, "/queues")
    question = await client.get("/queue/clear", params={"name": name})
    assert "Delete 1 job?" in question.text
    await client.post(address(question, 'method="post" action'))
    await until(lambda: not queued(db, name))


@pytest.mark.parametrize(
    "request_line",
    [
        *("GET /?span=7", "GET /batches?offset=-1", "GET /dead?cursor=x", "GET /queue"),
        *("POST /dead/all/delete?taks=Mail", "POST /dead/all/delete?text=+"),
        *("POST /dead/all/delete?before=soon", "POST /dead/job/delete?ref="),
        *("GET /dead/job?ref=edited", "GET /dead/job?ref=a~b~c"),
    ],
)
async def test_a_bad_request_is_explained_and_changes_nothing(client, bury, db, request_line):
    bury(2)
    response = await client.request(*request_line.split())
    assert (response.status_code, "Nothing was changed" in response.text) == (400, True)
    assert db.zcard("dead") == 2


async def test_an_outage_gives_a_page_that_keeps_the_password(own_server, client_of, monkeypatch):
    monkeypatch.setattr(visit, "PATIENCE", 0.3)
    server = own_server()
    server.stop()
    async with Wurk(server.url.replace("//", "//:hunter2@")) as app:
        client = client_of(dashboard(app, auth=None))
        response = await client.get("/")
        assert (response.status_code, "Redis is not answering" in response.text) == (503, True)
        assert "hunter2" not in response.text
        server.start()
        assert "hunter2" not in (await client.get("/")).text
