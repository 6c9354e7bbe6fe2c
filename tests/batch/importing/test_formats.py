import bz2
import gzip
import io
import json
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from vicino_batch.importing import read_columns
from vicino_core.errors import VicinoError

CLEAN = "user_id,item_id,rating\nJosé,007,4.5\nada,Città,0\n"
ROWS = [("José", "007", 4.5), ("ada", "Città", 0)]
OBJECTS = [dict(zip(("user_id", "item_id", "rating"), row, strict=True)) for row in ROWS]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).rstrip(),
    "empty rows": CLEAN + ",,\n" * 5_000 + "\n  \n,,,,\n",
    "empty rows first": "\n" * 300 + ",,\n" * 5_000 + CLEAN,
    "title rows": "Customer ratings\nExported, 2021\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "sep line, no header": "sep=;\nJosé;007;4.5\nada;Città;0\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in data": "user_id,item_id,rating\nJosé,007,4.5,\nada,Città,0,\n",
    "padded quotes": 'user_id, item_id, rating\n"José", "007", 4.5\n"ada", "Città", 0\n',
    "single quotes": "'user_id','item_id','rating'\n'José','007',4.5\n'ada','Città',0\n",
    "joined files": "user_id,item_id,rating\nJosé,007,4.5\nuser_id,item_id,rating\nada,Città,0\n",
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "latin-1")},
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zip": zipped({"a/x.csv": CLEAN, "__MACOSX/._x.csv": b"\0\5", "README.txt": "Hello"}),
    "JSON": json.dumps(OBJECTS, indent=1),
    "wrapped JSON": json.dumps({"count": 2, "events": OBJECTS}),
    "JSON Lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "Parquet": parquet(pa.Table.from_pylist(OBJECTS)),
    "xlsx": workbook(Notes=[["Made by the shop"]], Data=[["Ratings"], [], list(OBJECTS[0]), *ROWS]),
    "dicts": OBJECTS,
    "dict of columns": pa.Table.from_pylist(OBJECTS).to_pydict(),
    "pandas": pd.DataFrame(OBJECTS),
    "pandas objects": pd.DataFrame(OBJECTS, dtype=object).assign(junk=[object(), 1], root=1j),
    "pandas categories and index": pd.DataFrame(OBJECTS).astype("category").set_index("user_id"),
    "Polars": pl.DataFrame(OBJECTS).with_columns(pl.col("user_id").cast(pl.Categorical)),
    "Arrow": pa.concat_tables(
        pa.Table.from_pylist([row]).cast(pa.Table.from_pylist(OBJECTS).schema) for row in OBJECTS
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file_and_is_stored_once(events, store, form):
    assert events(FORMS[form]) == ROWS
    assert [store(FORMS[form]).events for _ in range(2)] == [2, 0]


def test_latin_1_that_first_shows_a_megabyte_in(events):
    content = "user_id,item_id,rating\n" + "someone,something,3\n" * 60_000 + "José,Amélie,5\n"
    assert events(content.encode("latin-1"))[-1] == ("José", "Amélie", 5)


def test_other_encodings_take_a_flag(events, refusal, store):
    content = "user,item\nИван,Война\n".encode("cp1251")
    assert "--encoding" in " ".join(store(content, dry_run=True).notes)
    assert events(content, encoding="cp1251") == [("Иван", "Война", None)]
    mixed = "user,item\né,1\n".encode() + b"a,1\n" * 30_000 + "é,2\n".encode("latin-1")
    assert "--encoding" in refusal(mixed)


def test_backslashes_escape_only_in_files_that_use_them_so(events):
    assert events('"user";"item"\n"1";"a \\"b\\" c"\n"2";"d"\n', "item_id") == ['a "b" c', "d"]
    assert events('user,item\n"corp\\ada","c:\\"\n', "user_id item_id") == [("corp\\ada", "c:\\")]


@pytest.mark.parametrize("rest", ["3,c\n4,d\n", '3,c\n4,"d, e"\n'])
def test_an_open_quote_does_not_swallow_rows(refusal, rest):
    assert "line 3: a quote is never closed" in refusal('user,item\n1,a\n2,"b\n' + rest, skip_bad_rows=True)


@pytest.mark.usefixtures("small_blocks")
def test_netflix_prize_ratings(events):
    rows = events(
        "7:\n" + "42,3,2005-01-02\n" * 9 + "8:\n43,5,2005-01-03\n", "item_id user_id rating timestamp"
    )
    assert rows == [("7", "42", 3, "2005-01-02 00:00:00")] * 9 + [("8", "43", 5, "2005-01-03 00:00:00")]


def test_a_user_and_its_items_on_each_line(events, refusal):
    rows = events("0 1 2 3 4 5 6\n1 7\n2\n", "user_id item_id")
    assert rows == [*(("0", item) for item in "123456"), ("1", "7")]
    for doubtful in ("0 1 2\n1 3 4\n", "5 1 2\n9 3\n"):
        assert "--layout table or --layout lists" in refusal(doubtful)
    assert events("0 1 2\n1 3 4\n", layout="table") == [("0", "1", 2), ("1", "3", 4)]
    assert events("0 1 2\n1 3 4\n", "item_id", layout="lists") == ["1", "2", "3", "4"]


def test_amazon_reviews_keep_their_titles_out_of_the_catalogue(events, catalogue):
    review = {
        "rating": 5.0,
        "title": "Great!",
        "text": "Yes",
        "images": [],
        "asin": "B1",
        "parent_asin": "B0",
    }
    content = json.dumps(review | {"user_id": "A", "timestamp": 1588687728923})
    assert events(content, "item_id timestamp") == [("B0", "2020-05-05 14:08:48.923000")]
    assert catalogue(None, content) == {}


def test_json_ids_and_late_fields(events):
    lines = ['{"user_id": 7, "item_id": "007"}'] * 300 + [
        f'{{"user_id": "7", "item_id": {2**70}, "rating": 1}}'
    ]
    assert events("\n".join(lines))[-2:] == [("7", "007", None), ("7", str(2**70), 1)]


def test_typed_columns(events):
    table = pa.table({"user_id": [Decimal(5)], "item_id": [b"x"], "rating": np.float32([0.1])})
    assert events(table) == [("5", "x", 0.1)]


def test_workbook_numbers_dates_and_sheets(events, refusal):
    header, row = ["user", "item", "date"], [501, "007", datetime(2021, 1, 29, 7, 1)]
    both = workbook(A=[header, row], B=[header, [502, 8, datetime(2021, 1, 30)]])
    assert events(both, "user_id item_id timestamp") == [
        ("501", "007", "2021-01-29 07:01:00"),
        ("502", "8", "2021-01-30 00:00:00"),
    ]
    unlike = workbook(A=[header, row], B=[["user", "movie"], [1, 2]])
    assert "--sheet. It has A, B" in refusal(unlike)
    assert events(unlike, sheet="B") == [("1", "2", None)]
    assert "[A], row 2: item" in refusal(workbook(A=[header, [1, 1234567890123456.0]]))


def test_folders_and_globs_are_read_in_natural_order(events, write, tmp_path):
    for day in (10, 2):
        write(f"user,item\nu,{day}\n", f"days/day{day}.csv")
    write("user,item\n", "days/day3.csv")
    write("", "days/_SUCCESS")
    assert (
        events(tmp_path / "days", "item_id") == events(tmp_path / "days/day*.csv", "item_id") == ["2", "10"]
    )


def test_a_movielens_archive_brings_its_own_catalogue(store):
    members = {
        "ml/ratings.csv": "userId,movieId,rating\n1,1,4\n",
        "ml/movies.csv": "movieId,title,genres\n1,Up,Drama\n",
        "ml/tags.csv": "userId,movieId,tag\n1,2,fun\n",
    }
    summary = store(zipped(members))
    assert (summary.events, summary.sample_titles, summary.coverage) == (1, ["Up"], 1)
    assert "ml/tags.csv" in summary.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(CLEAN.encode())[:-12], "cannot be unpacked"),
        (zipped({"a.csv": CLEAN})[:-30], "cannot be unpacked"),
        (FORMS["Parquet"][:-20], "cannot be read"),
        (b"\xd0\xcf\x11\xe0 and no more", "cannot be read as a workbook"),
        ('[{"user_id": 1},', "not valid JSON"),
        ("", "Found no events"),
        ("user,item\n", "Found no events"),
        (np.random.default_rng(0).bytes(2_000), "data.csv"),
        (42, "not a int"),
        ([(1, 2)], "must be objects"),
    ],
    ids=range(10),
)
def test_broken_sources_are_named(refusal, tmp_path, content, cause):
    assert cause in refusal(content)
    assert "There is no file" in refusal(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    "content",
    ["007\nAnn Lee\n", "007\r\n\r\nAnn Lee", "Customer ID\n007\nAnn Lee\n", "age,userId\n1,007\n2,Ann Lee\n"],
)
def test_a_list_of_users(write, content):
    assert read_columns(write(content), {"user_id": pa.string()}).to_pydict() == {
        "user_id": ["007", "Ann Lee"]
    }


def test_named_columns(write):
    columns = {"item_id": pa.string(), "neighbor_id": pa.string(), "weight": pa.float32()}
    table = read_columns(write("Weight;NEIGHBOR_ID;item_id\n0,5;02;01\n"), columns)
    assert table.to_pylist() == [{"item_id": "01", "neighbor_id": "02", "weight": 0.5}]
    with pytest.raises(VicinoError, match="line 2: weight: 'x' is not a finite number"):
        read_columns(write("item_id,neighbor_id,weight\n1,2,x\n"), columns)
    with pytest.raises(VicinoError, match="one column named neighbor_id"):
        read_columns(write("item_id,weight\n1,2\n"), columns)
