"""Real Redis clusters and sentinels on loopback, behind TLS and a password."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import redis
import trustme

from tests.support.processes import eventually, free_port
from vicino.supervisor.redis_server import CONFIGURATION, find_server
from vicino_core.redis_store.connection import answers

PASSWORD = "p@ss/word"


class Server(NamedTuple):
    port: int
    process: subprocess.Popen
    client: redis.Redis
    bus_port: int


class RedisServers:
    def __enter__(self):
        self._folder, self.servers = tempfile.TemporaryDirectory(prefix="vicino-"), []
        self._authority, self._certificate = (f"{self._folder.name}/{name}.pem" for name in ("ca", "server"))
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self._authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self._certificate)
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.process.kill()
            server.process.wait()
        self._folder.cleanup()

    def _start(self, *lines, sentinel=False, bus_port=0):
        port, folder = free_port(), Path(tempfile.mkdtemp(dir=self._folder.name))
        storage = [f'{name} "{value}"' for name, value in CONFIGURATION.items()]
        common = [
            *("bind 127.0.0.1", "port 0", f"tls-port {port}", f"dir {folder}", f"requirepass {PASSWORD}"),
            *(f"tls-cert-file {self._certificate}", f"tls-key-file {self._certificate}"),
            *(f"tls-ca-cert-file {self._authority}", "tls-auth-clients no", "tls-replication yes"),
            *([] if sentinel else [*storage, f"masterauth {PASSWORD}", "repl-diskless-sync-delay 0"]),
        ]
        (folder / "redis.conf").write_text("\n".join([*common, *lines]))
        command = [find_server(), folder / "redis.conf", *["--sentinel"] * sentinel]
        client = redis.Redis(
            "127.0.0.1", port, password=PASSWORD, ssl=True, ssl_ca_certs=self._authority, protocol=2
        )
        self.servers.append(
            Server(port, subprocess.Popen(command, stdout=subprocess.DEVNULL), client, bus_port)
        )
        eventually(lambda: answers(client))
        return self.servers[-1]

    def _url(self, kind, servers, service=""):
        hosts, password = ",".join(f"127.0.0.1:{server.port}" for server in servers), quote(PASSWORD, safe="")
        for_sentinels = f"&sentinel_password={password}" if service else ""
        return f"rediss+{kind}://:{password}@{hosts}/{service}?ssl_ca_certs={self._authority}{for_sentinels}"

    def cluster_url(self, replicas):
        """Three primaries, which come first in `servers`, and `replicas` for each."""
        for bus_port in (free_port() for _ in range(3 * (1 + replicas))):
            options = "cluster-enabled yes", "tls-cluster yes", "cluster-node-timeout 1500"
            self._start(*options, f"cluster-port {bus_port}", bus_port=bus_port)
        for number, server in enumerate(self.servers):
            if number < 3:
                slots = 16_384 * number // 3, 16_384 * (number + 1) // 3 - 1
                server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
                server.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for server in self.servers:
            for other in self.servers:
                server.client.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
        for server in self.servers:
            eventually(
                lambda server=server: b"cluster_state:ok" in server.client.execute_command("CLUSTER", "INFO")
            )
        for number, server in enumerate(self.servers[3:]):
            server.client.execute_command(
                "CLUSTER", "REPLICATE", self.servers[number % 3].client.execute_command("CLUSTER", "MYID")
            )
            self._wait_for_link(server)
        for server in self.servers:
            eventually(
                lambda s=server: s.client.execute_command("CLUSTER", "NODES").count(b"slave") == 3 * replicas
            )
        return self._url("cluster", self.servers[:3])

    def sentinel_url(self):
        """A primary, which comes first in `servers`, its replica, and a sentinel."""
        primary = self._start()
        self._wait_for_link(self._start(f"replicaof 127.0.0.1 {primary.port}"))
        watching = f"monitor main 127.0.0.1 {primary.port} 1", f"auth-pass main {PASSWORD}"
        timing = "down-after-milliseconds main 1500", "failover-timeout main 3000"
        sentinel = self._start(*(f"sentinel {line}" for line in (*watching, *timing)), sentinel=True)
        eventually(lambda: "ok" in repr(sentinel.client.execute_command("SENTINEL", "REPLICAS", "main")))
        return self._url("sentinel", [sentinel], "main")

    def _wait_for_link(self, replica):
        eventually(lambda: replica.client.info("replication").get("master_link_status") == "up")
