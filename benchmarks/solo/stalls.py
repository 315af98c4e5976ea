"""A control for "longest script": how much this machine stretches a script of fixed cost."""

from collections.abc import Iterator

from benchmarks.harness.roster import WURK
from benchmarks.harness.stage import Stage
from benchmarks.inside.plan import Plan
from benchmarks.solo import Finding
from benchmarks.solo._shared import script_times

SAME_EVERY_TIME = "for i = 1, 1000 do redis.call('SET', 'key', string.rep('x', 150) .. i) end"


def measure(scale: float) -> Iterator[Finding]:
    with Stage(WURK, Plan(jobs=1)) as stage:
        stage.give_redis_a_core()
        sha = stage.redis.script_load(SAME_EVERY_TIME)
        for _ in range(int(20_000 * scale)):
            stage.redis.evalsha(sha, 0)
        yield from script_times(stage, "a loop of 1,000 SETs")
