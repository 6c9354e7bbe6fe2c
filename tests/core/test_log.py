import fcntl
import json
import os
import shutil
import stat

import pyarrow.parquet as pq
import pytest

from tests.support.data import event
from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.errors import VicinoError
from vicino_core.eventlog.compaction import merge_small_files
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import mend_file, read_batches, write_file
from vicino_core.eventlog.spares import spare_of
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import Event, deletion, erasure
from vicino_core.home import Home, listing
from vicino_core.home.atomic import staging_folder, sweep_staging


def append(log, *events):
    log.append("events", table_of(events, EVENT_SCHEMA))


def test_an_import_is_invisible_until_complete_and_gone_if_interrupted(home):
    log = Log(home)

    def interrupted():
        with log.new_import() as (_, folder):
            write_file(folder / "events.parquet", table_of([event("a", "x")], EVENT_SCHEMA), "events")
            assert (log.imports(), len(log.read("events"))) == ([], 0)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(log.imports_folder.iterdir()) == []


def test_tombstones_are_read_without_the_events(home):
    log, tombstones = Log(home), [deletion("a", "x"), erasure("b")]
    append(log, event("a", "x"))
    append(log, event("a", "y"), *tombstones)
    assert rows_in(log.tombstones(), Event) == tombstones


def test_the_number_of_live_files_levels_off(home):
    log, events = Log(home), [event("a", str(number)) for number in range(60)]
    for one in events:
        append(log, one)
        merge_small_files(log, "events")
    assert len(log.live_files("events")) < 20
    assert sorted(rows_in(log.read("events"), Event), key=lambda e: e.arrival) == events


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[400] ^= 0xFF
    path.write_bytes(content)


def test_a_damaged_or_lost_file_is_mended_from_its_spare_and_named_without_one(home):
    log, events = Log(home), [event("a", f"item {number}") for number in range(500)]
    append(log, *events)
    (path,) = log.files("events")
    flip_a_byte(path)
    assert rows_in(log.read("events"), Event) == events
    path.unlink()
    log.pair_files()
    flip_a_byte(path)
    assert [one for rows in read_batches(path, 100) for one in rows_in(rows, Event)] == events

    backup = path.read_bytes()
    flip_a_byte(path)
    flip_a_byte(spare_of(path))
    with pytest.raises(VicinoError, match=path.name):
        log.read("events")
    assert log.damaged_files() == [path]
    path.write_bytes(backup)
    mend_file(path)
    assert (log.damaged_files(), spare_of(path).read_bytes()) == ([], backup)


def test_another_format_is_refused(home):
    log = Log(home)
    append(log, event("a", "x"))
    (path,) = log.files("events")
    pq.write_table(pq.read_table(path).replace_schema_metadata({"vicino.format": "3"}), path)
    with pytest.raises(VicinoError, match="has format 3"):
        log.read("events")
    (home.path / "home.json").write_text(json.dumps({"format": 3, "id": "x"}))
    with pytest.raises(VicinoError, match="has format 3"):
        Home.open(home.path)


def test_a_sweep_takes_abandoned_scratch_folders_only(tmp_path):
    (tmp_path / ".staging-dead").mkdir()
    with staging_folder(tmp_path) as in_use:
        sweep_staging(tmp_path)
        assert list(tmp_path.iterdir()) == [in_use]


def test_no_lock_is_on_a_folder(home, monkeypatch):
    """On NFS such a lock holds on one host only."""
    locked, flock = [], fcntl.flock
    monkeypatch.setattr(fcntl, "flock", lambda fd, mode: locked.append(os.fstat(fd)) or flock(fd, mode))
    append(Log(home), event("a", "x"))
    (home.log / ".staging-dead").mkdir()
    sweep_staging(home.log)
    assert {stat.S_ISREG(found.st_mode) for found in locked} == {True}


def test_a_draft_that_vanished_is_never_published(home):
    log = Log(home)

    def import_with_a_lost_draft():
        with log.new_import() as (_, folder):
            write_file(folder / "events.parquet", table_of([event("a", "x")], EVENT_SCHEMA), "events")
            shutil.rmtree(folder.parent)

    with pytest.raises(VicinoError, match="was removed while it was written"):
        import_with_a_lost_draft()
    assert log.import_ids() == []


def test_a_file_of_which_only_the_spare_is_left_is_still_read(home):
    log, sent = Log(home), event("a", "x")
    append(log, sent)
    log.files("events")[0].unlink()
    assert rows_in(log.read("events"), Event) == [sent]


def test_a_settled_folder_is_listed_once_and_a_change_shows_at_once(tmp_path, monkeypatch):
    listings, list_folder = [], listing._list
    monkeypatch.setattr(listing, "_list", lambda folder: listings.append(folder) or list_folder(folder))
    (tmp_path / "a").touch()
    with monkeypatch.context() as later:
        later.setattr(listing, "_SETTLED_SECONDS", -1)
        assert ([listing.names_in(tmp_path) for _ in range(3)], len(listings)) == ([["a"]] * 3, 1)
    (tmp_path / "b").touch()
    assert listing.names_in(tmp_path) == ["a", "b"]
