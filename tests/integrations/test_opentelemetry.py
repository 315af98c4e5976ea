import asyncio
import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from tests.support.jobs import at_once, drain, push, queued
from wurk_async import RetryLater, SerializationError, current_job
from wurk_async.integrations import opentelemetry


class Tracing:
    def __init__(self, app, **options):
        self._exporter, provider = InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.span = provider.get_tracer("test").start_as_current_span
        opentelemetry.install(app, provider, **options)

    def __getitem__(self, name):
        return [span for span in self._exporter.get_finished_spans() if span.name == name]

    def errors(self, name="process default"):
        return [(s.status.status_code, s.attributes.get("error.type")) for s in self[name]]


@pytest.mark.parametrize("same_trace", [False, True])
async def test_an_attempt_links_to_its_enqueue_and_holds_the_tasks_spans(app, same_trace):
    tracing = Tracing(app, same_trace=same_trace)

    @app.task(name="Mail", queue="mail")
    def mail():
        with tracing.span("smtp"):
            pass

    with tracing.span("request") as request:
        handle = await mail.enqueue()
    with tracing.span("start-up"):
        await drain(app)

    [send], [process], [smtp] = tracing["send mail"], tracing["process mail"], tracing["smtp"]
    assert (send.kind, process.kind) == (SpanKind.PRODUCER, SpanKind.CONSUMER)
    assert send.parent == request.get_span_context()
    assert [link.context.span_id for link in process.links] == [send.context.span_id]
    parent = process.parent and process.parent.span_id
    assert parent == (send.context.span_id if same_trace else None)
    assert smtp.parent == process.context
    for span, operation in ((send, "send"), (process, "process")):
        assert span.attributes["messaging.operation.type"] == operation
        assert span.attributes["messaging.destination.name"] == "mail"
        assert span.attributes["messaging.message.id"] == handle.id


async def test_a_retried_attempt_is_an_error_of_its_own_span_alone(app):
    tracing = Tracing(app)

    @app.task(retries=at_once(2), timeout=0.2)
    async def flaky():
        if current_job().attempt == 1:
            raise OSError("no route")
        if current_job().attempt == 2:
            await asyncio.Event().wait()

    await flaky.enqueue()
    await drain(app)
    assert tracing.errors() == [
        (StatusCode.ERROR, "OSError"),
        (StatusCode.ERROR, "wurk_async.model.errors.TaskTimeoutError"),
        (StatusCode.UNSET, None),
    ]
    attempts = tracing["process default"]
    assert attempts[0].status.description == "no route"
    assert [len(span.events) for span in attempts] == [1, 1, 0]
    assert len({span.links[0].context.span_id for span in attempts}) == 1
    assert tracing.errors("send default") == [(StatusCode.UNSET, None)]


async def test_postponing_and_cancelling_are_no_errors(app):
    tracing = Tracing(app)

    @app.task
    async def job(later):
        if later:
            raise RetryLater(3600)
        await app.job(current_job().id).cancel()
        await asyncio.Event().wait()

    await job.enqueue_many([(True,), (False,)])
    await drain(app)
    assert tracing.errors() == [(StatusCode.UNSET, None)] * 2


@pytest.mark.parametrize("carrier", [7, {"traceparent": 7}, {"traceparent": "x"}])
async def test_a_job_that_cannot_run_has_a_span_whatever_its_meta(app, db, carrier):
    tracing = Tracing(app)
    push(db, "Unknown", retry=0, meta={"otel": carrier})
    await drain(app)
    assert tracing.errors() == [(StatusCode.ERROR, "wurk_async.model.errors.UnknownTaskError")]


async def test_a_refused_enqueue_is_an_error(app):
    tracing = Tracing(app)
    with pytest.raises(SerializationError):
        await app.enqueue("Job", object())
    assert tracing["send default"][0].status.status_code == StatusCode.ERROR


async def test_without_an_sdk_a_job_carries_nothing(app, db):
    opentelemetry.install(app)
    await app.enqueue("Job")
    assert "meta" not in queued(db)[0]


SHOP = """
from opentelemetry import baggage, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from wurk_async import Wurk, current_job
from wurk_async.integrations import opentelemetry

lines = open("spans.jsonl", "a")
exporter = ConsoleSpanExporter(out=lines, formatter=lambda span: span.to_json(None) + "\\n")
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(exporter))
trace.set_tracer_provider(provider)
app = Wurk(executor="process")
opentelemetry.install(app)

def work():
    seen = {"job": current_job().id, "customer": baggage.get_baggage("customer") or ""}
    trace.get_tracer("shop").start_span("work", attributes=seen).end()

@app.task(name="Plain")
def plain():
    work()

@app.task(name="Async")
async def later():
    work()
"""


def test_spans_made_in_a_child_process_are_children_of_their_attempt(spawn, db, tmp_path):
    spawn.write("shop.py", SHOP)
    push(db, "Plain", jid="a", meta={"otel": {"baggage": "customer=ada"}})
    push(db, "Async", jid="b")
    push(db, "Plain", jid="c")
    worker = spawn.wurk("shop:app", "--burst", "--concurrency", 1)
    assert worker.wait(60) == 0, worker.output
    spans = [json.loads(line) for line in (tmp_path / "spans.jsonl").read_text().splitlines()]
    attempts = {s["attributes"].get("messaging.message.id"): s["context"] for s in spans}
    work = {s["attributes"]["job"]: s for s in spans if s["name"] == "work"}
    for job, customer in {"a": "ada", "b": "", "c": ""}.items():
        assert work[job]["parent_id"] == attempts[job]["span_id"]
        assert work[job]["context"]["trace_id"] == attempts[job]["trace_id"]
        assert work[job]["attributes"]["customer"] == customer
