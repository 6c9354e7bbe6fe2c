"""The home keeps the settings that shape a model, and the user's own table, until someone changes them."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.support import data
from tests.support.processes import Up, eventually, run
from vicino import Recommender
from vicino.cli.main import make_app
from vicino_batch import steps
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.models.loading import read_manifest, read_model
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings, load_settings
from vicino_core.settings.recipe import event_settings, keep_recipe_of_live_model, kept_values
from vicino_engine.scorer import Scorer

LABELS = ["bad", "fine", "great"]
TABLE = "item_id,neighbor_id,weight\nhorror-0,unseen,0.9\nhorror-0,comedy-0,0.5\nunseen,horror-1,1\n"


@pytest.fixture
def vicino(home):
    def invoke(*arguments, stdin=None):
        words = [*map(str, arguments), "--home", str(home.path)]
        return CliRunner().invoke(make_app(words[:1]), words, input=stdin, catch_exceptions=False).output

    return invoke


@pytest.fixture
def filled(vicino, home, tmp_path):
    vicino("import", data.write_csv(tmp_path / "few.csv", data.ratings(8)))
    return home


def live(home):
    return Versions(home).folder(Versions(home).live().version)


def recipe(home, *names):
    return [read_manifest(live(home)).recipe[name] for name in names]


def write_settings(home, text):
    (home.path / "vicino.toml").write_text(text)


def test_up_then_a_plain_build_keep_labels_and_types_and_follow_later_changes(tmp_path, monkeypatch):
    home_path, flags = tmp_path / "home", ("--scale", "bad,fine,great", "--weights", "hide=-1")

    def status(**fields):
        return up.http.post(
            "/v1/events?wait=true", json={"user_id": "a", "item_id": "x", **fields}
        ).status_code

    monkeypatch.setenv("VICINO_TABLE_SIZE", "7")
    with Up(home_path, *flags) as up:
        monkeypatch.delenv("VICINO_TABLE_SIZE")
        assert not {"VICINO_SCALE", "VICINO_TABLE_SIZE"} & up.child("serve").environ().keys()
        assert (status(rating="great"), status(type="hide")) == (200, 200)
        said = run("build", "--home", home_path, "--weights", "share=1").stdout
        assert "--scale bad,fine,great --table-size 7 --weights hide=-1,share=1" in said
        eventually(lambda: status(type="share") == 200)
        assert (status(rating="great"), status(type="hide")) == (200, 200)


def test_an_import_keeps_its_settings_and_a_dry_run_or_a_failure_does_not(vicino, home):
    rows, flags = "user,item,rating,type\na,x,great,\na,y,,hide\n", ("--scale", "bad,fine,great")
    vicino("import", "-", *flags, "--weights", "hide=-1", "--dry-run", stdin=rows)
    with pytest.raises(VicinoError, match="no known weight"):
        vicino("import", "-", *flags, stdin=rows)
    assert kept_values(home) == {}
    vicino("import", "-", *flags, "--weights", "hide=-1", stdin=rows)
    vicino("import", "-", stdin=rows.replace("a,", "b,"))
    accepted = event_settings(home, Settings())
    assert (accepted.rating_value("great"), accepted.weights["hide"]) == (3, -1)
    vicino("build", "--liked", "fine")
    assert recipe(home, "scale", "liked") == [LABELS, "fine"]


def test_default_is_the_way_back(vicino, filled):
    vicino(
        "build",
        "--method",
        "walk",
        "--weights",
        "a=1,b=2,view=0.5",
        "--knn-similarity",
        "pearson",
        "--knn-iuf",
    )
    vicino("build", "--weights", "a=default", "--knn-similarity", "default", "--no-knn-iuf")
    method, weights, knn = recipe(filled, "method", "weights", "knn")
    assert (method, "a" in weights, weights["b"], knn) == ("walk", False, 2, Settings().knn.model_dump())
    vicino("build", "--weights", "default", "--method", "default")
    assert recipe(filled, "method", "weights") == ["auto", Settings().weights]


def test_the_latest_of_a_flag_and_an_edit_wins_and_a_removed_line_is_gone(vicino, filled):
    def size_after(line, *flags):
        write_settings(filled, line)
        vicino("build", *flags)
        return recipe(filled, "table_size")[0]

    assert size_after("table_size = 7") == 7
    assert size_after("") == 100
    assert size_after("table_size = 7", "--table-size", 8) == size_after("table_size = 7") == 8
    assert size_after("table_size = 9") == 9
    assert size_after("table_size = 7") == 7
    assert size_after("table_size = 7", "--table-size", 7) == 7
    assert size_after("") == 100


def test_a_rejected_build_changes_nothing(vicino, filled):
    vicino("build")
    shutil.rmtree(Log(filled).imports_folder)
    with pytest.raises(VicinoError, match=r"rejected.*--force"):
        vicino("build", "--weights", "hide=-1")
    assert "hide" not in load_settings(filled.path).weights


def test_a_process_that_lives_long_does_not_bring_stale_settings_back(vicino, filled):
    write_settings(filled, "liked = 2")
    stale = load_settings(filled.path, {"weights": "hide=-1"})
    steps.build(filled, stale)
    write_settings(filled, "")
    vicino("build", "--weights", "hide=-0.5")
    served = read_model(live(filled)).settings(stale)
    assert (served.liked, served.weights["hide"]) == (None, -0.5)
    vicino("build", "--weights", "default")
    assert "hide" not in event_settings(filled, stale).weights
    assert "Nothing has changed" in steps.build(filled, stale, unless_repeated=True).verdict.reason


def test_a_scheduled_build_that_overlaps_a_change_does_not_take_it_back(vicino, filled):
    def built(version):
        training = steps.open_training(filled, version)
        for shard in steps.plan_shards(filled, version):
            steps.build_shard(filled, version, *shard, training)
        steps.assemble(filled, version, training)
        steps.evaluate(filled, version, training)
        return steps.publish(filled, version).live

    versions = [steps.take_snapshot(filled, settings) for settings in (Settings(table_size=7), Settings())]
    assert [*map(built, versions)] == [True, False]
    assert recipe(filled, "table_size") == [7]


def test_a_model_that_is_rolled_back_to_has_its_own_settings(vicino, filled):
    vicino("build")
    vicino("build", "--liked", 2, "--method", "popular")
    assert "still keep --liked 2 --method popular" in vicino("rollback")
    recommender = Recommender.load(filled.path)
    assert (recommender.settings.liked, "Recommender auto" in repr(recommender)) == (None, True)


def test_evaluate_uses_the_kept_settings(vicino, filled):
    def queries(*flags):
        results = vicino("evaluate", "--method", "popular", "--test-share", 0.5, "--json", *flags)
        return json.loads(results)["results"][0]["questions"]

    usual, lenient = queries(), queries("--liked", 1)
    vicino("build", "--liked", 1)
    assert queries() == lenient > usual


def test_a_home_whose_only_record_is_its_model_keeps_that_recipe(vicino, filled, tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    write_settings(filled, "table_size = 7")
    flags = "--scale", "1,5", "--weights", "hide=-1", "--knn-similarity", "pearson"
    vicino("build", *flags, "--neighbors", tmp_path / "table.csv")
    before = read_manifest(live(filled))
    shutil.rmtree(filled.path / "kept")
    assert event_settings(filled, Settings()).weights["hide"] == -1
    for _ in range(2):
        keep_recipe_of_live_model(filled)
    write_settings(filled, "")
    vicino("build")
    after = read_manifest(live(filled))
    assert (after.recipe, after.given_table) == (before.recipe | {"table_size": 100}, before.given_table)


def test_events_are_still_judged_while_the_file_is_broken(vicino, filled):
    write_settings(filled, "weights = {hide = -1}")
    vicino("build")
    write_settings(filled, "weights = {")
    assert event_settings(filled, Settings()).weights["hide"] == -1


def test_reading_settings_loads_neither_numba_nor_croniter(home):
    script = f"""
