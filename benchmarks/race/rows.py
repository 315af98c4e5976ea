"""The rows of the race: the work, how it is timed, and the goal for each figure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from benchmarks.harness import trials
from benchmarks.harness.roster import Contestant
from benchmarks.harness.stage import Stage
from benchmarks.inside.plan import Plan

RUN_SECONDS = 1
CAP_SECONDS = 2


@dataclass(frozen=True)
class Goal:
    """Ours should be `times` as good as the best rival of a kind; under 1 allows a shortfall."""

    title: str
    times: float
    figure: str = "rate"
    unit: str = "jobs/s"
    against: Literal["python", "ruby", "yardstick"] = "python"

    @property
    def higher_is_better(self) -> bool:
        return self.figure == "rate"


@dataclass(frozen=True)
class Row:
    plan: Plan
    goals: list[Goal]
    trial: Callable[[Stage], trials.Figures] | None = None  # none: drain a backlog
    size: float = 1  # jobs, as a share of the no-ops that a contestant drains in one run
    yardstick: str = ""
    added_round_trip: float = 0

    def admits(self, contestant: Contestant) -> bool:
        return contestant.kind != "yardstick" or contestant.name == self.yardstick

    def cap(self, scale: float) -> float:
        """How long a drain may take. A backlog of a stated size gets longer."""
        return CAP_SECONDS * max(scale, 1) * (2.5 if self.plan.jobs else 1)

    def plan_for(self, contestant: Contestant, scale: float) -> Plan:
        jobs = self.plan.jobs or contestant.pace * RUN_SECONDS * self.size
        # Several waves through the slots, or the run would time only the first claim.
        jobs = max(int(jobs * scale), 4 * self.plan.concurrency)
        return self.plan._replace(jobs=jobs, seconds=RUN_SECONDS * scale)


def producer(role: str) -> Callable[[Stage], trials.Figures]:
    return lambda stage: trials.enqueues(stage, role)


def load(stage: Stage) -> trials.Figures:
    return {"import_ms": stage.perform("load") * 1000}


IDLE = Plan(concurrency=10, poll=0.001)

ROWS = {
    "noop-10": Row(
        Plan(concurrency=10, poll=0.001),
        [Goal("no-op, 10 slots", 5), Goal("no-op, 10 slots", 2, against="ruby")],
        size=0.8,
    ),
    "noop-100": Row(
        Plan(),
        [
            Goal("no-op, 100 slots", 10),
            Goal("no-op, 100 slots", 2, against="ruby"),
            Goal("Redis CPU per job", 4, "redis_cpu_us", "µs"),
            Goal("worker memory", 1 / 1.2, "memory_mb", "MB"),
            Goal("launch to first job", 1 / 1.2, "start_ms", "ms"),
        ],
        yardstick="floor",
    ),
    "sleep": Row(
        Plan("sleep", concurrency=1000, sleep=0.01), [Goal("10 ms sleep, 1,000 slots", 5)]
    ),
    "distant": Row(
        Plan(), [Goal("no-op, 1 ms added to each round trip", 5)], size=0.5, added_round_trip=0.001
    ),
    "realistic": Row(
        Plan("model", timeout=60, middlewares=3),
        [Goal("timeout, 3 middlewares, Pydantic argument", 5)],
        size=0.7,
    ),
    "results": Row(Plan(results=True), [Goal("results kept", 3)], size=0.6),
    "payload": Row(Plan("text"), [Goal("10 KB payloads", 3)], size=0.4),
    "retry": Row(Plan("fail_once"), [Goal("every job fails once", 3)], size=0.35),
    "threads": Row(
        Plan(executor="thread", concurrency=10), [Goal("plain def, 10 threads", 2)], size=0.6
    ),
    "processes": Row(
        Plan(executor="process", concurrency=4),
        [Goal("plain def, 4 processes", 2)],
        size=0.5,
    ),
    "scheduled": Row(
        Plan(delay=0.3, jobs=100_000), [Goal("100,000 scheduled jobs due at once", 5)]
    ),
    "enqueue-concurrent": Row(Plan(), [Goal("enqueue, 100 callers", 10)], producer("concurrently")),
    "enqueue-many": Row(Plan(), [Goal("enqueue in bulk", 8)], producer("in_bulk"), size=0.5),
    "enqueue-one": Row(
        Plan(),
        [
            Goal("enqueue, one at a time", 1),
            Goal("enqueue, one at a time", 1 / 1.15, against="yardstick"),
        ],
        producer("one_at_a_time"),
        yardstick="lpush",
    ),
    "latency": Row(
        IDLE._replace(jobs=1000),
        [
            Goal("idle enqueue to start, median", 1, "median_ms", "ms"),
            Goal("idle enqueue to start, 99th percentile", 1, "p99_ms", "ms"),
        ],
        trials.latency,
    ),
    "round-trip": Row(
        IDLE._replace(jobs=300, results=True),
        [Goal("run() round trip, median", 1, "median_ms", "ms")],
        trials.round_trip,
    ),
    "import": Row(Plan(), [Goal("import and declare a task", 1 / 1.2, "import_ms", "ms")], load),
}
