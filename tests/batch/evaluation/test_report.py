import numpy as np
import pyarrow as pa
import pytest

from tests.support import data
from tests.support.processes import run
from vicino_batch.evaluation.compare import RESULT_SCHEMA
from vicino_batch.evaluation.report import render_report
from vicino_core.arrow_rows import table_of
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_engine.long_tail import long_tail


def report(**scores):
    common = {"split": "replay", "task": "ranking", "questions": 9, "users": 3, "recall": 0.25}
    rows = [
        common | {"method": name, "ndcg": ndcg, "ndcg_low": max(ndcg - 0.02, 0), "ndcg_high": ndcg + 0.02}
        for name, ndcg in scores.items()
    ]
    events = table_of([data.event("ada", "x")], EVENT_SCHEMA)
    return render_report(pa.Table.from_pylist(rows, RESULT_SCHEMA), events, 10, [])


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"auto": 0.2, "popular": 0.05, "trending": 0.1}, ["2.00 times that of trending", "too wide to be"]),
        ({"auto": 0.11, "popular": 0.1}, ["held 25.0% of the items", "intervals overlap"]),
        ({"auto": 0.05, "popular": 0.1}, ["No personal method beat the popular list"]),
        ({"auto": 0.1, "popular": 0.0}, ["above that of popular"]),
        ({"auto": 0.0, "popular": 0.0}, ["lists held an item"]),
        ({"<b>mine": 0.2, "popular": 0.1}, ["&lt;b&gt;mine made the best lists"]),
    ],
)
def test_the_finding_says_no_more_than_the_figures(scores, words):
    page = report(**scores)
    assert all(phrase in page for phrase in words)


def test_the_report_never_overwrites_data(ratings_file):
    before = ratings_file.read_bytes()
    assert "such as report.html" in run("evaluate", "--report", ratings_file, check=False).stderr
    assert ratings_file.read_bytes() == before


def test_the_long_tail():
    tail = long_tail(np.array([1, 1, 12, 2, 4]))
    assert tail == {"ranks": [1, 2, 3, 4, 5], "counts": [12, 4, 2, 1, 1], "head_items": 1, "head_share": 0.6}
    assert long_tail(np.zeros(0, int))["ranks"] == []
