"""The manual's `vicino` commands run as they stand. Its backup is run by tests/operations."""

import re
import shlex
import zipfile

import pytest
import typer

from tests.support import data
from tests.support.manual import ROOT, blocks, run_script
from tests.support.processes import Up
from vicino.cli.main import make_app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These name the user's own servers or models, or ask a question. Other tests run them on local stand-ins.
NEEDS_MORE = re.compile(r"s3://|spark://|postgresql://|--kafka|--airflow|psql|docker|--undo|vicino embed")


def commands_of(page):
    lines = [
        line for language in ("sh", "cron") for block in blocks(page, language) for line in block.splitlines()
    ]
    # A cron line's command follows its five fields.
    return [re.sub(r"^([\d*]+ +){5}", "", line) for line in lines if re.search(r"(^| )vicino [a-z]", line)]


@pytest.fixture
def folder(tmp_path):
    rows = data.ratings(users=40)
    for name, some in {
        "ratings": rows,
        "train": rows[::2],
        "test": rows[1::2],
        "movies": data.films(),
    }.items():
        data.write_csv(tmp_path / f"{name}.csv", some)
    genres = [[f"{genre}-{number}" for number in range(10)] for genre in data.GENRES]
    pairs = [{"item_id": a, "neighbor_id": b, "weight": 1} for films in genres for a in films for b in films]
    data.write_csv(tmp_path / "table.csv", pairs)
    orders = [{"customer_id": row["user_id"], "product_id": row["item_id"], "order_id": 1} for row in rows]
    (tmp_path / "orders").mkdir()
    run_script(f"gzip < {data.write_csv(tmp_path / 'orders.csv', orders)} > orders/2024-01.csv.gz", tmp_path)
    with zipfile.ZipFile(tmp_path / "ml-latest-small.zip", "w") as archive:
        archive.write(tmp_path / "train.csv", "ratings.csv")
        archive.write(tmp_path / "movies.csv", "movies.csv")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_a_pages_commands_run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    commands, program = commands_of(page), typer.main.get_command(make_app())
    if not any(command.startswith(("vicino up", "vicino import")) for command in commands):
        run_script("vicino import ratings.csv", folder)
    for command in commands:
        name, *arguments = shlex.split(command.rpartition("vicino ")[2], comments=True)
        if NEEDS_MORE.search(command):
            assert program.commands[name].make_context(name, arguments).params
        elif name == "up":
            with Up(folder / "vicino-data", *arguments) as up:
                assert up.http.get("/v1/popular").json()["items"]
        else:
            assert run_script(command.replace("/srv/vicino", "vicino-data"), folder)


def test_the_keys_recipe_makes_three_different_keys(tmp_path):
    [recipe] = [block for block in blocks(ROOT / "docs/operations.md", "sh") if "_KEYS" in block]
    keys = run_script(
        recipe + "echo $VICINO_READ_KEYS $VICINO_PROFILE_KEYS $VICINO_WRITE_KEYS", tmp_path
    ).split()
    assert (len(set(keys)), min(map(len, keys))) == (3, 48)
