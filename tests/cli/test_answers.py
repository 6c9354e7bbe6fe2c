"""The command line gives what HTTP and the library give."""

import json
import os
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.support import data
from tests.support.processes import run
from tests.support.tiers import running_api, running_worker
from vicino import Recommender
from vicino.cli.main import COMMANDS, make_app

LATER_EVENTS = [
    {"user_id": "ada", "item_id": "western-0", "rating": 5, "timestamp": data.START + 2 * 10**6},
    {"user_id": "ada", "item_id": "horror-1", "rating": 1, "timestamp": data.START + 2 * 10**6},
    {"user_id": "ada", "item_id": "western-4", "type": "cart", "timestamp": data.START + 2 * 10**6 + 60},
    {"user_id": "u1", "item_id": "brand new", "rating": 5, "timestamp": data.START + 2 * 10**6 + 90},
    {"session_id": "s", "item_id": "cartoon-9", "timestamp": data.START + 2 * 10**6 + 95},
]


@pytest.fixture
def vicino(home, settings):
    os.environ.update(VICINO_REDIS_URL=settings.redis_url, VICINO_REDIS_PREFIX=settings.redis_prefix)

    def invoke(*arguments):
        words = [*map(str, arguments), "--home", str(home.path)]
        output = CliRunner().invoke(make_app(words[:1]), words, catch_exceptions=False).stdout
        return json.loads(output) if "--json" in words else output

    return invoke


def without_blanks(results):
    return [{key: value for key, value in row.items() if value is not None} for row in results]


def test_http_the_command_line_and_the_library_agree(vicino, home, settings, ratings_file, films_file):
    vicino("import", ratings_file, "--items", films_file)
    vicino("build")
    assert re.search(r"was validated on|ranks with fixed weights", vicino("models"))
    library = Recommender.fit(ratings_file, items=films_file)
    library.observe(LATER_EVENTS)
    with running_worker(home, settings), running_api(home, settings) as api:
        assert api.post("/v1/events?wait=true", json=LATER_EVENTS).status_code == 200
        api.get("/v1/trending")

        def check(key, route, command, results):
            over_http = api.get(f"/v1/{route}").json()[key]
            assert over_http == vicino(*command, "--json")[key]
            assert without_blanks(over_http) == without_blanks(results.to_dicts()) != []

        for user in ("ada", "u1", "nobody"):
            for method in ("auto", "item_knn", "user_knn", "walk", "ridge", "trending", "popular"):
                route = f"recommendations?user_id={user}&method={method}&predict=true&n=30"
                command = "recommend", user, "--method", method, "--predict", "--n", 30
                check("items", route, command, library.recommend(user, 30, method=method, predict=True))
            route = f"predictions?user_id={user}&item_id=western-1&item_id=x"
            check(
                "predictions",
                route,
                ("predict", user, "western-1", "x"),
                library.predictions(user, ["western-1", "x"]),
            )
        check(
            "users", "similar-users?user_id=ada", ("similar", "ada", "--user"), library.similar_users("ada")
        )
        check(
            "items",
            "similar-items?item_id=horror-1",
            ("similar", "horror-1"),
            library.similar_items("horror-1"),
        )


def test_bulk_output_for_all_or_listed_users(vicino, built_home, tmp_path):
    vicino("recommend", "--all", "--n", 3, "--output", tmp_path / "all.parquet")
    everyone = pd.read_parquet(tmp_path / "all.parquet")
    assert len(everyone) == 360
    (tmp_path / "users.csv").write_text("user_id\nu5\nnobody\n")
    vicino("recommend", "--users", tmp_path / "users.csv", "--n", 3, "--output", tmp_path / "some.csv")
    some = pd.read_csv(tmp_path / "some.csv")
    assert some["item_id"][:3].tolist() == everyone[everyone["user_id"] == "u5"]["item_id"].tolist()
    assert some["source"].tolist() == ["auto"] * 3 + ["trending"] * 3
    assert some["title"][0] in vicino("recommend", "u5")


