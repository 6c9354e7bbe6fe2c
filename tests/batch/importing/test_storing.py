import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.importing.tally import Distinct, hash_ids
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.settings import Settings

RATINGS = "user,item,rating,date\nada,007,2,2020-01-02\nada,007,5,2021-03-04\nbob,7,0,\n"


def left_in(home):
    return list(Log(home).imports_folder.glob("*"))


def test_the_summary(store):
    summary = store(RATINGS, items="id,title\n007,Up\n")
    assert summary.lines()[1:2] + summary.lines()[4:-1] == [
        "  Columns  user = user, item = item, rating = rating, timestamp = date",
        "Events     3 (rating 3)",
        "Users      2, such as 'ada', 'bob'",
        "Items      2, such as '007', '7'",
        "Scale      0 to 5; 33.3% are 0 (if 0 means unrated, give --unrated 0)",
        "Dates      2020-01-02 to 2021-03-04; 1 undated",
        "Duplicates 1 repeat a user, item and type; the latest counts",
        "Catalogue  1 item, such as 'Up'",
        "Coverage   50% of the items with events are in the catalogue",
    ]
    assert summary.as_json()["readings"][1]["mapping"] == {"id": "id", "title": "title"}


def test_a_dry_run_counts_the_same_and_stores_nothing(store, home):
    dry = store(RATINGS, dry_run=True)
    assert (dry.stored, left_in(home)) == (False, [])
    assert dry.lines()[:-1] == store(RATINGS).lines()[:-1]


@pytest.mark.usefixtures("small_blocks")
def test_the_log_has_the_schema_and_arrivals_rise_in_file_order(store, home):
    store(
        *("user,item\n" + "".join(f"u,{n}\n" for n in range(start, start + 300)) for start in (0, 300)),
        items="1,Up\n",
    )
    log = Log(home)
    [manifest], [path] = log.imports(), log.files("events")
    assert pq.read_schema(path).equals(EVENT_SCHEMA)
    table = log.read("events")
    assert table["item_id"].to_pylist() == [*map(str, range(600))]
    arrivals = np.concatenate([table["arrival"], log.read("items")["arrival"]])
    assert (np.diff(arrivals) > 0).all()
    assert (manifest.first_arrival, manifest.last_arrival) == (arrivals[0], arrivals[-1])
    assert (manifest.events, manifest.items, len(log.tombstones())) == (600, 1, 0)


def test_the_same_content_is_skipped_and_a_file_that_grew_is_read_whole(store):
    first = store(RATINGS, RATINGS)
    again = store(RATINGS, user_column="USER", item_column=2, scale=(0, 5))
    assert (first.events, again.stored, [*again.already_imported.values()]) == (3, False, [first.import_id])
    assert store(RATINGS + "cy,7,1,\n").events == 4


def test_corrected_flags_ask_for_an_undo_first(store, home):
    first = store(RATINGS)
    with pytest.raises(VicinoError, match=f"another --unrated.*--undo {first.import_id}"):
        store(RATINGS, unrated=0)
    Log(home).undo_import(first.import_id)
    assert store(RATINGS, unrated=0).types == {"rating": 2, "view": 1}


def test_a_setting_that_would_save_skipped_rows_asks_for_an_undo_too(store):
    content = "user,item,type\n1,2,view\n1,2,share\n"
    store(content, skip_bad_rows=True)
    with pytest.raises(VicinoError, match="another --weights"):
        store(content, weights={"share": 1})


def test_the_home_remembers_flags_for_the_same_columns(store, home):
    store("chi,cosa,date\nada,a,03/04/2021\n", user_column="chi", item_column="cosa", date_format="day-first")
    summary = store("cosa,chi,date\nb,bob,05/06/2021\n")
    assert (summary.sample_users, summary.dates[0]) == (["bob"], "2021-06-05T00:00:00Z")
    assert "--user-column chi" in summary.notes[0]
    with pytest.raises(VicinoError, match="--date-format"):
        store("user,item,date\nada,a,03/04/2021\n")


def test_two_imports_of_one_file_at_once_store_it_once(store, write, home):
    path = write(RATINGS)
    with ThreadPoolExecutor(4) as pool:
        assert sum(summary.stored for summary in pool.map(store, [path] * 4)) == 1
    assert len(Log(home).read("events")) == 3


