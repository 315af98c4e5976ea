"""Starts a worker one step at a time, and prints the milliseconds and megabytes of each."""

import importlib
import mmap
import sys
from time import monotonic

IMPORTS = {
    "Python, asyncio and uvloop": ["asyncio", "uvloop"],
    "redis-py": ["redis.asyncio"],
    # What anyio loads when it is first used.
    "anyio": ["anyio._backends._asyncio"],
    "orjson": ["orjson"],
    "wurk_async's modules, and the app": [
        "benchmarks.contestants.wurk",
        "wurk_async.worker.worker",
    ],
}
steps: dict[str, tuple[float, float]] = {}
before = float(sys.argv[1]), 0.0


def finish(step: str) -> None:
    global before
    with open("/proc/self/statm") as sizes:
        now = monotonic(), int(sizes.read().split()[1]) * mmap.PAGESIZE
    steps[step], before = ((now[0] - before[0]) * 1000, (now[1] - before[1]) / 1e6), now


async def first_job() -> None:
    from benchmarks.contestants.wurk import app

    @app.on_start
    async def started(job: object) -> None:
        finish("connecting, registering and claiming")

    async with app.worker(concurrency=100) as worker:
        await worker.drained()


if __name__ == "__main__":
    for step, modules in IMPORTS.items():
        for module in modules:
            importlib.import_module(module)
        finish(step)
    sys.modules["uvloop"].run(first_job())
    print(sys.modules["orjson"].dumps(steps).decode())
