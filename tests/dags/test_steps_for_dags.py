"""The steps that only the DAGs need."""

from importlib import import_module

import pytest

from tests.support import data
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.tidy import tidy_home
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.models.versions import Versions


def would_repeat(home, settings):
    version = steps.take_snapshot(home, settings)
    repeats = steps.repeats_newest(home, version)
    steps.discard(home, version)
    return repeats


def passed_build(home, settings):
    version = steps.take_snapshot(home, settings)
    training = steps.open_training(home, version)
    for shard in steps.plan_shards(home, version):
        steps.build_shard(home, version, *shard, training)
    steps.assemble(home, version, training)
    assert not steps.has_passed(home, version)
    steps.evaluate(home, version, training, gate=False)
    assert steps.has_passed(home, version)
    return version


def test_a_first_build_repeats_nothing(home, settings):
    assert not would_repeat(home, settings)


def test_every_kind_of_change_is_noticed_once(api, built_home, settings):
    assert would_repeat(built_home, settings)
    for method, path, body in [
        ("POST", "/v1/events?", {"user_id": "ada", "item_id": "horror-1", "rating": 2}),
        ("POST", "/v1/events?", {"user_id": "ada", "item_id": "horror-1", "rating": 5}),
        ("PATCH", "/v1/items?", {"item_id": "horror-1", "title": "Another title"}),
        ("DELETE", "/v1/events?user_id=ada&item_id=horror-1&", None),
        ("DELETE", "/v1/users?user_id=u1&", None),
    ]:
        assert api.request(method, f"{path}wait=true", json=body).status_code == 200
        assert not would_repeat(built_home, settings), (method, path)
        steps.build(built_home, settings, gate=False)
        tidy_home(built_home, settings)
        assert would_repeat(built_home, settings), (method, path)


def test_imports_and_model_settings_are_changes_and_other_settings_are_not(built_home, settings, tmp_path):
    assert would_repeat(built_home, settings.model_copy(update={"shards": 4, "port": 1234}))
    assert not would_repeat(built_home, settings.model_copy(update={"table_size": 7}))
    more = data.write_csv(tmp_path / "more.csv", data.ratings(5, seed=1))
    import_files(built_home, [more], None, ImportOptions(), settings)
    assert not would_repeat(built_home, settings)
    steps.build(built_home, settings)
    Log(built_home).undo_import(Log(built_home).import_ids()[-1])
    assert not would_repeat(built_home, settings)


def test_a_version_that_cannot_be_published_does_not_hold_up_the_others(built_home, settings):
    first, damaged, last = (passed_build(built_home, settings) for _ in range(3))
    (built_home.builds / damaged / "verdict.json").write_text("{")
    with pytest.raises(VicinoError, match=f"{damaged} was not published: .* is damaged"):
        steps.publish_each(built_home, [last, damaged, first])
    assert Versions(built_home).all()[1:] == [first, last]
    assert not list(built_home.builds.iterdir())
    again = steps.publish_each(built_home, [last, first, last])
    assert [(outcome.version, outcome.live) for outcome in again] == [(first, False), (last, True)]


def test_a_name_that_is_no_build_removes_nothing(built_home):
    with pytest.raises(VicinoError, match="no longer there"):
        steps.publish_each(built_home, ["../log", ""])
    assert len(Log(built_home).import_ids()) == 1


def test_all_that_the_released_dag_file_uses_is_where_it_was():
    """Users copy that file, and it must go on working after an upgrade."""
    used = {
        "vicino_batch.engines": "run_here",
        "vicino_batch.spark.engine": "engine_of prepare_spark",
        "vicino_batch.steps": "take_snapshot repeats_newest discard plan_shards open_training build_shard "
        "build_shards assemble evaluate reject has_passed publish_each",
        "vicino_batch.tidy": "tidy_home",
        "vicino_core.errors": "VicinoError",
        "vicino_core.home": "Home",
        "vicino_core.settings": "HOME_VARIABLE load_settings",
    }
    for module, names in used.items():
        assert set(names.split()) <= set(dir(import_module(module)))
