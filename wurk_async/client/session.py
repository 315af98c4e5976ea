"""An app's connections on one event loop."""

import asyncio
from typing import TYPE_CHECKING

from wurk_async.model import payload
from wurk_async.store import shard as shards
from wurk_async.store.channel import Channel
from wurk_async.store.pipeline import Pipeline
from wurk_async.store.server import Server
from wurk_async.store.shard import HOME, Shard

if TYPE_CHECKING:
    from wurk_async.client.follower import Follower


class ShardSession:
    """Each connection opens when it is first used."""

    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        # New jobs are refused when Redis is full; everything else must go on working.
        sender, replicas = payload.new_id(), shard.server.min_replicas
        self.writes = Pipeline(Channel(shard, sender=sender, when_full=False, replicas=replicas))
        self.control = Pipeline(Channel(shard))
        self._follower: Follower | None = None

    @property
    def follower(self) -> "Follower":
        if self._follower is None:
            from wurk_async.client.follower import Follower

            self._follower = Follower(self.shard, self.control)
        return self._follower

    async def close(self) -> None:
        if self._follower:
            await self._follower.close()
        await self.writes.close()
        await self.control.close()


class Session:
    def __init__(self, server: Server, shard_count: int) -> None:
        self._server = server
        self._shard_count = shard_count
        self._announced = False
        self.home = ShardSession(Shard(server, HOME))
        self._shards = [self.home]

    def on(self, number: int) -> ShardSession:
        while len(self._shards) <= number:
            self._shards.append(ShardSession(Shard(self._server, len(self._shards))))
        return self._shards[number]

    async def everywhere(self) -> list[ShardSession]:
        """Every shard that may hold jobs, home first."""
        count = await self.home.control.submit(shards.count(self._shard_count))
        self._announced = True
        return [self.on(number) for number in range(count)]

    async def keeper_of(self, job_id: str) -> ShardSession:
        """The shard that has the job's record, else home. One that is away delays no other."""
        everywhere = await self.everywhere()
        if len(everywhere) == 1:
            return self.home
        reads = {asyncio.create_task(each.follower.read(job_id)): each for each in everywhere}
        unanswered = set(reads)
        try:
            while unanswered:
                done, unanswered = await asyncio.wait(unanswered, return_when="FIRST_COMPLETED")
                for read in done:
                    if not read.exception() and read.result():
                        return reads[read]
        finally:
            for read in unanswered:
                read.cancel()
        await asyncio.gather(*reads)  # Raises for a shard that could not say.
        return self.home

    async def check_server(self) -> None:
        """Raises unless the server answers now, and is still fit to hold jobs."""
        self._server.check_again()
        probe = Pipeline(Channel(self.home.shard))
        try:
            await probe.submit(shards.count(self._shard_count))
        finally:
            await probe.close(flush=False)

    async def announced(self, number: int) -> ShardSession:
        """A shard that workers are sure to hear of."""
        if not self._announced:
            await self.everywhere()
        return self.on(number)

    async def close(self) -> None:
        for shard in self._shards:
            await shard.close()
