"""One customer's orders that share an item."""

import pytest

from tests.support import data
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.tidy import tidy_home
from vicino_batch.user_files.exporting import export_events
from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import Event, deletion
from vicino_core.home import Home
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings

LINES = [("first", "bread"), ("first", "milk"), ("second", "eggs"), ("second", "milk")]
UNDATED, AT_ONCE = {"first": "", "second": ""}, {"first": "2024-01-04", "second": "2024-01-04"}


def lines_in(home):
    return sorted((e.session_id, e.item_id) for e in rows_in(Log(home).read("events"), Event) if e.session_id)


def import_orders(home, path, times):
    """The first line comes twice, as from a retry."""
    rows = [
        {"user_id": "ada", "order_id": order, "item_id": item, "timestamp": times[order]}
        for order, item in [*LINES, LINES[0]]
    ]
    import_files(home, [data.write_csv(path, rows)], None, ImportOptions(), Settings())


@pytest.mark.parametrize("times", [UNDATED, AT_ONCE])
@pytest.mark.parametrize("memory_gb", [None, 1])
def test_both_baskets_stay_in_the_log_and_in_builds(home, tmp_path, times, memory_gb):
    import_orders(home, tmp_path / "orders.csv", times)
    Log(home).append("events", table_of([deletion("someone else", "milk")], EVENT_SCHEMA))
    tidy_home(home, Settings())
    assert lines_in(home) == [LINES[0], *LINES]  # an import keeps its copies

    model = read_model(Versions(home).folder(steps.build(home, Settings(memory_gb=memory_gb)).version))
    names, table = model.item_ids.to_pylist(), model.table("next")
    span = slice(*table.indptr[names.index("milk") :][:2])
    assert {names[index] for index in table.indices[span]} == {"bread", "eggs"}


@pytest.mark.parametrize("times", [UNDATED, AT_ONCE, {"first": "2024-01-04", "second": "2024-02-04"}])
def test_both_baskets_come_through_an_export(home, tmp_path, times):
    import_orders(home, tmp_path / "orders.csv", times)
    assert export_events(home, Settings(), tmp_path / "export.csv") == len(LINES)
    other = Home.create(tmp_path / "other")
    import_files(other, [tmp_path / "export.csv"], None, ImportOptions(), Settings())
    assert lines_in(other) == LINES