def test_models_rollback_and_export(vicino, built_home, tmp_path):
    second = vicino("build", "--method", "popular", "--json")["version"]
    first = vicino("rollback", "--json")["version"]
    states = [(m["version"], m["live"], m["held"]) for m in vicino("models", "--json")["models"]]
    assert states == [(second, False, False), (first, True, True)]
    assert "live, held" in vicino("models")

    vicino("export", tmp_path / "events.parquet")
    exported = pd.read_parquet(tmp_path / "events.parquet")
    exported["timestamp"] = exported["timestamp"].map(pd.Timestamp.timestamp)
    assert exported[list(data.ratings()[0])].to_dict("records") == data.ratings()


def test_evaluate_prints_both_tables(vicino, ratings_file):
    printed = vicino("evaluate", ratings_file, "--method", "item_knn,user_knn", "--predictor", "item_knn")
    assert "Top 10, replay" in printed
    assert "Predicted ratings, replay" in printed
    results = vicino("evaluate", ratings_file, "--predictor", "user_knn", "--split", "kfold", "--json")[
        "results"
    ]
    assert [(row["method"], row["questions"]) for row in results] == [("user_knn", 1440), ("baseline", 1440)]


def test_bad_input_gives_one_message(tmp_path):
    cases = {
        ("recommend", "ada"): "There is no Vicino home",
        ("recommend", "--all"): "Give --output FILE",
        ("recommend", "ada", "--n", "0"): "--n: ",
        ("build", "--knn-k", "many"): "knn.k: ",
    }
    for arguments, cause in cases.items():
        done = run(*arguments, "--home", tmp_path / "none", check=False)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
        assert cause in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_takes_a_home(command):
    assert (
        "--home" in CliRunner().invoke(make_app([command]), [command, "--help"], env={"TERM": "dumb"}).stdout
    )


def test_rules_pages_why_and_audiences_agree_with_the_library(vicino, built_home, tmp_path):
    library = Recommender.load(built_home.path)
    flags = "--where", 'not tags has "comedy"', "--pin", "western-3=2", "--max-per", '{"tags": 3}'
    flags += "--boost", '{"where": "title has 7", "by": 50}', "--exclude-seen-types", "view"
    rules = {"where": flags[1], "pin": {"western-3": 2}, "max_per": {"tags": 3}, "exclude_seen": ["view"]}
    rules["boost"] = json.loads(flags[7])

    def listed(*command):
        return without_blanks(vicino(*command, *flags, "--json")["items"])

    assert listed("recommend", "u0") == without_blanks(library.recommend("u0", **rules).to_dicts())
    similar = library.similar_items("horror-1", user_id="u0", **rules)
    assert listed("similar", "horror-1", "--user-id", "u0") == without_blanks(similar.to_dicts())
    rows = vicino("page", "u0", *flags, "--json")["rows"]
    assert [(row["title"], len(row["items"])) for row in rows] == [
        (row.title, len(row.items)) for row in library.page("u0", **rules)
    ]
    assert "Trending now" in vicino("page", "--session", "s", "--row", '{"list": "trending"}')
    assert (
        vicino("why", "western-3", "u0", *flags).strip() == library.why("western-3", "u0", **rules)["detail"]
    )
    assert vicino("audience", "horror-9", "--json")["users"] == library.audience("horror-9").to_dicts()
    switched = vicino("recommend", "--no-exclude-seen", "u0", "--json")["items"]
    assert without_blanks(switched) == without_blanks(library.recommend("u0", exclude_seen=False).to_dicts())


def test_a_saved_recommender_keeps_its_placements_merges_and_items(ratings_file, films_file, tmp_path):
    library = Recommender.fit(ratings_file, items=films_file)
    library.put_items(
        {"item_id": "horror-2", "fields": {"price": 3}, "published_at": "2001-02-03"}, patch=True
    )
    library.put_placement("cheap", where="price < 5 and age_days > 7")
    library.observe(
        [
            {"session_id": "s", "item_id": "cartoon-1"},
            {"user_id": "a", "session_id": "s", "item_id": "comedy-2"},
        ]
    )
    library.merge_users("a", "b")
    library.save(tmp_path / "saved")
    for one in library, Recommender.load(tmp_path / "saved"):
        assert data.ids(one.recommend("b", placement="cheap")) == ["horror-2"]
        assert sorted(data.ids(one.recommend("b", only_seen=True))) == ["cartoon-1", "comedy-2"]
    assert library.report()["meanings"].keys() == library.report().get("signals", {}).keys()
