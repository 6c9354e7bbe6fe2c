from datetime import UTC, datetime

import pytest

from vicino_batch.importing import ImportOptions, import_files, read_tables
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.settings import Settings


def split(flags):
    settings = {name: flags.pop(name) for name in ("scale", "weights") if name in flags}
    return ImportOptions(**flags), Settings(**settings)


@pytest.fixture
def write(tmp_path):
    """Text or bytes become a file; anything else is a source already."""

    def write(content, name="data.csv"):
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def events(write):
    """A source's events as tuples of the named columns. Times are UTC text, or None if undated."""

    def plain(value):
        if not isinstance(value, datetime):
            return value
        return str(value.astimezone(UTC).replace(tzinfo=None)) if value.timestamp() else None

    def events(content, columns="user_id item_id rating", **flags):
        table, _ = read_tables(write(content), None, *split(flags))
        rows = [tuple(map(plain, row.values())) for row in table.select(columns.split()).to_pylist()]
        return rows if " " in columns else [value for (value,) in rows]

    return events


@pytest.fixture
def catalogue(write):
    def catalogue(content, events=None, **flags):
        tables = read_tables(write(events), write(content, "items.csv"), *split(flags))
        return Catalogue(tables[1]).items

    return catalogue


@pytest.fixture
def refusal(events):
    def refusal(content, **flags):
        with pytest.raises(VicinoError) as caught:
            events(content, **flags)
        return str(caught.value)

    return refusal


@pytest.fixture
def home(tmp_path):
    return Home.create(tmp_path / "home")


@pytest.fixture
def store(home, write):
    def store(*contents, items=None, dry_run=False, **flags):
        sources = [write(content, f"data{number}.csv") for number, content in enumerate(contents)]
        return import_files(home, sources, write(items, "items.csv"), *split(flags), dry_run=dry_run)

    return store


@pytest.fixture
def small_blocks(monkeypatch):
    """Small files take the path of large ones: many chunks, in threads."""
    monkeypatch.setattr("vicino_batch.importing.delimited.BLOCK_BYTES", 256)
    monkeypatch.setattr("vicino_batch.importing.layouts._BLOCK_CHARACTERS", 64)
    monkeypatch.setattr("vicino_batch.importing.reading._THREADS_FROM_BYTES", 0)
