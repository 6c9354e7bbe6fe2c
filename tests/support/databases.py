"""Real PostgreSQL and MySQL servers on loopback, each with one user who has a password."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from tests.support.processes import eventually, free_port
from tests.support.programs import program

PASSWORD = "s3cret/w@rd!"


@dataclass
class Postgres:
    port: int
    psql: Path

    @property
    def url(self):
        return f"postgresql://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/postgres"

    def run(self, statements, **options):
        command = [self.psql, "--quiet", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", self.url]
        return subprocess.run(command, input=statements, text=True, **{"check": True} | options)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        # Installed here, since it refuses to run as root, and another user cannot read root's cache.
        folder, server = Path(name), Path(program("postgres", Path(name)))
        database = Postgres(free_port(), server.with_name("psql"))
        (folder / "password").write_text(PASSWORD)
        owner = {}
        if os.geteuid() == 0:
            os.chown(folder, 65534, 65534)
            owner = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": folder}
        create = ["--username=shop", f"--pwfile={folder}/password", "--auth=scram-sha-256", "--encoding=UTF8"]
        subprocess.run(
            [server.with_name("initdb"), "--no-sync", "--no-locale", *create, folder / "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            **owner,
        )
        listen = ["-h", "127.0.0.1", "-p", str(database.port), "-k", ""]
        with _running([server, "-F", "-D", folder / "data", *listen], signal.SIGQUIT, **owner):
            eventually(lambda: not database.run("", check=False, stderr=subprocess.DEVNULL).returncode)
            yield database


@contextmanager
def running_mysql(statements):
    """The URL of a database that these statements, one per line, have filled."""
    with tempfile.TemporaryDirectory(prefix="mysql-") as name:
        folder, port = Path(name), free_port()
        setup = ["create database shop;", "use shop;", f"create user shop identified by '{PASSWORD}';"]
        (folder / "setup.sql").write_text("\n".join([*setup, "grant all on shop.* to shop;", *statements]))
        server = [program("mysqld"), "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"]
        server += ["--performance-schema=0", *["--user=root"] * (not os.geteuid())]
        subprocess.run([*server, "--initialize-insecure"], check=True, stderr=subprocess.DEVNULL)
        server += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--mysqlx=0"]
        with _running(
            [*server, f"--init-file={folder}/setup.sql", f"--log-error={folder}/log.err"], signal.SIGKILL
        ):
            log = folder / "log.err"
            eventually(
                lambda: log.exists() and re.search("ready for connections|Aborting", log.read_text()), 120
            )
            assert "Aborting" not in log.read_text(), log.read_text()
            yield f"mysql://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/shop"


@contextmanager
def _running(command, stop, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
        try:
            yield
        finally:
            server.send_signal(stop)
