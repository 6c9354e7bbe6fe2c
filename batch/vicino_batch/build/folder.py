"""A build's folder: what its steps share, from the snapshot until it is published or dropped."""

from contextlib import suppress

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.atomic import remove_folder
from vicino_core.home.versioned_json import read_json

BUILD_FORMAT = 1
# Marks a build whose process holds the `building` lock, so that a tidy can tell when it was killed.
ATTENDED = "attended"
GIVEN_TABLE = "neighbors.parquet"


def read_plan(home: Home, version: str) -> dict:
    """What a build's first step stored for the others: its settings, imports and sample."""
    path = home.builds / version / "build.json"
    if not path.exists():
        raise VicinoError(
            f"The build {version} is no longer there: it was published, rejected or tidied away."
        )
    return read_json(path, BUILD_FORMAT)


def discard(home: Home, version: str) -> None:
    """Drop a build's snapshot and all that was made from it. A published version stays."""
    # Names also arrive through Airflow's asset events, and one must never reach outside the builds.
    if version in {path.name for path in home.builds.glob("[!.]*")}:
        with suppress(FileNotFoundError):
            remove_folder(home.builds / version)
