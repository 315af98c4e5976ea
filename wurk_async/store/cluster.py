"""The route to the primary that owns a shard's slot in a Redis Cluster.

A shard is one slot, so a link needs no redirection: on MOVED, ASK, TRYAGAIN or CLUSTERDOWN it is
dropped, and the next one asks anew. While a slot is moving, its shard waits whole.
"""

from redis import exceptions
from redis.crc import key_slot

from wurk_async.store.address import Address, Node
from wurk_async.store.directory import Directory
from wurk_async.store.link import Link
from wurk_async.store.moving_route import MovingRoute


class ClusterRoute(MovingRoute):
    in_cluster = True

    def __init__(self, address: Address) -> None:
        super().__init__(address, Directory(address.nodes, address.connection))

    def url(self) -> str:
        return self.address.url_of(self._directory.nodes)

    async def _primary(self, informant: Link, key_prefix: str) -> Node:
        slot, owner = key_slot(key_prefix.encode()), None
        members: list[Node] = []
        for first, last, *holders in await informant.call("CLUSTER", "SLOTS"):
            nodes = [_node(informant.node, *holder[:2]) for holder in holders]
            members += nodes
            if first <= slot <= last:
                owner = nodes[0]
        if owner is None:
            raise exceptions.ConnectionError(f"no node of the cluster serves slot {slot}")
        # The URL's own nodes stay: their names may come to lead somewhere new.
        current = [*members, *self.address.nodes]
        kept = [node for node in self._directory.nodes if node in current]
        self._directory.nodes = tuple(dict.fromkeys(kept + current))
        return owner

    async def _confirm(self, link: Link) -> None:
        await link.call("EXISTS", link.anchor)


def _node(informant: Node, host: bytes | None, port: int) -> Node:
    """A node that does not know its address is at the informant's."""
    return Node(host.decode() if host else informant.host, port)
