"""Prometheus: what this process's workers do, and the state of the whole system.

Anyone who can enqueue chooses a task's name and a queue's, so neither becomes a label unchecked.
Attempts are labelled with declared tasks and served queues only, and gauges with a capped number.
"""

import asyncio
import functools
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from wurk_async.admin import QueueInfo, Stats
from wurk_async.app import Wurk
from wurk_async.client import blocking
from wurk_async.model import extras, payload
from wurk_async.model.errors import RetryLater, WurkError
from wurk_async.model.hooks import CallNext
from wurk_async.model.job import Job

with extras.required("prometheus"):
    from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram
    from prometheus_client.core import GaugeMetricFamily, Metric

MOST_QUEUES = 200
_UNKNOWN_TASK = "(unknown)"
_OTHER_QUEUES = "(other)"
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200)
# Well within Prometheus's own ten seconds, so an outage does not cost the other metrics.
_PATIENCE = 2.0

_installed: WeakKeyDictionary[Wurk, list[CollectorRegistry]] = WeakKeyDictionary()


def install(app: Wurk, registry: CollectorRegistry = REGISTRY) -> None:
    """Adds the attempts' metrics and a `SystemCollector`. A second call changes nothing."""
    if registry in _installed.setdefault(app, []):
        return
    attempts = _Attempts(app, registry)
    registry.register(SystemCollector(app))
    _installed[app].append(registry)
    # Outermost, so that it sees what the worker will.
    app.client.registry.middleware.insert(0, attempts.timed)
    app.on_retry(attempts.retried)
    app.on_failure(attempts.failed)


class _Attempts:
    """Successes are counted by the middleware: an `on_success` hook costs each job a round trip."""

    def __init__(self, app: Wurk, registry: CollectorRegistry) -> None:
        self._declared = app.client.registry.tasks
        labels = ["task", "queue"]
        count = Counter(
            "wurk_attempts", "Attempts, by how they ended.", [*labels, "outcome"], registry=registry
        )
        duration, wait = (
            Histogram(name, meaning, labels, registry=registry, buckets=_BUCKETS)
            for name, meaning in {
                "wurk_attempt_duration_seconds": "How long attempts ran.",
                "wurk_attempt_wait_seconds": "From when attempts were due until they started.",
            }.items()
        )
        # Finding a series takes longer than adding to it.
        self._count = functools.cache(count.labels)
        self._duration, self._wait = functools.cache(duration.labels), functools.cache(wait.labels)
        self._left_to_hook = ContextVar("wurk_async.prometheus", default=False)

    async def timed(self, job: Job, call_next: CallNext) -> Any:
        labels, now = self._labels(job), time.time()
        self._wait(*labels).observe(max(now - (payload.due_at(job.fields) or now), 0))
        began = time.perf_counter()
        try:
            result = await call_next(job)
        except RetryLater:
            if job.stop_reason is None:
                self._ended(job, "postponed")
            raise
        finally:
            self._duration(*labels).observe(time.perf_counter() - began)
            if (stop_reason := job.stop_reason) in ("cancelled", "put_back"):
                self._ended(job, stop_reason)
        if stop_reason is None and job.settings.keep_result:
            self._count_once_kept(job)
        elif stop_reason is None:
            self._count(*labels, "succeeded").inc()
        return result

    def _count_once_kept(self, job: Job) -> None:
        """A result that cannot be stored still fails its job."""
        self._left_to_hook.set(True)
        if self._kept not in (hooks := self._declared[job.name].hooks.success):
            hooks.append(self._kept)

    async def _kept(self, job: Job, result: object) -> None:
        if self._left_to_hook.get():
            self._ended(job, "succeeded")

    async def retried(self, job: Job, error: BaseException) -> None:
        self._ended(job, "retried")

    async def failed(self, job: Job, error: BaseException) -> None:
        self._ended(job, "failed")

    def _ended(self, job: Job, outcome: str) -> None:
        self._count(*self._labels(job), outcome).inc()

    def _labels(self, job: Job) -> tuple[str, str]:
        return job.name if job.name in self._declared else _UNKNOWN_TASK, job.queue


class SystemCollector:
    """Reads Redis at each scrape. It needs no worker and no task."""

    def __init__(self, app: Wurk) -> None:
        self._admin = app.admin

    def describe(self) -> Iterable[Metric]:
        """Without this, registering would collect, and so connect."""
        return [_up(0), *_totals(Stats(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)), *_per_queue([])]

    def collect(self) -> Iterable[Metric]:
        try:
            stats, queues = blocking.run(self._read())
        except (WurkError, TimeoutError):
            return [_up(0)]
        return [_up(1), *_totals(stats), *_per_queue(_capped(queues))]

    async def _read(self) -> tuple[Stats, list[QueueInfo]]:
        async with asyncio.timeout(_PATIENCE):
            return await self._admin.stats(), await self._admin.queues()


def _up(value: int) -> Metric:
    return GaugeMetricFamily("wurk_redis_up", "Whether Redis answered this scrape.", value)


def _totals(stats: Stats) -> Iterator[Metric]:
    jobs = GaugeMetricFamily("wurk_jobs", "Jobs in each state.", labels=["state"])
    for state in ("queued", "held", "running", "scheduled", "retrying", "dead"):
        jobs.add_metric([state], getattr(stats, state))
    yield jobs
    yield GaugeMetricFamily("wurk_workers", "Live workers.", stats.workers)
    yield GaugeMetricFamily("wurk_slots", "How many jobs they can run at once.", stats.slots)


def _per_queue(queues: list[QueueInfo]) -> Iterator[Metric]:
    for name, field, meaning in (
        ("wurk_queue_depth", "depth", "Jobs waiting."),
        ("wurk_queue_latency_seconds", "latency", "How long the next job has waited."),
        ("wurk_queue_workers", "workers", "Workers that serve it."),
        ("wurk_queue_paused", "paused", "Whether it is paused."),
    ):
        gauge = GaugeMetricFamily(name, meaning, labels=["queue"])
        for queue in queues:
            gauge.add_metric([queue.name], float(getattr(queue, field)))
        yield gauge


def _capped(queues: list[QueueInfo]) -> list[QueueInfo]:
    """Served queues first, and then by name, so the same ones are kept from scrape to scrape."""
    ranked = sorted(queues, key=lambda q: (q.name == _OTHER_QUEUES, not q.workers, q.name))
    kept, rest = ranked[:MOST_QUEUES], ranked[MOST_QUEUES:]
    if rest:
        depth, latency = sum(q.depth for q in rest), max(q.latency for q in rest)
        kept.append(QueueInfo(_OTHER_QUEUES, depth, latency, False, min(q.workers for q in rest)))
    return kept
