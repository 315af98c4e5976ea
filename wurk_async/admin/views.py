"""What `app.admin` returns. Times are in UTC and durations in seconds.

Any text here may have come from a job, so whoever shows it must escape it.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from wurk_async.model import payload, retry, stored
from wurk_async.model.failure import Failure

_YEAR_9999 = 253_370_764_800


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(max(0, min(seconds, _YEAR_9999)), UTC)


@dataclass(frozen=True)
class Stats:
    """`processed` counts attempts, the `failed` ones too. `latency` is the slowest queue's.

    Jobs that a limit holds back are `held`, and in no queue. With `more_held`, there are too
    many keys of limits to count them all.
    """

    processed: int
    failed: int
    queued: int
    held: int
    running: int
    scheduled: int
    retrying: int
    dead: int
    workers: int
    slots: int
    latency: float
    more_held: bool = False


@dataclass(frozen=True)
class HistoryPoint:
    """The attempts of the `seconds` that ended `at`, and the queues at that moment."""

    at: datetime
    seconds: float
    processed: int
    failed: int
    queued: int
    latency: float
    # Of the slowest queues.
    latencies: dict[str, float]


@dataclass(frozen=True)
class QueueInfo:
    """`latency` is how long its next job has waited; `workers`, how many serve it."""

    name: str
    depth: int
    latency: float
    paused: bool
    workers: int


@dataclass(frozen=True)
class JobInfo:
    """`at` is when it died, or when it is due. `ref` finds it in its set without a search."""

    id: str
    ref: str
    task: str
    queue: str
    args: list[Any]
    kwargs: dict[str, Any]
    meta: dict[str, Any]
    at: datetime | None
    created_at: datetime | None
    failures: int
    error_class: str
    error_message: str
    backtrace: list[str]
    batch: str | None
    malformed: bool

    @classmethod
    def of(cls, raw: bytes, at: float | None = None, ref: str = "") -> Self:
        fields = stored.read(raw)
        at = payload.due_at(fields) if at is None else at
        created_at = payload.timestamp(fields.get("created_at"))
        return cls(
            id=stored.id_of(fields),
            ref=ref,
            task=stored.task_of(fields),
            queue=stored.queue_of(fields),
            args=fields["args"],
            kwargs=fields.get("kwargs") or {},
            meta=fields.get("meta") or {},
            at=None if at is None else moment(at),
            created_at=None if created_at is None else moment(created_at),
            failures=retry.retries_done(fields),
            error_class=stored.error_of(fields),
            error_message=stored.text(fields.get("error_message")),
            backtrace=Failure.recorded_in(fields).backtrace,
            batch=payload.own(fields).get("batch"),
            malformed=fields["class"] == stored.MALFORMED,
        )

    @property
    def arguments(self) -> str:
        """As in a call: `42, "a", retry=true`."""
        parts = [payload.dump(value).decode() for value in self.args]
        parts += [f"{name}={payload.dump(value).decode()}" for name, value in self.kwargs.items()]
        return stored.text(", ".join(parts))


@dataclass(frozen=True)
class RunningJob:
    job: JobInfo
    started_at: datetime


@dataclass(frozen=True)
class WorkerInfo:
    """`state` is running, stopping, or silent: it may have died, and not yet be reaped."""

    name: str
    hostname: str
    pid: int
    state: str
    started_at: datetime
    last_beat: float
    queues: list[str]
    concurrency: int
    busy: int
    memory_bytes: int
    jobs: list[RunningJob]


@dataclass(frozen=True)
class CronEntry:
    """It is `active` if a worker that has it was running within the last minute or so."""

    name: str
    task: str
    queue: str
    schedule: str
    next_at: datetime
    active: bool


@dataclass(frozen=True)
class LimitInfo:
    """One limit for one key: `n` at once, or `n` in `per` seconds. `held` jobs wait for it."""

    name: str
    n: int
    per: float | None
    used: int
    held: int
