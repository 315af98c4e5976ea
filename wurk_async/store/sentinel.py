"""The route to a primary that sentinels watch over.

After a planned failover the old primary goes on taking writes, which are doomed, for some ten
seconds. So each event loop that has links also keeps asking a sentinel where the primary is.
"""

import asyncio
import contextlib
import contextvars
import functools

from redis import exceptions

from wurk_async.store.address import Address, Node
from wurk_async.store.directory import Directory
from wurk_async.store.link import FAULTS, Link
from wurk_async.store.moving_route import MovingRoute

_LOOK_EVERY = 0.5
_PATIENCE = 3.0


class SentinelRoute(MovingRoute):
    def __init__(self, address: Address, service: str) -> None:
        connection = functools.partial(address.connection, to_sentinel=True)
        super().__init__(address, Directory(address.nodes, connection))
        self._service = service
        self._lookouts: dict[asyncio.AbstractEventLoop, asyncio.Task[None]] = {}

    async def _primary(self, informant: Link, key_prefix: str = "") -> Node:
        reply = await informant.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
        if not reply:
            unknown = f"the sentinel at {informant.node} knows no service {self._service!r}"
            raise exceptions.ConnectionError(unknown)
        return Node(reply[0].decode(), int(reply[1]))

    async def _confirm(self, link: Link) -> None:
        if (await link.hello()).get(b"role") == b"replica":
            raise exceptions.ConnectionError(f"{link.node} is no longer the primary")

    def _enrol(self, link: Link) -> None:
        super()._enrol(link)
        if (loop := asyncio.get_running_loop()) not in self._lookouts:
            self._lookouts[loop] = asyncio.Task(self._look_out(), context=contextvars.Context())

    def _forget(self, loop: asyncio.AbstractEventLoop, link: Link) -> None:
        super()._forget(loop, link)
        if loop not in self._links:
            self._lookouts.pop(loop).cancel()

    async def _look_out(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            with contextlib.suppress(*FAULTS):
                async with asyncio.timeout(_PATIENCE):
                    sentinel, _ = await self._directory.ask(self._primary)
                await self._heed(sentinel)

    async def _heed(self, sentinel: Node) -> None:
        """For as long as new links heed it too: two sentinels may disagree."""
        async with self._directory.link_to(sentinel) as link:
            while self._directory.nodes[0] == sentinel:
                async with asyncio.timeout(_PATIENCE):
                    await self._gather_at(await self._primary(link))
                await asyncio.sleep(_LOOK_EVERY)