import sys
from vicino_core.home import Home
from vicino_core.settings.recipe import event_settings
from vicino_core.settings import load_settings
home = Home.open({str(home.path)!r})
event_settings(home, load_settings(home.path))
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, env=os.environ).split()
    assert {"vicino_core.settings.recipe", "numba", "croniter"} & {*loaded} == {"vicino_core.settings.recipe"}


def test_a_given_table_is_announced_and_kept_with_its_unseen_items_until_dropped(vicino, filled, tmp_path):
    def similar(item_id):
        return [result.item_id for result in Recommender.load(filled.path).similar_items(item_id, n=2)]

    vicino("build")
    (tmp_path / "table.csv").write_text(TABLE)
    said = vicino("build", "--neighbors", tmp_path / "table.csv")
    assert "now ranked by item_knn, and no longer by auto" in said
    assert "3 pairs of table.csv" in said
    (tmp_path / "table.csv").unlink()
    vicino("import", "-", stdin="user,item\nada,horror-0\n")
    shutil.rmtree(live(filled))
    assert steps.build(filled, Settings(memory_gb=0.00001), unless_repeated=True).live
    assert (similar("horror-0"), similar("unseen")[0]) == (["unseen", "comedy-0"], "horror-1")
    assert Recommender.load(filled.path).recommend("ada")[0].item_id == "unseen"

    assert "Lists are ranked by walk" in vicino("build", "--method", "walk")
    assert "table.csv is dropped" in vicino("build", "--no-neighbors", "--method", "default")
    assert (recipe(filled, "method"), "unseen" in similar("horror-0")) == (["auto"], False)


def test_a_server_does_not_rank_a_newer_model_by_a_stale_method(vicino, filled):
    write_settings(filled, 'method = "item_knn"')
    stale = load_settings(filled.path)
    write_settings(filled, "")
    vicino("build")
    assert Scorer(read_model(live(filled)), Catalogue(), stale).method == "auto"
