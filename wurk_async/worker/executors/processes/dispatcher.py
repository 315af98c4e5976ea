"""Runs one attempt in a child, so that to middleware and hooks it is a call like any other."""

import asyncio
import pickle
import time
from typing import Any

from wurk_async.client.client import Client
from wurk_async.model import luggage, time_limits
from wurk_async.model.errors import SerializationError
from wurk_async.worker.alarm import Alarm
from wurk_async.worker.attempt import Attempt
from wurk_async.worker.executors.processes import wire
from wurk_async.worker.executors.processes.child import Child
from wurk_async.worker.executors.processes.pool import Pool
from wurk_async.worker.executors.recycling import Recycling

# A job with a time limit waits this long for an import that hangs before its own time runs.
_LONGEST_START = 300.0


class Dispatcher:
    def __init__(self, client: Client, alarm: Alarm, recycling: Recycling) -> None:
        self._registry = client.registry
        self._alarm = alarm
        self.pool = Pool(client, recycling)

    async def run(self, job: Attempt) -> Any:
        request = self._request(job)
        while True:
            child = self.pool.take_idle(job.spec) or await self._take_off_the_clock(job)
            child.on_waiting = slot = _Slot(job)
            try:
                answer = await child.ask(request)
            finally:
                slot(False)
                child.on_waiting = None
            if answer is not None:
                break
            if not child.never_heard:
                raise child.cause_of_death()
        report, seconds = answer
        self.pool.finished(child, seconds)
        if report.meta and (meta := wire.unpickled(report.meta)) is not None:
            job.meta.clear()
            job.meta.update(meta)
        return report.outcome(kept=bool(job.settings.keep_result))

    def _request(self, job: Attempt) -> bytes:
        keep, registry = job.settings.keep_result, self._registry
        readers = registry.middleware or registry.hooks.success or job.spec.hooks.success
        wants_result = bool(keep or readers or "wurk" in job.fields)
        details = job.fields, job.args, job.kwargs, keep, job.is_last_attempt, job.shard
        try:
            return wire.pack(wire.RUN, job.spec.name, wants_result, details, luggage.pack())
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise SerializationError(
                f"the arguments or meta of {job.name} cannot be sent to its process: {error}"
            ) from None

    async def _take_off_the_clock(self, job: Attempt) -> Child:
        """The wait for a child counts against `deadline`, but not against `max_runtime`."""
        asked_at = time.time()
        self._set_alarm(job, job.started_at + _LONGEST_START)
        try:
            return await self.pool.take(job.spec)
        finally:
            job.started_at += time.time() - asked_at
            self._set_alarm(job, job.started_at)

    def _set_alarm(self, job: Attempt, start: float) -> None:
        timeout = job.settings.timeout
        if timeout and (expiry := time_limits.of_run(job.fields, timeout, start)):
            self._alarm.set(job, expiry, time.time())


class _Slot:
    """Frees a job's slot for as long as its child says that it waits for another job."""

    _resumed: asyncio.Event | None = None

    def __init__(self, job: Attempt) -> None:
        self._job = job

    def __call__(self, waiting: bool) -> None:
        if waiting and not self._resumed:
            self._resumed = asyncio.Event()
            self._task = asyncio.Task(self._job.wait_without_slot(self._resumed))
        elif self._resumed and not waiting:
            self._resumed.set()
            self._resumed = None
