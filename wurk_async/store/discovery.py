"""The first connection to a URL, which finds out what it leads to."""

from wurk_async.model.errors import ConfigurationError
from wurk_async.store.address import Address
from wurk_async.store.link import Link
from wurk_async.store.route import Route


async def explore(address: Address, prefix: str, shard: int) -> tuple[Route, Link | None]:
    """With a plain server, the link that asked is the shard's, and is handed on."""
    address.check_files()
    if address.service:
        from wurk_async.store.sentinel import SentinelRoute

        return SentinelRoute(address, address.service), None
    if len(address.nodes) > 1:
        from wurk_async.store.directory import Directory

        _, hello = await Directory(address.nodes, address.connection).ask(Link.hello)
    else:
        direct = Route(address)
        link = await direct.connect(prefix, shard)
        try:
            hello = await link.hello()
        except BaseException:
            await link.close()
            raise
        if hello.get(b"mode") not in (b"cluster", b"sentinel"):
            return direct, link
        await link.close()
    if hello.get(b"mode") == b"cluster":
        from wurk_async.store.cluster import ClusterRoute

        return ClusterRoute(address), None
    if hello.get(b"mode") == b"sentinel":
        raise ConfigurationError(f"that is a sentinel: use redis+sentinel://{address}/SERVICE")
    raise ConfigurationError(f"the Redis URL names several nodes, but {address} are no cluster")
