"""Backups, copies and moves of a home."""

import shutil

import pytest

from tests.support.manual import back_up
from tests.support.processes import Up, eventually, free_port, run
from tests.support.tiers import events_of, item_ids, post, running_api, running_worker, users_in_log
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.redis_store import copies
from vicino_core.redis_store.attachment import check_fitness


def copy_of(home, name="copy"):
    """Of a running home, whose drafts come and go."""
    with home.lock(Lock.LOG, shared=True), home.lock(Lock.ARCHIVE):
        ignored = shutil.ignore_patterns(".staging-*")
        return Home.open(shutil.copytree(home.path, home.path.parent / name, ignore=ignored))


def test_a_backup_by_the_manuals_recipe_starts(tmp_path, ratings_file):
    home_path = tmp_path / "vicino-data"
    with Up(home_path, ratings_file) as up:
        post(up.http, "ada", "horror-0")
        up.http.delete("/v1/users?user_id=u1&wait=true")
        eventually(lambda: "An erasure is waiting" in run("status", "--home", home_path).stdout)
        backup = back_up(home_path)
    shutil.rmtree(home_path)
    backup.rename(home_path)
    assert "1,429 events" in run("export", tmp_path / "all.csv", "--home", home_path).stdout
    with Up(home_path) as up:
        assert (events_of(up.http, "ada"), events_of(up.http, "u1")) == ({"horror-0"}, set())
        assert len(item_ids(up.http.get("/v1/recommendations?user_id=ada"))) == 10


def test_a_copy_beside_the_original_is_refused_until_it_has_its_own_prefix(api, built_home, settings):
    copy = copy_of(built_home)
    env = {"VICINO_REDIS_URL": settings.redis_url, "VICINO_REDIS_PREFIX": settings.redis_prefix}
    for command in (["up", "--port", free_port()], ["serve", "--port", free_port()], ["worker"], ["tidy"]):
        refused = run(*command, "--home", copy.path, env=env, check=False)
        assert refused.returncode == 1
        assert f"is a copy of the one at {built_home.path}" in refused.stderr
        assert "another redis_prefix" in refused.stderr

    own = settings.model_copy(update={"redis_prefix": settings.redis_prefix + "-copy"})
    with running_worker(copy, own), running_api(copy, own) as other:
        post(other, "theirs", "x")
        for number in range(40):
            post(api, f"ours {number}", "x")
        eventually(lambda: len(users_in_log(built_home)) == 120 + 40)
    assert "theirs" in users_in_log(copy) - users_in_log(built_home)


def test_a_copy_on_another_host_is_refused_while_the_original_runs(built_home, settings, monkeypatch):
    with running_worker(built_home, settings):
        eventually(lambda: (built_home.log / "checkpoint.json").exists())
        copy = copy_of(built_home)
        monkeypatch.setattr(copies.socket, "gethostname", lambda: "elsewhere")
        with pytest.raises(VicinoError, match="copy of the one that runs on"):
            check_fitness(copy, settings)
        # Another host that shares the folder is no copy.
        check_fitness(built_home, settings)
    monkeypatch.setattr(copies.socket, "gethostname", lambda: "a third host")
    check_fitness(copy, settings)


def test_a_copy_that_slips_in_gives_way_to_the_original(built_home, settings, monkeypatch):
    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        copy = copy_of(built_home)
        monkeypatch.setattr(copies.CopyWatch, "check", lambda _: None)
        with running_api(copy, settings, ready=False) as other:
            eventually(lambda: "is a copy" in other.delete("/v1/users?user_id=nobody").text)
        post(api, "ada", "x")


def test_a_moved_home_starts_on_its_redis(built_home, settings):
    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        post(api, "ada", "x")
    moved = Home.open(built_home.path.rename(built_home.path.with_name("moved")))
    with running_worker(moved, settings), running_api(moved, settings) as api:
        post(api, "ada", "y")
        assert events_of(api, "ada") == {"x", "y"}


def test_a_backup_on_a_redis_that_outlived_the_home_keeps_later_erasures(built_home, settings):
    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        backup = back_up(built_home.path)
        api.delete("/v1/users?user_id=u1&wait=true")
    shutil.rmtree(built_home.path)
    home = Home.open(backup.rename(built_home.path))
    with running_worker(home, settings), running_api(home, settings) as api:
        assert events_of(api, "u1") == set()
    run("export", home.path.parent / "all.csv", "--home", home.path)
    assert '"u1"' not in (home.path.parent / "all.csv").read_text()
    assert '"u2"' in (home.path.parent / "all.csv").read_text()
