"""What is known of a job that keeps its result."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import orjson

from wurk_async.model.codec.calls import Slot
from wurk_async.model.errors import (
    JobCancelledError,
    JobFailedError,
    SerializationError,
)
from wurk_async.model.failure import Failure

State: TypeAlias = Literal[
    "scheduled", "queued", "running", "retrying", "succeeded", "failed", "cancelled"
]

_FINAL = ("succeeded", "failed", "cancelled")


@dataclass(frozen=True)
class Progress:
    done: float
    total: float | None = None
    message: str | None = None


@dataclass(frozen=True)
class JobStatus:
    """`attempt` is 0 until the job first starts; `error` is set once it has failed for good."""

    id: str
    name: str
    state: State
    attempt: int
    progress: Progress | None
    error: JobFailedError | None

    @property
    def finished(self) -> bool:
        return self.state in _FINAL


class Snapshot:
    """One reading of a job's record."""

    __slots__ = ("_fields", "finished", "id", "look_in", "name", "partial", "state")

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        self.id: str = fields["id"]
        self.name: str = fields["name"]
        self.state: State = fields["state"]
        self.finished = self.state in _FINAL
        # Its outcome was too large to push, and has to be read.
        self.partial: bool = fields.get("partial", False)
        # Seconds until the state changes by the clock alone, which nobody will announce.
        self.look_in: float = fields.get("look_in", math.inf) + 0.001

    def is_newer_than(self, other: "Snapshot") -> bool:
        return self._fields["jid"] != other._fields["jid"] or self._rank() > other._rank()

    def status(self) -> JobStatus:
        report = self._fields.get("progress")
        progress = Progress(**orjson.loads(report)) if report else None
        attempt = int(self._fields.get("attempt", 0))
        error = self._error() if self.state == "failed" else None
        return JobStatus(self.id, self.name, self.state, attempt, progress, error)

    def result(self, slot: Slot) -> Any:
        if self.state == "cancelled":
            raise JobCancelledError(f"job {self.id!r} was cancelled")
        if self.state == "failed":
            raise self._error()
        if not self._fields["outcome"]:
            raise SerializationError(f"the job succeeded, but {slot.label} could not be stored")
        return slot.decode(orjson.loads(self._fields["outcome"]))

    def _rank(self) -> tuple[int, bool]:
        return int(self._fields["version"]), self.state != "scheduled"

    def _error(self) -> JobFailedError:
        return Failure(*orjson.loads(self._fields["outcome"])).as_job_failed()
