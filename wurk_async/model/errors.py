"""Every error that wurk_async raises, or that a task raises to steer its own job."""

import signal as signals
from collections.abc import Sequence
from datetime import timedelta


class WurkError(Exception):
    """The base of every error here."""


class ConfigurationError(WurkError, ValueError):
    """An option, a name, a URL or a server setting that cannot work."""


class OptionTypeError(ConfigurationError, TypeError):
    """An option that does not exist, or a value of the wrong type."""


class SerializationError(WurkError):
    """A value would not arrive equal to what was sent, or is past a limit."""


class StoreError(WurkError):
    """Redis refused a request."""


class StoreUnavailableError(StoreError, ConnectionError):
    """Redis could not be reached in time, or cannot take writes for now."""


class NonRecoverableError(WurkError):
    """Raise it in a task to die without a retry."""


class RetryLater(WurkError):
    """Raise it in a task to run again after `delay`, without using a retry."""

    def __init__(self, delay: float | timedelta) -> None:
        from wurk_async.model.checks import seconds  # It raises the errors defined above.

        self.delay = seconds(delay, "RetryLater's delay", zero=True)
        super().__init__(self.delay)


class UnknownTaskError(WurkError):
    """The worker has no task of the job's name."""


class MalformedJobError(WurkError):
    """A queue held bytes that are not a job."""


class TaskTimeoutError(WurkError):
    """An attempt ran longer than `max_runtime`."""


class QueueTimeoutError(WurkError):
    """A job waited longer than `max_queued_time`."""


class DeadlineExceededError(WurkError):
    """A job's attempts together outlasted its `deadline`."""


class TaskKilledError(WurkError):
    """The process that ran the task was killed from outside."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal

    def __str__(self) -> str:
        name = next((known.name for known in signals.Signals if known == self.signal), "a signal")
        return f"the task's process was killed by {name} ({self.signal})"


class TaskExitedError(WurkError):
    """The process that ran the task exited without reporting an outcome."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code

    def __str__(self) -> str:
        return f"the task's process exited with code {self.code}"


class WorkerLostError(WurkError):
    """The worker that held the job died."""


class PoisonPillError(WurkError):
    """The job keeps killing the workers that run it."""


class JobCancelledError(WurkError):
    """The awaited job was cancelled."""


class ResultNotKeptError(WurkError):
    """The job has no `keep_result`, or what was kept has expired."""


class JobFailedError(WurkError):
    """A job's last attempt failed in another process; this is what it recorded."""

    def __init__(self, error_class: str, error_message: str, backtrace: Sequence[str] = ()) -> None:
        super().__init__(error_class, error_message, backtrace)
        self.error_class = error_class
        self.error_message = error_message
        self.backtrace = list(backtrace)

    def __str__(self) -> str:
        return f"{self.error_class}: {self.error_message}"


def not_kept(job_id: str) -> ResultNotKeptError:
    return ResultNotKeptError(
        f"nothing is kept of job {job_id!r}: it has no keep_result, or that time has passed"
    )
