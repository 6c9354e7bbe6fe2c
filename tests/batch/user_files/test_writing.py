import csv
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from vicino_batch.importing import ImportOptions, read_columns, read_tables
from vicino_batch.user_files.writing import write_rows
from vicino_core.errors import VicinoError
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.settings import Settings

EXPORT = EVENT_SCHEMA.remove(6)
MOMENT = datetime(2021, 1, 29, 7, 1, 0, 120, UTC)
AWKWARD = [
    "=1+1",
    "'=1",
    "'",
    "-5",
    "@a",
    "\tx",
    "\r",
    " a ",
    "007",
    "501.0",
    "NULL",
    "nan",
    "9.7E+12",
    'a"b\\"c',
    "a,b;c\nd",
    "a::b",
    "item_id",
    "\0\0\0\0",
    "é",
]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=6), min_size=1, max_size=5))
@example(AWKWARD)
def test_an_export_imports_back_to_the_same_events(suffix, ids):
    rows = [
        dict(zip(EXPORT.names, row, strict=True))
        for name in ids
        for row in [
            (name, None, name, "rating", -0.1, MOMENT, None),
            (None, name, name, "view", None, None, 0.25),
        ]
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export" + suffix)
        write_rows([pa.RecordBatch.from_pylist(rows, EXPORT)], EXPORT, path)
        table, _ = read_tables(path, None, ImportOptions(), Settings())
    undated = datetime.fromtimestamp(0, UTC)
    assert table.select(EXPORT.names).to_pylist() == [
        row | {"timestamp": row["timestamp"] or undated} for row in rows
    ]


def test_bulk_recommendations_keep_their_ids(tmp_path):
    count = len(AWKWARD)
    table = pa.table(
        {"user_id": AWKWARD, "item_id": AWKWARD, "score": [-1.5] * count, "source": ["popular"] * count}
    )
    write_rows(table.to_batches(4), table.schema, tmp_path / "all.csv")
    assert read_columns(tmp_path / "all.csv", {"user_id": pa.string()})["user_id"].to_pylist() == AWKWARD


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pa.table(
        {"id": pa.array(["=A1", "+1", "-1", "@x", "\tx", "a=b"]).dictionary_encode(), "score": [-1.5] * 6}
    )
    write_rows(table.to_batches(), table.schema, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file))[1:] == [
            [cell, "-1.5"] for cell in ["'=A1", "'+1", "'-1", "'@x", "'\tx", "a=b"]
        ]


def test_json_lines_have_iso_times_and_untouched_text(tmp_path):
    table = pa.table({"id": ["=A1"], "timestamp": [MOMENT], "tags": [["a"]]})
    write_rows(table.to_batches(), table.schema, tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {
        "id": "=A1",
        "timestamp": "2021-01-29T07:01:00.000120Z",
        "tags": ["a"],
    }


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield pa.RecordBatch.from_pylist([], EXPORT)
        raise OSError("disk full")

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_rows(batches(), EXPORT, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(VicinoError, match=r"End its name with \.parquet, \.csv"):
        write_rows([], EXPORT, tmp_path / "out.xml")
