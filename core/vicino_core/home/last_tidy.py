"""When a home was last tidied in full."""

from contextlib import suppress

from vicino_core.errors import VicinoError
from vicino_core.home.layout import Home
from vicino_core.home.versioned_json import read_json, write_json

TIDIED_FORMAT = 1


def last_tidy(home: Home) -> float:
    """The Unix time at which the last complete tidy began, or 0. Earlier erasures have left every file."""
    with suppress(FileNotFoundError, VicinoError):
        return float(read_json(home.log / "tidied.json", TIDIED_FORMAT)["began_at"])
    return 0


def note_tidy(home: Home, began_at: float) -> None:
    write_json(home.log / "tidied.json", {"began_at": began_at}, TIDIED_FORMAT)
