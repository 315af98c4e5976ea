"""The libraries that wurk_async is built on, with none of its code: the floor of its start-up."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import orjson
from redis.asyncio import Redis
from redis.asyncio.connection import Connection, parse_url

from benchmarks.inside.client import Client
from benchmarks.inside.workload import PLAN, noop


async def serve() -> None:
    connection = Connection(**parse_url(PLAN.url), protocol=2, socket_timeout=None)
    async with anyio.create_task_group():
        while True:
            await connection.send_command("BRPOP", "queue", 0)
            await noop(orjson.loads((await connection.read_response())[1]))


@asynccontextmanager
async def connect() -> AsyncIterator[Client]:
    async with Redis.from_url(PLAN.url) as redis:
        yield Client(lambda index: redis.lpush("queue", index))
