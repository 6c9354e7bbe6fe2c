"""Programs that tests need and pip cannot install."""

from functools import cache
from pathlib import Path

from vicino.supervisor.programs import install_once

_PACKAGES = {
    "java": ("openjdk", "17.0.18"),
    "mysqld": ("mysql-server", "9.6.0"),
    "postgres": ("postgresql", "18.6"),
    "prometheus": ("prometheus", "2.34.0"),
    "redis-server": ("redis-server", "6.2.6"),
    "rsync": ("rsync", "3.4.4"),
    "docker-compose": ("docker-compose", "5.5.1"),
}


@cache
def program(name, folder=None):
    """Its path. The pinned release is used even if PATH has another, which may be too old or too new."""
    return str(install_once(*_PACKAGES[name], "The tests need it.", folder) / name)


def java_environment():
    return {"JAVA_HOME": str(Path(program("java")).resolve().parents[1])}
