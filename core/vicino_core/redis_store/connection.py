"""Redis clients. One server, a cluster and a primary behind sentinels all answer the same commands."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from types import ModuleType
from typing import Any

import hiredis
import redis
import redis.asyncio.cluster
import redis.asyncio.retry
import redis.asyncio.sentinel
import redis.retry
from redis.backoff import NoBackoff
from redis.exceptions import ClusterError, RedisClusterException

from vicino_core.home import Home
from vicino_core.redis_store.urls import redis_url, several_servers
from vicino_core.settings import Settings

REDIS_ERRORS = (redis.RedisError, RedisClusterException)
UNREACHABLE = (redis.ConnectionError, redis.TimeoutError, ClusterError, RedisClusterException)


def connect(home: Home, settings: Settings, timeout: float = 30) -> redis.Redis:
    """A blocking client. That of a cluster connects at once, and any other at its first command."""
    client: redis.Redis = _client(redis, redis_url(home, settings), socket_timeout=timeout)
    return client


def connect_async(home: Home, settings: Settings) -> redis.asyncio.Redis:
    """An asyncio client.

    Callers set a timeout per round trip, since one per reply costs more than the reply.
    """
    url = redis_url(home, settings)
    client: redis.asyncio.Redis = _client(redis.asyncio, url, socket_timeout=None, max_connections=2**14)
    return client


def _client(package: ModuleType, url: str, **options: Any) -> Any:
    # One immediate retry replaces a stale connection. Every command that Vicino sends is safe to repeat.
    options |= {"protocol": 2, "socket_connect_timeout": 2, "retry": package.retry.Retry(NoBackoff(), 1)}
    servers = several_servers(url)
    if servers is None:
        client = package.from_url(url, **options)
    elif servers.kind == "cluster":
        nodes = [package.cluster.ClusterNode(*address) for address in servers.addresses]
        client = package.RedisCluster(startup_nodes=nodes, **options | servers.options)
    else:
        tls = {name: value for name, value in servers.options.items() if name.startswith("ssl")}
        login = {name: servers.options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        asking = options | tls | login | {"socket_timeout": 2}
        sentinels = package.Sentinel(servers.addresses, sentinel_kwargs=asking)
        client = sentinels.master_for(servers.service, **options | servers.options)
    # Turning each stream entry into a dict would take longer than all else that is done with it.
    for command in ("XRANGE", "XREVRANGE"):
        client.set_response_callback(command, _as_sent)
    return client


def _as_sent(entries: Any, **_: Any) -> Any:
    if not entries or not isinstance(entries[0][1], dict):
        return entries
    # The blocking cluster client calls this only after its nodes' clients have made dicts.
    return [(entry_id, [*chain.from_iterable(fields.items())]) for entry_id, fields in entries]


class PinnedConnection:
    """Sends batches of commands on one connection, which never reconnects by itself.

    So its user learns when the server at the address may have become another one.
    """

    def __init__(self, client: redis.asyncio.Redis) -> None:
        self._client = client
        self._connection: Any = None

    async def round_trip(self, commands: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Send the commands, and return the raw replies.

        Only a cluster gets a pipeline, which costs more than Redis does.
        """
        if isinstance(self._client, redis.asyncio.RedisCluster):
            pipeline = self._client.pipeline()
            for command in commands:
                pipeline.execute_command(*command)
            return await pipeline.execute()
        if self._connection is None:
            self._connection = await self._client.connection_pool.get_connection()
        connection = self._connection
        try:
            if not connection.is_connected:
                raise redis.ConnectionError("The connection was closed.")
            await connection.send_packed_command(b"".join(map(hiredis.pack_command, commands)), False)
            return [await connection.read_response() for _ in commands]
        except BaseException:
            # Replies may be left on it.
            self._connection = None
            await connection.disconnect(nowait=True)
            await self._client.connection_pool.release(connection)
            raise


def each_server(client: Any) -> list[redis.Redis]:
    """A client per server, for commands that concern a server and not a key."""
    if not isinstance(client, redis.RedisCluster):
        return [client]
    # A cluster goes on listing a dead node long after its replica has taken over.
    return list(filter(answers, map(client.get_redis_connection, client.get_nodes())))


def answers(client: redis.Redis) -> bool:
    """Whether Redis answers a ping."""
    try:
        return bool(client.ping())
    except UNREACHABLE:
        return False


def reconnect_if_demoted(client: Any, error: BaseException) -> None:
    """Drop idle connections if the error shows a failover: they still lead to the old primary."""
    if isinstance(error, redis.ReadOnlyError) and not isinstance(client, redis.RedisCluster):
        client.connection_pool.disconnect(inuse_connections=False)


async def drop_connections(client: Any) -> None:
    """Close every connection, so that the next commands reach whichever server has the address by then."""
    if not isinstance(client, redis.asyncio.RedisCluster):
        with suppress(*REDIS_ERRORS, OSError):
            await client.connection_pool.disconnect()


def primary_of(client: Any, key: str) -> str:
    """Names the node of a cluster that has this key. Any other Redis fails over as a whole."""
    if not isinstance(client, redis.RedisCluster):
        return "single"
    node = client.get_node_from_key(key)
    return node.name if node else ""
