"""Emptying a queue on every shard."""

from wurk_async.admin.filters import Filter
from wurk_async.admin.moves import Mover, OnProgress
from wurk_async.admin.set_views import BulkResult
from wurk_async.admin.shards import shards_of
from wurk_async.client.client import Client
from wurk_async.store import manual, overview, walks
from wurk_async.store.pipeline import Pipeline


async def clear(client: Client, name: str, progress: OnProgress | None) -> BulkResult:
    shards = await shards_of(client)

    async def depth_on(shard: Pipeline) -> int:
        return (await overview.depths(shard, [name.encode()]))[name].jobs

    total = sum([await depth_on(shard) for shard in shards])
    async with Mover(client, total, progress) as mover:
        # Held jobs go first, since they are on their way into the queue.
        for number, shard in enumerate(shards):
            async for held, size in overview.held_sets(shard):
                source = walks.SortedSet(held, [shard], number)
                mover.total += size
                await mover.sweep(held, source.walk(), Filter(queue=name), manual.delete)
            await mover.clear(number, name, await depth_on(shard))
        return mover.result
