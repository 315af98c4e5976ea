"""What several measurements have in common."""

from collections.abc import Iterator

import psutil

from benchmarks.harness import trials
from benchmarks.harness.roster import WURK
from benchmarks.harness.stage import Stage
from benchmarks.inside.plan import Plan
from benchmarks.solo import Finding

FLAT = 1.5
LONGEST_SCRIPT_MS = 10


def start_command_line_worker(stage: Stage) -> psutil.Popen:
    app = "benchmarks.contestants.wurk:app"
    options = ["--concurrency", str(stage.plan.concurrency), "--log-level", "warning"]
    return stage.start([WURK.python, "-m", "wurk_async", app, *options])


def script_times(stage: Stage, case: str) -> list[Finding]:
    times = stage.redis.info("latencystats")["latency_percentiles_usec_evalsha"]
    return [
        Finding(f"{case}: median script", times["p50"] / 1000, "ms"),
        Finding(f"{case}: 99th percentile of scripts", times["p99"] / 1000, "ms"),
        Finding(f"{case}: longest script", stage.longest_command_ms(), "ms", LONGEST_SCRIPT_MS),
    ]


def stays_flat(what: str, plans: dict[str, Plan]) -> Iterator[Finding]:
    """Drains a small plan and a large one, and compares the CPU that a job costs in each."""
    costs = []
    for label, plan in plans.items():
        case = f"{label} {what}"
        with Stage(WURK, plan, trials.backlog(WURK, plan)) as stage:
            stage.give_redis_a_core()
            figures = trials.drain(stage)
            scripts = script_times(stage, case)
        costs.append(figures["worker_cpu_us"] + figures["redis_cpu_us"])
        yield Finding(f"{case}: drain", figures["rate"], "jobs/s")
        yield Finding(f"{case}: worker CPU per job", figures["worker_cpu_us"], "µs")
        yield Finding(f"{case}: Redis CPU per job", figures["redis_cpu_us"], "µs")
        yield from scripts
    yield Finding(f"CPU per job, {' to '.join(plans)} {what}", costs[-1] / costs[0], "x", FLAT)