@pytest.mark.usefixtures("small_blocks")
def test_a_bad_row_in_the_last_file_stores_nothing(store, home):
    with pytest.raises(VicinoError, match=r"data1\.csv, line 202"):
        store(RATINGS, "user,item\n" + "1,2\n" * 200 + "3,\n")
    with pytest.raises(VicinoError, match="At least"):
        store("user,item\n" + "1,\n" * 2_000)
    assert left_in(home) == []


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(5))
def test_rejects_have_the_lines_of_the_file(store, seed):
    kinds = ["u,i,3,x\n", "\n", 'u,i,3,"two\nlines"\n', "u,i,bad,x\n", "u,i\n", 'u,"i\r\n",3,x,y\n']
    rows = [kinds[0]] * 9 + [
        kinds[k] for k in np.random.default_rng(seed).choice(6, 300, p=[0.5] + [0.1] * 5)
    ]
    starts = 3 + np.cumsum([0] + [row.count("\n") for row in rows])
    summary = store("Title\nuser,item,rating,note\n" + "".join(rows), skip_bad_rows=True)
    with open(summary.rejects_file, newline="") as file:
        rejects = [(int(row["line"]), row["row"] + "\n") for row in csv.DictReader(file)]
    assert rejects == [(start, row) for start, row in zip(starts, rows, strict=False) if row in kinds[3:]]
    assert (summary.events, summary.bad_rows) == (rows.count(kinds[0]) + rows.count(kinds[2]), len(rejects))


def test_rejects_stay_text_in_a_spreadsheet(store):
    summary = store("user,item,rating\n1,2,3\n=1+1,2,x\n", skip_bad_rows=True)
    with open(summary.rejects_file, newline="") as file:
        assert next(csv.DictReader(file))["row"] == "'=1+1,2,x"


@pytest.mark.usefixtures("small_blocks")
def test_an_interrupted_import_leaves_nothing(home, write):
    def interrupt(step, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_files(
            home,
            [write("user,item\n" + "1,2\n" * 500)],
            None,
            ImportOptions(),
            Settings(),
            progress=interrupt,
        )
    assert left_in(home) == []


def test_a_killed_import_is_invisible_and_the_next_clears_it_away(home, write, store):
    script = """
import os, sys
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.home import Home
from vicino_core.settings.declarations import Settings
die = lambda step, done, total: done and os.kill(os.getpid(), 9)
import_files(Home.open(sys.argv[1]), sys.argv[2:], None, ImportOptions(), Settings(), progress=die)
"""
    assert subprocess.run([sys.executable, "-c", script, home.path, write(RATINGS)]).returncode == -9
    assert left_in(home)
    assert Log(home).imports() == Log(home).files("events") == []
    assert [store(RATINGS).import_id] == [path.name for path in left_in(home)]


def test_counts_are_exact_up_to_a_limit_and_close_beyond_it():
    numbers = np.random.default_rng(0).integers(0, 100_000, 200_000)
    ids = pa.array([f"{number}{'-' * (number % 20)}" for number in numbers])
    exact, sampled, count = Distinct(), Distinct(limit=8_000), len(set(numbers))
    for start in range(0, len(ids), 7_000):
        for counter in (exact, sampled):
            counter.add(hash_ids(ids[start : start + 7_000]))
    assert (exact.count(), exact.repeats(), exact.exact) == (count, len(ids) - count, True)
    assert not sampled.exact
    assert (sampled.count(), sampled.repeats()) == pytest.approx((count, len(ids) - count), rel=0.05)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("first_file", ["user,item\na,x\n", "user,item\n" + "a,x\n" * 40])
def test_users_who_rarely_repeat_are_stored_and_counted_alike(store, home, monkeypatch, first_file):
    monkeypatch.setattr("vicino_batch.importing.cells._SMALL_DICTIONARY", 0)
    monkeypatch.setattr("vicino_batch.importing.event_file._SMALLEST_ROW_GROUP", 1)
    users = [*map(str, range(100)), *map(str, np.random.default_rng(0).integers(0, 5, 200))]
    summary = store(first_file, "user,item\n" + "".join(f"{user},x\n" for user in users))
    assert Log(home).read("events")["user_id"].to_pylist()[-300:] == users
    assert (summary.users, summary.duplicates) == (101, summary.events - 101)
