"""How each source's last sync went."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from vicino_core.errors import VicinoError
from vicino_core.home.layout import Home
from vicino_core.home.versioned_json import read_json, write_json

_FORMAT = 1


@dataclass(frozen=True)
class SyncRecord:
    """One source's state. Times are Unix seconds."""

    source: str
    tried_at: float = 0
    synced_at: float | None = None
    inputs: str | None = None  # a digest of the files and flags of the last success
    error: str | None = None  # of the last try


def syncs_folder(home: Home) -> Path:
    return home.log / "syncs"


def sync_records(home: Home) -> dict[str, SyncRecord]:
    """The records by source. A damaged one is left out, and the next sync writes it anew."""
    records = {}
    for path in sorted(syncs_folder(home).glob("*.json")):
        with suppress(OSError, VicinoError):
            record = SyncRecord(**read_json(path, _FORMAT))
            records[record.source] = record
    return records


def note_sync(home: Home, record: SyncRecord) -> None:
    write_json(syncs_folder(home) / f"{quote(record.source, '')}.json", asdict(record), _FORMAT)
