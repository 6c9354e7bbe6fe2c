"""What was stored before a field was added to events still reads, with None for that field."""

from typing import NamedTuple

import orjson
import pyarrow as pa
import pytest

from vicino_core.arrow_rows import rows_in, schema_of, table_of
from vicino_core.eventlog import parquet
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.schemas import SCHEMAS
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import Event
from vicino_core.redis_store.stream_entries import rows_reader

Later = NamedTuple("Later", [*Event.__annotations__.items(), ("device", str | None)])
Later.__new__.__defaults__, Later._field_defaults = (None,), {"device": None}
VIEW = Event("ada", None, "a", "view", None, 1, 2)


def test_a_log_file_of_an_earlier_format_gets_the_new_column(home, monkeypatch):
    Log(home).append("events", table_of([VIEW], EVENT_SCHEMA))
    [path] = Log(home).files("events")
    monkeypatch.setitem(SCHEMAS, "events", schema_of(Later))
    monkeypatch.setattr(parquet, "LOG_FORMAT", parquet.LOG_FORMAT + 1)
    assert rows_in(parquet.read_file(path, "events"), Later) == [(*VIEW, None)]
    assert rows_in(pa.concat_tables(parquet.read_batches(path)), Later) == [(*VIEW, None)]


def test_a_stream_entry_of_an_earlier_release_gets_the_new_field():
    read = rows_reader(Later)
    assert read(orjson.dumps([[*VIEW, "phone"]])) == [(*VIEW, "phone")]
    assert read(orjson.dumps([[*VIEW]])) == [(*VIEW, None)]
    with pytest.raises(ValueError, match="validation error"):
        read(orjson.dumps([[*VIEW._replace(type="a|b")]]))
