"""What the calls on a set of jobs return, in the manner of `views.py`."""

from dataclasses import dataclass, field
from datetime import datetime

from wurk_async.admin.views import JobInfo


@dataclass(frozen=True)
class Page:
    """Only `cursor is None` marks the end: a search that ran out of time gives a short page."""

    jobs: list[JobInfo]
    cursor: str | None
    # The size of the whole set, and how many of its jobs this call looked at.
    total: int
    scanned: int


@dataclass(frozen=True)
class FailureGroup:
    """`sample` is its latest job, or `None` if that has just left the set."""

    task: str
    error_class: str
    count: int
    first_at: datetime
    last_at: datetime
    sample: JobInfo | None


@dataclass(frozen=True)
class Failures:
    """The largest groups among `covered` of the set's `total` jobs, of `group_count` in all."""

    groups: list[FailureGroup]
    group_count: int
    covered: int
    total: int
    complete: bool


@dataclass(frozen=True)
class BulkResult:
    """Of about `total` jobs to look at, `scanned` were. `reasons` says why some were `skipped`."""

    total: int = 0
    scanned: int = 0
    done: int = 0
    skipped: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
