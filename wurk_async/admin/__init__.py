"""`app.admin`: see what is stuck and why, and fix it. The command line and dashboard sit on it."""

import importlib
from typing import TYPE_CHECKING

from wurk_async.admin.admin import Admin
from wurk_async.admin.views import (
    CronEntry,
    HistoryPoint,
    JobInfo,
    LimitInfo,
    QueueInfo,
    RunningJob,
    Stats,
    WorkerInfo,
)

if TYPE_CHECKING:
    from wurk_async.admin.filters import Criteria
    from wurk_async.admin.job_set import JobSet
    from wurk_async.admin.set_views import BulkResult, FailureGroup, Failures, Page
else:

    def __getattr__(name: str) -> object:
        """The names that are about sets of jobs, which most commands never touch."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"Criteria": "filters", "JobSet": "job_set"}.get(name, "set_views")
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)


__all__ = [
    "Admin",
    "BulkResult",
    "Criteria",
    "CronEntry",
    "FailureGroup",
    "Failures",
    "HistoryPoint",
    "JobInfo",
    "JobSet",
    "LimitInfo",
    "Page",
    "QueueInfo",
    "RunningJob",
    "Stats",
    "WorkerInfo",
]
