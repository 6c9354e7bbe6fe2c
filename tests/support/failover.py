"""A primary and its replica behind one address, as a hosted service gives them."""

import subprocess
import tempfile
from pathlib import Path

import redis

from tests.support.processes import eventually, free_port
from vicino.supervisor.redis_server import CONFIGURATION, find_server
from vicino_core.redis_store.connection import answers


class OneServer:
    """A Redis of its own, on loopback and on a Unix socket."""

    def __init__(self, program=None, **options):
        self._folder, self.port = tempfile.TemporaryDirectory(prefix="vicino-"), free_port()
        self.socket, self.url = Path(self._folder.name) / "s", f"redis://127.0.0.1:{self.port}"
        places = {"bind": "127.0.0.1", "port": self.port, "unixsocket": self.socket, "dir": self._folder.name}
        options = CONFIGURATION | places | {"repl-diskless-sync-delay": 0} | options
        flags = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
        self._command = [program or find_server(), *flags]
        self.client = redis.Redis("127.0.0.1", self.port, protocol=2, retry=None)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(lambda: answers(self.client))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def follow(self, primary):
        self.client.execute_command("REPLICAOF", "127.0.0.1", primary.port)
        eventually(lambda: self.client.info("replication").get("master_link_status") == "up")


class OneAddress:
    """The address is a link to a socket. As with a DNS name, open connections stay where they are."""

    def __enter__(self):
        self.primary, self.replica = OneServer(), OneServer()
        self.replica.follow(self.primary)
        self._link = self.primary.socket.with_name("address")
        self._link.symlink_to(self.primary.socket)
        self.url = f"unix://{self._link}"
        return self

    def __exit__(self, *_):
        self.primary.__exit__()
        self.replica.__exit__()

    def let_the_replica_fall_behind(self):
        """It keeps all that the primary has now, and gets nothing more."""
        assert self.primary.client.wait(1, 10_000) == 1
        offset = self.primary.client.info("replication")["master_repl_offset"]
        eventually(lambda: self.replica.client.info("replication")["master_repl_offset"] >= offset)
        self.replica.client.execute_command("REPLICAOF", "NO", "ONE")

    def lose_the_primary(self):
        self.primary.kill()
        self._swap()
        self.replica.start()
        self.replica.follow(self.primary)

    def switch_over(self):
        """The primary stays up, as a replica that refuses writes."""
        self.primary.client.execute_command("FAILOVER")
        eventually(lambda: self.primary.client.info("replication").get("master_link_status") == "up")
        self._swap()

    def _swap(self):
        self.primary, self.replica = self.replica, self.primary
        draft = self._link.with_name("next")
        draft.symlink_to(self.primary.socket)
        draft.replace(self._link)
