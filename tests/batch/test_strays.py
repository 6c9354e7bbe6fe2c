import subprocess
import sys

import pytest

from tests.support import data
from vicino import Recommender
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.arrow_rows import table_of
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.models.loading import read_manifest
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings
from vicino_ops.strays import describe_strays

PERCENT = [
    {"user_id": f"critic-{n % 3}", "item_id": f"horror-{n}", "rating": 80 + n, "timestamp": data.START}
    for n in range(21)
]


def built(home, **settings):
    outcome = steps.build(home, Settings(method="item_knn", **settings), gate=False)
    return read_manifest(Versions(home).folder(outcome.version))


@pytest.mark.parametrize("predictor", ["baseline", "user_knn", "svd"])
def test_a_stray_counts_as_the_nearest_end_of_the_scale(predictor):
    def answers(rows, live):
        recommender = Recommender.fit([*data.ratings(), *rows], predictor=predictor)
        recommender.observe({"user_id": "u0", "item_id": "horror-1", "rating": live})
        return [recommender.recommend(user, method="item_knn", predict=True) for user in ("u0", "critic-0")]

    assert answers(PERCENT, 5_400) == answers([{**row, "rating": 5} for row in PERCENT], 5)


def test_strays_are_named_with_their_origins(home, ratings_file, tmp_path):
    log = Log(home)
    import_files(home, [ratings_file], None, ImportOptions(), Settings())
    clean = built(home)
    assert describe_strays(clean, log) is None

    critics = data.write_csv(tmp_path / "critics.csv", PERCENT)
    bad = import_files(home, [critics], None, ImportOptions(), Settings()).import_id
    more = data.write_csv(tmp_path / "more.csv", data.ratings(users=8, seed=1))
    import_files(home, [more], None, ImportOptions(), Settings())
    manifest = built(home)
    said = describe_strays(manifest, log)
    assert manifest.scale == clean.scale
    assert said.startswith("21 ratings of 80 to 100 lie outside the scale of the others, 1 to 5")
    assert ("critics.csv" in said, f"--undo {bad}" in said, "live" in said) == (True, True, False)

    log.append("events", table_of([data.event("ada", "horror-0", 5_400.0)], EVENT_SCHEMA))
    both = built(home)
    said = describe_strays(both, log)
    assert ("critics.csv) and live events" in said, "more.csv" in said) == (True, False)
    assert "critic-" not in both.model_dump_json()

    log.undo_import(bad)
    assert describe_strays(manifest, log) is None
    assert describe_strays(built(home), log).startswith("1 rating of 5400 lies outside")
    assert describe_strays(built(home, scale=(1, 5)), log) is None


def test_naming_strays_needs_no_numba():
    code = "import sys, vicino_ops.strays; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
