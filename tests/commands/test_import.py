import gzip
import json

import pytest
from typer.testing import CliRunner

from vicino.cli import make_app
from vicino_batch.importing import ImportOptions
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.log import Log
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


def test_undo_takes_the_newest_import_or_the_named_one(run):
    ids = [run("-", "--json", stdin=f"user,item\nu,{item}\n")["import_id"] for item in "abc"]
    assert run("--undo", "--dry-run").startswith(f"Would take back import {ids[2]}")
    assert run("--undo", "--json") == {"id": ids[2], "events": 1, "items": 0, "undone": True}
    run("--undo", ids[0])
    assert [found["id"] for found in run("--list", "--json")] == [ids[1]]
    with pytest.raises(VicinoError, match="There is no import"):
        run("--undo", "..")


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
