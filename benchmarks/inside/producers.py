"""The ways of sending jobs. Each returns what it measured, for the harness to read as JSON."""

import asyncio
import itertools
import operator
import random
from collections.abc import Awaitable, Callable, Iterator
from time import monotonic

from benchmarks.inside.client import CALLERS, Client
from benchmarks.inside.workload import PLAN, TALLY


async def fill(client: Client) -> None:
    await client.in_bulk(range(PLAN.jobs))


async def one_at_a_time(client: Client) -> dict[str, float]:
    return await _rate(client.in_turn)


async def concurrently(client: Client) -> dict[str, float]:
    return await _rate(client.together)


async def in_bulk(client: Client) -> dict[str, float]:
    await client.in_bulk(range(CALLERS))
    sent, start = 0, monotonic()
    while monotonic() < start + PLAN.seconds:
        await client.in_bulk(range(sent, sent + PLAN.jobs))
        sent += PLAN.jobs
    return {"rate": sent / (monotonic() - start), "jobs": CALLERS + sent}


async def trickle(client: Client) -> list[float]:
    """Sends jobs at uneven gaps, once the worker has run the first. Returns when each left."""
    gaps = random.Random(0)
    sent = []
    for index in range(PLAN.jobs):
        sent.append(monotonic())
        await client.complete(client.enqueue(index))
        while not TALLY.counts[0]:
            await asyncio.sleep(0.01)
        await asyncio.sleep(gaps.uniform(0.002, 0.006))
    return sent


async def round_trips(client: Client) -> list[float]:
    """Returns how long each call took, after one that waits for the worker to start."""
    took = []
    await client.complete(client.run(0))
    for index in itertools.takewhile(_for_planned_time(), range(1, PLAN.jobs)):
        start = monotonic()
        result = await client.complete(client.run(index))
        took.append(monotonic() - start)
        if result != index:
            raise RuntimeError(f"job {index} returned {result!r}")
    return took


def _for_planned_time() -> Callable[[int], bool]:
    end = monotonic() + PLAN.seconds
    return lambda _: monotonic() < end


async def _rate(send: Callable[[Iterator[int]], Awaitable[None]]) -> dict[str, float]:
    await send(iter(range(2 * CALLERS)))  # opens the connections
    numbers, start = itertools.count(), monotonic()
    # A number is drawn only for a job that is sent, even when threads ask at once.
    in_time = itertools.takewhile(_for_planned_time(), itertools.repeat(0))
    await send(map(operator.add, in_time, numbers))
    sent = next(numbers)
    return {"rate": sent / (monotonic() - start), "jobs": 2 * CALLERS + sent}
