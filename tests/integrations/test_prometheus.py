import asyncio
import contextlib
import time

import pytest
from prometheus_client import CollectorRegistry

from tests.support.jobs import at_once, drain, push
from wurk_async import Concurrency, RetryLater, Wurk, current_job
from wurk_async.integrations import prometheus


@pytest.fixture
def registry(app):
    registry = CollectorRegistry()
    prometheus.install(app, registry)
    return registry


def samples(registry, name, *labels):
    return {
        tuple(sample.labels[label] for label in labels): sample.value
        for metric in registry.collect()
        for sample in metric.samples
        if sample.name == name
    }


async def test_each_attempt_is_counted_once_by_how_it_ended(app, registry):
    prometheus.install(app, registry)

    @app.task(name="Job", queue="q", retries=at_once(1))
    async def job(how):
        if how == "later":
            raise RetryLater(3600)
        if how == "cancel":
            await app.job(current_job().id).cancel()
        if how != "fine":
            await asyncio.Event().wait()

    for how in ("fine", "fine", "later", "cancel"):
        await job.enqueue(how)
    await job.override(timeout=0.05).enqueue("slow")
    await drain(app)
    outcomes = {"succeeded": 2, "postponed": 1, "cancelled": 1, "retried": 1, "failed": 1}
    assert samples(registry, "wurk_attempts_total", "task", "queue", "outcome") == {
        ("Job", "q", outcome): count for outcome, count in outcomes.items()
    }
    assert samples(registry, "wurk_attempt_duration_seconds_count", "task") == {("Job",): 6}
    assert samples(registry, "wurk_attempt_duration_seconds_sum")[()] > 0.05


async def test_a_success_is_what_the_worker_takes_for_one(app):
    @app.middleware
    async def overrule(job, call_next):
        with contextlib.suppress(KeyError):
            result = await call_next(job)
            assert result != "refused"
            return result

    @app.task(name="Job", retries=0)
    async def job(how):
        return {"fine": 1, "refused": "refused", "no JSON": object()}[how]

    prometheus.install(app, registry := CollectorRegistry())
    for variant in (job.override(keep_result=True), job):
        await variant.enqueue_many([("fine",), ("forgiven",), ("refused",), ("no JSON",)])
        await drain(app)
    stats = await app.admin.stats()
    assert (stats.processed, stats.failed) == (8, 3)
    assert samples(registry, "wurk_attempts_total", "outcome") == {
        ("succeeded",): 5,
        ("failed",): 3,
    }


async def test_the_wait_counts_from_when_a_job_was_due(app, registry, db):
    app.task(name="Job")(lambda: None)
    push(db, "Job", enqueued_at=time.time() - 100)
    await drain(app)
    assert 100 <= samples(registry, "wurk_attempt_wait_seconds_sum")[()] < 200


async def test_names_from_payloads_never_become_labels(app, registry, db):
    for number in range(5):
        push(db, f"Made up {number}", retry=0)
    await drain(app)
    assert samples(registry, "wurk_attempts_total", "task") == {("(unknown)",): 5}
    assert samples(registry, "wurk_jobs", "state")["dead",] == 5


async def test_jobs_that_a_limit_holds_back_are_a_state(app, registry):
    await app.task(name="Job", limit=Concurrency(1))(lambda: None).enqueue_many([()] * 4)
    states = samples(registry, "wurk_jobs", "state")
    assert (states["queued",], states["held",]) == (1, 3)


async def test_queues_past_the_cap_share_one_series(app, registry, monkeypatch):
    monkeypatch.setattr(prometheus, "MOST_QUEUES", 2)
    for queue in "abcc":
        await app.remote("Job", queue=queue).enqueue()
    await app.admin.pause("a")
    async with app.worker(queues="z"):
        depths = samples(registry, "wurk_queue_depth", "queue")
        assert depths == {("z",): 0, ("a",): 1, ("(other)",): 3}
        assert samples(registry, "wurk_queue_latency_seconds", "queue")["a",] > 0
        assert samples(registry, "wurk_queue_paused", "queue")["a",] == 1
        assert samples(registry, "wurk_workers") == {(): 1}


def test_a_scrape_in_an_outage_says_so_and_gives_no_stale_gauge(own_server):
    server, registry = own_server(), CollectorRegistry()
    prometheus.install(Wurk(server.url), registry)
    assert registry.get_sample_value("wurk_redis_up") == 1
    server.stop()
    assert [(s.name, s.value) for m in registry.collect() for s in m.samples] == [
        ("wurk_redis_up", 0)
    ]
