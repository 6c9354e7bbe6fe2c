import warnings
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vicino_batch.importing import ImportOptions, read_tables
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.validation import EventInput, accept_events
from vicino_core.settings import Settings

ORDERS = """InvoiceNo,StockCode,Description,Quantity,CustomerID
900,A1,check,5000,501.0
C901,A1,Mug,-1,501.0
902,A1,Mug,2,
902,B2,Pot,1,nan
903,A1,Mug,1,502.0
"""


def test_order_lines(events, catalogue, store):
    assert events(ORDERS, "user_id session_id item_id type rating") == [
        ("501", "900", "A1", "purchase", None),
        (None, "902", "A1", "purchase", None),
        (None, "902", "B2", "purchase", None),
        ("502", "903", "A1", "purchase", None),
    ]
    assert {item_id: item.title for item_id, item in catalogue(None, ORDERS).items()} == {
        "A1": "Mug",
        "B2": "Pot",
    }
    summary = store(ORDERS)
    assert (summary.users, summary.anonymous_events, summary.skipped) == (2, 2, {"returns, or quantity 0": 1})


def test_float_ids_are_whole_numbers_and_the_summary_says_so(events, store):
    frame = pd.DataFrame({"user_id": [501.0, 502.0], "item_id": ["A1", "B2"]})
    for source in ("501.0,A1\n502.0,B2\n", frame):
        assert events(source, "user_id") == ["501", "502"]
        assert "501.0 as 501" in store(source).notes[0]


@pytest.mark.usefixtures("small_blocks")
def test_floats_are_ids_like_any_other_unless_the_whole_column_is_so(events):
    assert set(events("user,item\n" + "u,1.0\n" * 200 + "u,1.5\n", "item_id")) == {"1.0", "1.5"}


def test_exact_ids(events):
    content = "user,item\n NULL,1.0\n9.7E+12,2.0\n"
    assert events(content, "user_id item_id", exact_ids=True) == [(" NULL", "1.0"), ("9.7E+12", "2.0")]


def test_zeros_that_mean_unrated(events, store):
    content = '"1";"012345678X";"0"\n"1";"0123456790";"0"\n"2";"012345678X";"0"\n"2";"0123456790";"8"\n'
    assert "Scale      0 to 8; 75.0% are 0 (if 0 means unrated, give --unrated 0)" in store(content).lines()
    assert events(content, "type rating", unrated=0, scale=(1, 10)) == [("view", None)] * 3 + [("rating", 8)]


def test_types_and_labels(events, refusal):
    content = "user,item,event,rating\n1,2,Cart,\n1,2,,Good\n1,2,,\n1,2,share,\n"
    flags = {"scale": ("bad", "good"), "weights": {"share": 0.5}, "event_type": "click"}
    assert events(content, "type rating", **flags) == [
        ("cart", None),
        ("rating", 2),
        ("click", None),
        ("share", None),
    ]
    assert "--event-type: 'rent' is not one of" in refusal(content, event_type="rent")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1;9,78123E+12;3;;", "item: '9,78123E+12' was damaged by a spreadsheet"),
        ("1;;3;;", "item: an empty cell is no item id"),
        ("nan;2;3;;", "user: 'nan' is no id, and a row needs a user"),
        (f"{'9' * 513};2;3;;", "is longer than 512 characters"),
        ("1;2\0;3;;", "holds a NUL"),
        ("1;2;good;;", "rating: 'good' is not a number"),
        ("1;2;6;;", "rating: '6' is outside the scale 1 to 5"),
        ("1;2;;rating;", "an event of type `rating` needs a rating"),
        ("1;2;;$erase;", "type: '$erase' is not one of rating, view"),
        ("1;2;3;;2099-01-01", "time: '2099-01-01' is more than 5 minutes in the future"),
        ("1;2;3;;1969-12-31", "is before 1970"),
        ("1;2;3;;2021-02-30", "time: '2021-02-30' is not a time"),
        ("1;2;3", "has 3 cells where the other rows have 5"),
    ],
    ids=range(13),
)
def test_a_bad_row_is_told_with_its_line_and_cause(refusal, row, cause):
    message = refusal(f"user;item;rating;type;time\n1;2;3;;\n\n{row}\n4;5;1;;\n", scale=(1, 5))
    assert "1 bad row, so nothing was stored" in message
    assert "data.csv, line 4: " in message
    assert cause in message


@pytest.mark.parametrize("value", [1.5, 2.0**60, True, {"id": 1}, [1]])
@pytest.mark.parametrize("others", [[], [{"user_id": "a", "item_id": "b"}]])
def test_values_that_are_no_ids(refusal, value, others):
    assert "row 1: item_id" in refusal([{"user_id": "a", "item_id": value}, *others])


def test_a_small_lead_is_clamped(events):
    soon = datetime.now(UTC) + timedelta(minutes=2)
    [stored] = events([{"user_id": 1, "item_id": 2, "timestamp": soon}], "timestamp")
    assert datetime.fromisoformat(stored + "Z") <= datetime.now(UTC)


def test_skipped_rows_leave_no_ids_behind(store, home):
    store("user,item,rating\nada,a,1\nghost,unseen,x\n", skip_bad_rows=True)
    table = Log(home).read("events").combine_chunks()
    assert [table[name].chunk(0).dictionary.to_pylist() for name in ("user_id", "item_id")] == [
        ["ada"],
        ["a"],
    ]


def test_the_library_warns_of_skipped_rows_and_takes_no_rows(events):
    with pytest.warns(UserWarning, match="Skipped 1 bad rows.*line 3"):
        assert events("user,item\n1,2\n3,\n", "item_id", skip_bad_rows=True) == ["2"]
    assert events([]) == events(pd.DataFrame({"user_id": [], "item_id": []})) == []


IDS = st.one_of(
    st.text(min_size=1, max_size=4), st.integers(-5, 2**65), st.sampled_from([7.0, 0.5, "x" * 513])
)
EVENTS = st.fixed_dictionaries(
    {
        "user_id": st.none() | IDS,
        "session_id": st.none() | IDS,
        "item_id": IDS,
        "type": st.sampled_from([None, None, "rating", "View", "purchase", "$delete", "other"]),
        "rating": st.sampled_from([None, 0, 1, 4.5, "3", 6, 1e10, "fine", True]),
        "timestamp": st.sampled_from(
            [5, 1365000000.25, 1365000000123, "1365000000", "2020-01-02T03:04:05+02:00", -1, 4e9]
        ),
    }
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(EVENTS, min_size=1, max_size=4), st.sampled_from([None, (1, 5), ("poor", "fine")]))
def test_a_table_is_accepted_as_the_api_accepts_its_rows(rows, scale):
    accepted = []
    for row in rows:
        try:
            accepted += [event[:6] for event in accept_events([EventInput(**row)], Settings(scale=scale))]
        except ValueError:
            with pytest.raises(VicinoError):
                read_tables([row], None, ImportOptions(), Settings(scale=scale))
    with warnings.catch_warnings(action="ignore"):
        table, _ = read_tables(rows, None, ImportOptions(skip_bad_rows=True), Settings(scale=scale))
    table = table.set_column(5, "timestamp", table["timestamp"].cast("int64"))
    assert [tuple(row.values())[:6] for row in table.to_pylist()] == accepted
