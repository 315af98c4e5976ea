"""OpenTelemetry: a `send` span for each enqueue, and a `process` span for each attempt.

The send span's context travels in `job.meta`, and every attempt links to it. A process span
describes one attempt, so it is an error if that attempt failed, whether or not another follows.
"""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from wurk_async.app import Wurk
from wurk_async.model import extras, luggage
from wurk_async.model.errors import RetryLater, TaskTimeoutError
from wurk_async.model.failure import message_of
from wurk_async.model.hooks import CallNext
from wurk_async.model.job import Job
from wurk_async.model.version import VERSION

with extras.required("opentelemetry"):
    from opentelemetry import context, propagate, trace
    from opentelemetry.baggage.propagation import W3CBaggagePropagator
    from opentelemetry.propagators.composite import CompositePropagator
    from opentelemetry.trace import Link, Span, SpanKind, StatusCode, TracerProvider
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_META_KEY = "otel"
_SYSTEM = "wurk_async"
# Not the program's own propagator, which it may have set in the worker alone.
_TO_CHILD = CompositePropagator([TraceContextTextMapPropagator(), W3CBaggagePropagator()])

_installed: WeakSet[Wurk] = WeakSet()
_has_span: ContextVar[bool] = ContextVar("wurk_async.opentelemetry", default=False)


def install(
    app: Wurk, tracer_provider: TracerProvider | None = None, *, same_trace: bool = False
) -> None:
    """With `same_trace`, an attempt is also the child of its send span, and not a new trace."""
    if app in _installed:
        return
    _installed.add(app)
    tracer = trace.get_tracer(_SYSTEM, VERSION, tracer_provider)
    spans = _Spans(tracer, same_trace)
    app.enqueue_middleware(spans.around_enqueue)
    app.middleware(spans.around_attempt)
    app.on_retry(spans.failed)
    app.on_failure(spans.failed)


class _Spans:
    def __init__(self, tracer: trace.Tracer, same_trace: bool) -> None:
        self._tracer = tracer
        self._same_trace = same_trace

    async def around_enqueue(self, job: Job, call_next: CallNext) -> Any:
        with self._span("send", SpanKind.PRODUCER, job) as span:
            carrier: dict[str, str] = {}
            propagate.inject(carrier)
            if carrier:
                job.meta[_META_KEY] = carrier
            try:
                handle = await call_next(job)
            except Exception as error:
                _record(span, error)
                raise
            # A unique job takes the id of the one that it joins.
            span.set_attribute("messaging.message.id", getattr(handle, "id", job.id))
            return handle

    async def around_attempt(self, job: Job, call_next: CallNext) -> Any:
        _has_span.set(True)
        luggage.add(_for_child)
        with self._process_span(job) as span:
            try:
                return await call_next(job)
            except BaseException as error:
                if job.stop_reason is None and not isinstance(error, RetryLater):
                    _record(span, error)
                raise
            finally:
                if job.stop_reason == "timeout":
                    _record(span, TaskTimeoutError("the attempt ran out of time"))

    async def failed(self, job: Job, error: BaseException) -> None:
        """For an attempt that never ran here: its task is unknown, it is late, or it was lost."""
        if not _has_span.get():
            with self._process_span(job) as span:
                _record(span, error)

    @contextlib.contextmanager
    def _process_span(self, job: Job) -> Iterator[Span]:
        # From an empty context: whatever span was current when the worker started is no parent.
        sent = propagate.extract(_carrier(job), context.Context())
        origin = trace.get_current_span(sent).get_span_context()
        token = context.attach(
            sent if self._same_trace else trace.set_span_in_context(trace.INVALID_SPAN, sent)
        )
        try:
            links = [Link(origin)] if origin.is_valid else []
            with self._span("process", SpanKind.CONSUMER, job, links) as span:
                span.set_attribute("wurk.job.attempt", job.attempt)
                yield span
        finally:
            context.detach(token)

    def _span(
        self, operation: str, kind: SpanKind, job: Job, links: list[Link] | None = None
    ) -> contextlib.AbstractContextManager[Span]:
        return self._tracer.start_as_current_span(
            f"{operation} {job.queue}",
            kind=kind,
            links=links,
            attributes={
                # The conventions have renamed this one, and backends know one name or the other.
                "messaging.system": _SYSTEM,
                "messaging.system.name": _SYSTEM,
                "messaging.operation.name": operation,
                "messaging.operation.type": operation,
                "messaging.destination.name": job.queue,
                "messaging.message.id": job.id,
                "wurk.job.name": job.name,
            },
            record_exception=False,
            set_status_on_exception=False,
        )


def _for_child() -> luggage.Piece:
    carrier: dict[str, str] = {}
    _TO_CHILD.inject(carrier)
    return functools.partial(_continued, carrier)


@contextlib.contextmanager
def _continued(carrier: dict[str, str]) -> Iterator[None]:
    token = context.attach(_TO_CHILD.extract(carrier, context.Context()))
    try:
        yield
    finally:
        context.detach(token)


def _carrier(job: Job) -> dict[str, str]:
    found = job.meta.get(_META_KEY)
    entries = found.items() if isinstance(found, dict) else ()
    return {name: value for name, value in entries if isinstance(value, str)}


def _record(span: Span, error: BaseException) -> None:
    kind = type(error)
    span.set_attribute(
        "error.type", f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    )
    span.set_status(StatusCode.ERROR, message_of(error))
    # The SDK calls the error's `__str__`, and what that raises must not replace the job's error.
    with contextlib.suppress(Exception):
        span.record_exception(error)
