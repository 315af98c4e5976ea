"""The connections over which the admin API reads."""

from wurk_async.client.client import Client
from wurk_async.store.pipeline import Pipeline


async def shards_of(client: Client) -> list[Pipeline]:
    return [shard.control for shard in await client.sessions.current().everywhere()]
