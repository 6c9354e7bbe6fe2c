from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest


def file_of(*times):
    return "user;item;timestamp\n" + "".join(f"u;i;{time}\n" for time in times)


@pytest.mark.parametrize(
    "written",
    [
        "1611903660",
        "1611903660000",
        "1611903660000000",
        "1611903660000000000",
        "1611903660.0",
        "2021-01-29 07:01",
        "2021-01-29T07:01:00Z",
        "2021-01-29 08:01:00+01",
        "2021-01-29T02:01:00.000000000-05:00",
        "2021-01-29 07:01:00 UTC",
        "2021/1/29 7:01",
        "29-01-2021 07:01",
        "29.01.21 07:01",
        "1/29/2021 7:01:00 AM",
        "Fri, 29 Jan 2021 07:01:00 GMT",
        "January 29th, 2021 at 7:01 am",
        "2021-01-29 12:31:00 +0530",
    ],
)
def test_one_moment_however_it_is_written(events, written):
    assert events(file_of(written, ""), "timestamp") == ["2021-01-29 07:01:00", None]


def test_units_and_forms_may_be_mixed(events):
    times = ["1611903660", "1611903660000", "1611903660000000"]
    assert set(events(file_of(*times), "timestamp")) == {"2021-01-29 07:01:00"}
    assert set(events(file_of(*times, "29 Jan 2021 07:01"), "timestamp")) == {"2021-01-29 07:01:00"}


@pytest.mark.parametrize(
    ("written", "form", "expected"),
    [
        ("03/04/2021", "day-first", "2021-04-03 00:00:00"),
        ("03/04/2021", "month-first", "2021-03-04 00:00:00"),
        ("03/04/2021", "%d/%m/%Y", "2021-04-03 00:00:00"),
        ("21-01-15", "%y-%m-%d", "2021-01-15 00:00:00"),
        ("44225.5", "excel", "2021-01-29 12:00:00"),
        ("2020", "%Y", "2020-01-01 00:00:00"),
        ("44225", "unix", "1970-01-01 12:17:05"),
    ],
)
def test_an_ambiguous_date_needs_the_flag(events, refusal, written, form, expected):
    assert "--date-format" in refusal(file_of(written, written), skip_bad_rows=True)
    assert events(file_of(written), "timestamp", date_format=form) == [expected]


@pytest.mark.usefixtures("small_blocks")
def test_the_last_row_may_settle_the_order(events, refusal):
    assert events(file_of(*["03/04/2021"] * 100, "13/04/2021"), "timestamp")[0] == "2021-04-03 00:00:00"
    assert events(file_of(*["03/04/2021"] * 100, "04/13/2021"), "timestamp")[0] == "2021-03-04 00:00:00"
    assert "line 3: timestamp: '04/13/2021' is not a time" in refusal(file_of("13/04/2021", "04/13/2021"))


def test_compact_dates_are_not_seconds_but_small_numbers_are(events):
    assert events(file_of(20210129), "timestamp") == ["2021-01-29 00:00:00"]
    assert events(file_of(0, 1), "timestamp") == [None, "1970-01-01 00:00:01"]


@pytest.mark.parametrize(
    "written", ["1.61E+09", "2021-01-29 07:01 EST", "2021-01-29 25:00", "31/02/2021", "07:01"]
)
def test_what_cannot_be_placed_is_a_bad_row(refusal, written):
    assert "is not a time" in refusal(file_of(written))


@pytest.mark.parametrize(
    "column",
    [
        pd.to_datetime(["2021-01-29 01:00", None]).tz_localize("Europe/Rome").as_unit("ns"),
        np.array(["2021-01-29", "NaT"], "datetime64[s]"),
        [date(2021, 1, 29), None],
        pd.Series([pd.Timestamp("2021-01-29"), pd.NaT], dtype=object),
        pd.array([1611878400, None], "Int32"),
        [1611878400.0, np.nan],
    ],
)
def test_typed_times(events, column):
    frame = pd.DataFrame({"user": ["u", "u"], "item": ["i", "i"], "timestamp": column})
    assert events(frame, "timestamp") == ["2021-01-29 00:00:00", None]


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M:%S.%f", "%m-%d-%Y %I:%M:%S.%f %p", "%d %B %Y, %H:%M:%S.%f"])
def test_random_times_agree_with_the_standard_library(events, form):
    moments = (
        np.random.default_rng(0).integers(10**12, 16 * 10**14, 500).astype("datetime64[us]").astype(datetime)
    )
    assert events(file_of(*(f"{moment:{form}}" for moment in moments)), "timestamp") == [*map(str, moments)]
