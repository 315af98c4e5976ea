"""What the routes through sentinels and into a cluster share: a primary that may move."""

import asyncio
from abc import ABC, abstractmethod

from wurk_async.store import tags
from wurk_async.store.address import Address, Node
from wurk_async.store.directory import Directory
from wurk_async.store.link import Link
from wurk_async.store.route import Route


class MovingRoute(Route, ABC):
    """Asks for the primary at every connect.

    A link that sends nothing, such as a subscription, would never learn of a move. So the first
    link to find a new primary makes the others of its event loop leave the old one.
    """

    in_cluster = False

    def __init__(self, address: Address, directory: Directory) -> None:
        super().__init__(address)
        self._directory = directory
        self._links: dict[asyncio.AbstractEventLoop, set[Link]] = {}

    async def connect(self, prefix: str, shard: int) -> Link:
        key_prefix = tags.key_prefix(prefix, shard, in_cluster=self.in_cluster)
        informant, primary = await self._directory.ask(lambda link: self._primary(link, key_prefix))
        link = None
        try:
            link = await self._open(primary, key_prefix)
            await self._confirm(link)
            await self._gather_at(primary, key_prefix)
        except BaseException:
            self._directory.pass_over(informant)
            if link:
                await link.close()
            raise
        self._enrol(link)
        return link

    @abstractmethod
    async def _primary(self, informant: Link, key_prefix: str) -> Node: ...

    @abstractmethod
    async def _confirm(self, link: Link) -> None:
        """Raises unless the node agrees that it is the primary."""

    async def _gather_at(self, primary: Node, key_prefix: str | None = None) -> None:
        """Without a prefix, the links of every shard."""
        for link in list(self._links.get(asyncio.get_running_loop(), ())):
            if link.node != primary and key_prefix in (None, link.prefix):
                await link.abandon()

    def _enrol(self, link: Link) -> None:
        loop = asyncio.get_running_loop()
        self._links.setdefault(loop, set()).add(link)
        link.on_close = lambda: self._forget(loop, link)

    def _forget(self, loop: asyncio.AbstractEventLoop, link: Link) -> None:
        self._links[loop].remove(link)
        if not self._links[loop]:
            del self._links[loop]
