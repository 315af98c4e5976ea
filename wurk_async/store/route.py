"""How a shard's primary is reached."""

from wurk_async.store import tags
from wurk_async.store.address import Address, Node
from wurk_async.store.link import Link


class Route:
    """To a server that stays where it is."""

    def __init__(self, address: Address) -> None:
        self.address = address

    async def connect(self, prefix: str, shard: int) -> Link:
        return await self._open(self.address.nodes[0], tags.key_prefix(prefix, shard))

    def url(self) -> str | None:
        """One that names more ways in than the user's, if any have been learned."""
        return None

    async def _open(self, node: Node, key_prefix: str) -> Link:
        return await Link(self.address.connection(node), node, key_prefix).open()
