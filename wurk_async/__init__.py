"""An asyncio-native background job runner on Redis."""

import importlib
from typing import TYPE_CHECKING

from wurk_async.app import Wurk
from wurk_async.client.environment import TaskEnvironment
from wurk_async.client.handle import JobHandle
from wurk_async.client.task import Task
from wurk_async.integrations import sentry_once_initialised
from wurk_async.model.errors import (
    ConfigurationError,
    DeadlineExceededError,
    JobCancelledError,
    JobFailedError,
    MalformedJobError,
    NonRecoverableError,
    PoisonPillError,
    QueueTimeoutError,
    ResultNotKeptError,
    RetryLater,
    SerializationError,
    StoreError,
    StoreUnavailableError,
    TaskExitedError,
    TaskKilledError,
    TaskTimeoutError,
    UnknownTaskError,
    WorkerLostError,
    WurkError,
)
from wurk_async.model.hooks import CallNext
from wurk_async.model.job import Job, current_job
from wurk_async.model.policies import Backoff, Concurrency, Debounce, Rate, RetryStrategy, Timeout
from wurk_async.model.registry import Registry

if TYPE_CHECKING:
    from wurk_async.client.batch import Batch
    from wurk_async.client.status import JobStatus, Progress
    from wurk_async.store.batches import BatchStatus
    from wurk_async.worker.worker import Worker
else:
    # A program that only enqueues never pays for importing these.
    _MODULES = {
        "Batch": "client.batch",
        "BatchStatus": "store.batches",
        "JobStatus": "client.status",
        "Progress": "client.status",
        "Worker": "worker.worker",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_MODULES]


Registry.automatic["sentry_sdk"] = sentry_once_initialised

__all__ = [
    "Backoff",
    "Batch",
    "BatchStatus",
    "CallNext",
    "Concurrency",
    "ConfigurationError",
    "DeadlineExceededError",
    "Debounce",
    "Job",
    "JobCancelledError",
    "JobFailedError",
    "JobHandle",
    "JobStatus",
    "MalformedJobError",
    "NonRecoverableError",
    "PoisonPillError",
    "Progress",
    "QueueTimeoutError",
    "Rate",
    "ResultNotKeptError",
    "RetryLater",
    "RetryStrategy",
    "SerializationError",
    "StoreError",
    "StoreUnavailableError",
    "Task",
    "TaskEnvironment",
    "TaskExitedError",
    "TaskKilledError",
    "TaskTimeoutError",
    "Timeout",
    "UnknownTaskError",
    "Worker",
    "WorkerLostError",
    "Wurk",
    "WurkError",
    "current_job",
]
