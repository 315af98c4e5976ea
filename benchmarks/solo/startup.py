"""Where a worker's start-up time and memory go."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator

from benchmarks.harness import trials
from benchmarks.harness.roster import WURK
from benchmarks.harness.stage import Stage
from benchmarks.inside.plan import Plan
from benchmarks.solo import Finding

LAUNCHES = 15


def measure(scale: float) -> Iterator[Finding]:
    plan = Plan(jobs=1)
    snapshot = trials.backlog(WURK, plan)
    launches = [_launch(plan, snapshot) for _ in range(max(int(LAUNCHES * scale), 1))]
    for step in launches[0]:
        for figure, unit in enumerate(("ms", "MB")):
            values = [launch[step][figure] for launch in launches]
            yield Finding(f"start-up: {step}", statistics.median(values), unit)


def _launch(plan: Plan, snapshot: bytes) -> dict[str, list[float]]:
    with Stage(WURK, plan, snapshot) as stage:
        command = [WURK.python, "-m", "benchmarks.inside.startup", str(time.monotonic())]
        output, _ = stage.spawn(command, subprocess.PIPE).communicate()
        if not stage.tally.finished():
            raise stage.failure("the job did not run")
        return json.loads(output)
