"""The ways of timing a contestant. Each plays one run on a stage and returns named figures."""

import math
import statistics
import time
from collections.abc import Sequence

import psutil

from benchmarks.harness.roster import Contestant
from benchmarks.harness.stage import Stage
from benchmarks.inside.plan import Plan

Figures = dict[str, float]
WARM_UP = 0.1  # the share of a run that is not timed


def backlog(contestant: Contestant, plan: Plan) -> bytes:
    """A Redis snapshot with the plan's jobs enqueued and due, for any number of drains."""
    with Stage(contestant, plan) as stage:
        stage.perform("fill")
        time.sleep(plan.delay)
        return stage.snapshot()


def drain(stage: Stage, cap: float = math.inf) -> Figures:
    """Starts a worker on a backlog. After `cap` seconds of work, times what has finished."""
    tally, attempts = stage.tally, stage.plan.attempts
    launched = time.monotonic()
    worker = stage.start_worker()
    stage.wait_until(tally.finished, "the first job")

    def usage() -> tuple[int, float, float]:
        return tally.finished(), stage.redis_cpu(), cpu_seconds(worker)

    before = usage()
    watch(stage, tally.size, time.monotonic() + cap)
    done, redis_cpu, worker_cpu = (now - then for now, then in zip(usage(), before, strict=True))
    stamps = sorted(filter(None, tally.stamps.tolist()))
    timed = stamps[int(len(stamps) * WARM_UP) :]
    if not done or len(timed) < 2:
        raise stage.failure("too few jobs to time")
    figures = {
        "jobs": len(stamps) // attempts,
        "unfinished": (tally.size - len(stamps)) // attempts,
        "rate": (len(timed) - 1) / attempts / (timed[-1] - timed[0]),
        "redis_cpu_us": redis_cpu / done * attempts * 1e6,
        "worker_cpu_us": worker_cpu / done * attempts * 1e6,
        "memory_mb": stage.memory_mb(worker),
        "start_ms": (stamps[0] - launched) * 1000,
    }
    check_none_ran_twice(stage)
    return figures


def watch(stage: Stage, target: int, deadline: float = math.inf) -> None:
    """Waits until this many jobs have finished. A worker that stops short fails the run."""
    while (seen := stage.tally.finished()) < target and time.monotonic() < deadline:
        time.sleep(0.02)
        missing = f"{target - seen} jobs that never ran"
        stage.wait_until(lambda seen=seen: stage.tally.finished() > seen, missing, patience=10)


def check_none_ran_twice(stage: Stage) -> None:
    if repeated := stage.tally.repeated():
        raise stage.failure(f"{repeated} jobs ran more than once")


def enqueues(stage: Stage, role: str) -> Figures:
    """Runs a timed producer. However a queue stores jobs, some collection must hold just them."""
    figures: Figures = stage.perform(role)
    lengths = {"list": "LLEN", "zset": "ZCARD", "stream": "XLEN"}
    stored = {
        stage.redis.execute_command(command, key)
        for kind, command in lengths.items()
        for key in stage.redis.scan_iter(count=10_000, _type=kind)
    }
    if figures["jobs"] not in stored:
        raise stage.failure(f"{figures['jobs']} jobs were sent, but Redis holds {stored or 0}")
    return figures


def start_delays(stage: Stage) -> list[float]:
    """For each job sent to a running, idle worker, the seconds from its enqueue to its start."""
    sent = stage.perform("trickle")
    watch(stage, len(sent))
    check_none_ran_twice(stage)
    return [started - left for started, left in zip(stage.tally.stamps, sent, strict=True)]


def latency(stage: Stage) -> Figures:
    stage.start_worker()
    return percentiles(start_delays(stage))


def round_trip(stage: Stage) -> Figures:
    stage.start_worker()
    took = stage.perform("round_trips")
    check_none_ran_twice(stage)
    return percentiles(took)


def percentiles(seconds: Sequence[float]) -> Figures:
    timed = sorted(seconds[math.ceil(len(seconds) * WARM_UP) :] or seconds)
    return {
        "jobs": len(timed),
        "median_ms": statistics.median(timed) * 1000,
        "p99_ms": timed[math.ceil(len(timed) * 0.99) - 1] * 1000,
    }


def cpu_seconds(process: psutil.Process) -> float:
    used = process.cpu_times()
    return used.user + used.system
