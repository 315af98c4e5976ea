"""Ties an app's declarations to its connections."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from wurk_async.client.producer import Producer
from wurk_async.client.sessions import Sessions
from wurk_async.model.codec.calls import Slot
from wurk_async.model.errors import StoreError
from wurk_async.model.job import Job
from wurk_async.model.registry import Registry
from wurk_async.store import records
from wurk_async.store.server import Server

if TYPE_CHECKING:
    from wurk_async.client.batch import Batch

_PROGRESS_PATIENCE = 0.5


class Client:
    def __init__(self, registry: Registry, server: Server, shards: int) -> None:
        self.registry = registry
        self.sessions = Sessions(server, shards)
        self.producer = Producer(self)

    def batch(self, batch_id: str) -> "Batch":
        from wurk_async.client.batch import Batch

        return Batch(self, batch_id)

    async def report_progress(self, job: Job, report: bytes) -> None:
        control = self.sessions.current().on(job.shard).control
        sending = control.submit(records.progress(job.id, job.fields["jid"], job.attempt, report))
        # Progress is a courtesy: an outage must neither fail the job nor hold it up for long.
        with contextlib.suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_PROGRESS_PATIENCE):
                await sending

    def result_slot(self, task_name: str) -> Slot:
        spec = self.registry.tasks.get(task_name)
        return spec.codec.result if spec else Slot(f"the result of {task_name}")
