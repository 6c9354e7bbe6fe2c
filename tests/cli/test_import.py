import gzip
import json
import os
import pty
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from vicino import Recommender
from vicino.cli.main import make_app
from vicino_batch import steps
from vicino_batch.importing import ImportOptions
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.settings import Settings


@pytest.fixture
def run(tmp_path):
    def run(*arguments, stdin=None):
        command = ["import", *map(str, arguments), "--home", str(tmp_path / "home")]
        result = CliRunner().invoke(make_app(["import"]), command, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_standard_input_and_flags(run, tmp_path):
    content = gzip.compress(b"who\twhat\tstars\nada\t007\t0\n")
    summary = run(
        "-", "--user-column", "who", "--item-column", "2", "--unrated", "0", "--json", stdin=content
    )
    assert (summary["stored"], summary["types"], summary["sample_items"]) == (True, {"view": 1}, ["007"])
    assert Log(Home.open(tmp_path / "home")).read("events")["user_id"].to_pylist() == ["ada"]


def test_a_dry_run_makes_no_home_and_prints_no_control_characters(run, tmp_path):
    output = run("-", "--dry-run", stdin="user,item,\x1b[2J\na,b,c\n")
    assert "Not used \\x1b[2J" in output
    assert output.endswith("Dry run: nothing was stored.\n")
    assert list(tmp_path.iterdir()) == []


def test_undo_without_a_terminal_needs_the_id_and_can_be_redone(run, tmp_path):
    ids = [run("-", "--json", stdin=f"user,item\nu,{item}\n")["import_id"] for item in "abc"]
    home = Home.open(tmp_path / "home")
    steps.build(home, Settings())
    assert run("--undo", "--dry-run").startswith(f"Would take back import {ids[2]}")
    with pytest.raises(VicinoError, match=f"from standard input. `vicino import --undo {ids[2]}`"):
        run("--undo", stdin="y\n")
    assert run("--undo", ids[0], "--json") == {"id": ids[0], "events": 1, "items": 0, "undone": True}
    assert [found["undone"] for found in run("--list", "--json")] == [True, False, False]
    assert re.search(f"{ids[0]} +undone", run("--list"))
    assert "2 events" in repr(Recommender.load(home.path))
    assert run("--redo", ids[0]).startswith(f"Put back import {ids[0]}")
    assert "3 events" in repr(Recommender.load(home.path))
    for action in (["--undo", ".."], ["--redo", ids[0]]):
        with pytest.raises(VicinoError, match="There is no import"):
            run(*action)


@pytest.mark.parametrize(("answer", "left"), [(b"\n", 1), (b"y\n", 0)])
def test_undo_at_a_terminal_names_the_import_and_asks(run, tmp_path, answer, left):
    import_id = run("-", "--json", stdin="user,item\nu,a\n")["import_id"]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    command = [sys.executable, "-m", "vicino", "import", "--undo", "--home", tmp_path / "home"]
    asked = subprocess.run(command, stdin=terminal, capture_output=True, text=True).stderr
    os.close(keyboard)
    os.close(terminal)
    assert f"Take back import {import_id}: 1 events and 0 items, from standard input?" in asked
    assert len(Log(Home.open(tmp_path / "home")).import_ids()) == left


def test_redo_refuses_what_has_expired_or_was_imported_again(run, tmp_path, monkeypatch):
    first = run("-", "--json", stdin="user,item\nu,a\n")["import_id"]
    run("--undo", first)
    second = run("-", "--json", "--event-type", "like", stdin="user,item\nu,a\n")["import_id"]
    with pytest.raises(VicinoError, match=f"imported again since.*{second}"):
        run("--redo", first)
    monkeypatch.setattr("vicino_core.eventlog.log.UNDONE_DAYS", -1)
    Log(Home.open(tmp_path / "home")).expire_undone()
    with pytest.raises(VicinoError, match="is gone"):
        run("--redo", first)
    assert [found["id"] for found in run("--list", "--json")] == [second]


@pytest.fixture
def restart(tmp_path, monkeypatch):
    """`vicino up` as far as its import. Gives what it says."""
    monkeypatch.setattr("vicino.cli.commands.up.run_stack", lambda home, settings, load, *_: load())

    def restart(*arguments):
        command = ["up", *map(str, arguments), "--home", str(tmp_path / "home")]
        return CliRunner().invoke(make_app(["up"]), command, catch_exceptions=False).stderr

    return restart


def test_a_restart_keeps_a_newer_catalogue_and_an_import_applies_the_older(run, restart, tmp_path):
    events, old, new = (tmp_path / name for name in ("events.csv", "old.csv", "new.csv"))
    events.write_text("user,item,type\nu,a,view\nu,a,share\n")
    old.write_text("id,price\na,1\n")
    new.write_text("id,price\na,2\n")
    command = events, "--items", old, "--skip-bad-rows"
    restart(*command)
    log = Log(Home.open(tmp_path / "home"))
    run("--items", new, "--weights", "share=1", "--scale", "1,5")
    assert "A newer catalogue has been imported" in restart(*command)
    assert (len(log.import_ids()), Catalogue(log.read("items")).get("a").field_values()) == (2, {"price": 2})
    run("--items", old)
    assert Catalogue(log.read("items")).get("a").field_values() == {"price": 1}


def test_a_restart_leaves_an_undone_import_out_unless_its_flags_are_corrected(run, restart, tmp_path):
    (path := tmp_path / "events.csv").write_text("user,item,rating\nu,a,0\n")
    restart(path)
    log = Log(Home.open(tmp_path / "home"))
    run("--undo", *log.import_ids())
    assert ("was undone" in restart(path), log.import_ids()) == (True, [])
    restart(path, "--unrated", 0)
    assert log.read("events")["type"].to_pylist() == ["view"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give a file"),
        (["--undo", "a", "b"], "at most one"),
        (["-", "--encoding", "klingon"], "--encoding: 'klingon' is not an encoding"),
        (["-", "--date-format", "DD/MM/YYYY"], "--date-format: give day-first"),
    ],
)
def test_wrong_use(run, arguments, cause):
    with pytest.raises(VicinoError, match=cause):
        run(*arguments)


def test_options_and_settings_can_share_one_set_of_keywords():
    assert not ImportOptions.model_fields.keys() & {
        *Settings.model_fields,
        "n",
        "split",
        "test",
        "seed",
        "report",
    }


def test_a_title_that_the_locale_cannot_show_is_escaped(tmp_path):
    command = [sys.executable, "-m", "vicino", "import", "--items", "-", "--dry-run"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    rows = "id,title\n1,Zoë\n".encode()
    assert rb"Zo\xeb" in subprocess.check_output(command, input=rows, env=environment, cwd=tmp_path)
