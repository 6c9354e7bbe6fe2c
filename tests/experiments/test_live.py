import json
import shutil
import time

import numpy as np
import pyarrow.parquet as pq
import pytest
import tomli_w

from tests.support import data
from tests.support.processes import eventually, free_port, run, run_json
from tests.support.tiers import item_ids, running_api, running_worker
from vicino_batch import steps
from vicino_batch.tidy import tidy_home
from vicino_core.arrow_rows import table_of
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.schemas import EXPOSURE_SCHEMA
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.models.versions import Versions
from vicino_core.settings import make_settings
from vicino_ops.experiments.analysis import experiment_results
from vicino_ops.experiments.crediting import credit_users
from vicino_ops.experiments.register import register_experiment

VARIANTS = [{"name": "plain", "method": "popular"}, {"name": "personal"}]


def with_experiment(settings, variants=VARIANTS, **options):
    return make_settings(
        settings.given() | {"experiment": {"name": "trial", "variants": variants, **options}}
    )


def ask(api, user_id, **options):
    return api.get("/v1/recommendations", params={"user_id": user_id, **options})


def exposures(home):
    return Log(home).read("exposures").to_pylist()


def test_without_an_experiment_answers_name_none(api):
    assert ask(api, "u0").json().keys() == {"items", "model"}


def test_each_user_gets_one_variant_and_the_log_has_what_they_were_shown(built_home, settings, client, keys):
    with running_worker(built_home, settings), running_api(built_home, with_experiment(settings)) as api:
        answers = {f"u{number}": ask(api, f"u{number}").json() for number in range(12)}
        assert {answer["variant"] for answer in answers.values()} == {"plain", "personal"}
        for user_id, answer in answers.items():
            outside = ask(api, user_id, method="popular" if answer["variant"] == "plain" else "auto").json()
            assert outside == {"items": answer["items"], "model": answer["model"]}
            untracked = api.post("/v1/recommendations", json={"user_id": user_id, "track": False}).json()
            assert untracked | {"recommendation_id": answer["recommendation_id"]} == answer
            assert "recommendation_id" not in untracked
        assert "variant" not in api.post("/v1/recommendations", json={"history": ["horror-0"]}).json()
        eventually(lambda: len(exposures(built_home)) == 12 and client.xlen(keys.exposures) == 0)

    for row in exposures(built_home):
        answer = answers[row["user_id"]]
        assert all(
            row[name] == answer[name] for name in ("recommendation_id", "experiment", "variant", "model")
        )
        assert row["item_ids"] == [entry["item_id"] for entry in answer["items"]]
    assert len({answer["recommendation_id"] for answer in answers.values()}) == 12
    assert pq.read_metadata(Log(built_home).files("exposures")[0]).metadata[b"vicino.format"] == b"2"


def test_simulated_users_reveal_a_planted_lift(built_home, settings):
    """Whatever the list holds, 20% of the control's users click it, and 40% of the others."""
    declared, random = with_experiment(settings, goal="click"), np.random.default_rng(0)
    (built_home.path / "vicino.toml").write_text(tomli_w.dumps(declared.given()))
    with running_worker(built_home, settings), running_api(built_home, declared) as api:
        clicks, users = [], {"plain": 0, "personal": 0}
        for user_id in map(str, range(800)):
            answer = ask(api, user_id).json()
            users[answer["variant"]] += 1
            if random.random() < {"plain": 0.2, "personal": 0.4}[answer["variant"]]:
                clicks.append({"user_id": user_id, "item_id": answer["items"][2]["item_id"], "type": "click"})
        assert api.post("/v1/events", json=clicks).status_code == 202

    (result,) = run_json("experiments", "--home", built_home.path)["experiments"]
    control, other = result["variants"]
    assert {variant["name"]: variant["users"] for variant in result["variants"]} == users
    assert control["converted"] + other["converted"] == len(clicks)
    assert other["outcome"] == "better"
    assert 0.3 < other["lift"]["low"] < 1 < other["lift"]["high"]
    assert "personal converts better than plain" in run("experiments", "--home", built_home.path).stdout


HOUR, SHOWN = 3_600 * 10**6, 1_700_000_000_500_000


@pytest.mark.parametrize(
    ("events", "options", "items"),
    [
        ([("a", None, 1, "click")], {}, 1),
        ([("a", None, 1, "click"), ("a", None, 2, "click"), ("b", 5, 3, None)], {}, 2),
        ([("a", None, -500_000, "click")], {}, 1),  # dated in whole seconds
        ([("a", None, -HOUR, "click")], {}, 0),
        ([("a", None, 25 * HOUR, "click")], {}, 0),
        ([("a", None, 25 * HOUR, "click")], {"window_hours": 48}, 1),
        ([("a", None, 1, "click"), ("a", None, 25 * HOUR, "click")], {}, 1),
        ([("other", None, 1, "click")], {}, 0),
        ([("other", None, 1, "click")], {"credit": "any"}, 1),
        ([("a", 1, 1, None), ("b", None, 1, "dislike")], {}, 0),
        ([("a", None, 1, "click"), ("b", None, 1, "purchase")], {"goal": "purchase"}, 1),
        ([("a", 1, 1, None), ("b", 5, 1, None)], {"goal": "rating"}, 1),
        ([("a", None, 1, "click"), ("a", None, 2, "$delete")], {}, 0),
    ],
)
def test_which_events_are_credited(home, settings, events, options, items):
    shown = "id", "trial", "personal", "ada", "version", ["a", "b"], SHOWN, None
    elsewhere = "id2", "earlier", "personal", "bob", "version", ["a"], SHOWN, None
    log = Log(home)
    log.append("exposures", table_of([shown, shown, elsewhere], EXPOSURE_SCHEMA))
    rows = [data.event("ada", item, rating, SHOWN + delay, kind) for item, rating, delay, kind in events]
    log.append("events", table_of([*rows, data.event("bob", "a", timestamp=SHOWN + 1)], EVENT_SCHEMA))
    variant = experiment_results(home, with_experiment(settings, **options))[0]["variants"][1]
    assert (variant["users"], variant["lists"], variant["converted"]) == (1, 1, min(items, 1))
    assert credit_users(home, settings, with_experiment(settings, **options).experiment)[
        "items"
    ].to_pylist() == [items]


def test_an_erased_users_exposures_leave_the_results_at_once_and_the_disk_at_the_next_tidy(
    built_home, settings
):
    declared = with_experiment(settings)

    def users():
        return sum(variant["users"] for variant in experiment_results(built_home, declared)[0]["variants"])

    with running_worker(built_home, settings), running_api(built_home, declared) as api:
        for user_id in ("leaving", "staying"):
            ask(api, user_id)
        eventually(lambda: len(exposures(built_home)) == users() == 2)
        ask(api, "leaving")  # still in the server's memory when the tidy runs
        api.delete("/v1/users", params={"user_id": "leaving", "wait": True})
        api.get("/v1/popular")
        assert users() == 1
        tidy_home(built_home, settings)
    assert [row["user_id"] for row in exposures(built_home)] == ["staying"]
    assert not any(b"leaving" in path.read_bytes() for path in built_home.log.rglob("*") if path.is_file())


def test_a_list_for_an_erased_id_leaves_no_trace_until_the_user_is_back(built_home, settings):
    declared, leaving = with_experiment(settings), {"user_id": "leaving"}

    def lists(api):
        bodies = leaving, leaving | {"history": ["horror-1"]}, leaving | {"candidates": ["horror-2"]}
        asked = [ask(api, "leaving"), *(api.post("/v1/recommendations", json=body) for body in bodies)]
        assert all(map(item_ids, asked))
        return [response.json().get("recommendation_id") for response in asked]

    with running_worker(built_home, settings), running_api(built_home, declared) as api:
        api.post("/v1/events?wait=true", json=leaving | {"item_id": "horror-0"})
    with running_api(built_home, declared) as api:
        api.delete("/v1/users", params=leaving)
        assert lists(api) == [None] * 4  # with no worker, the profile still has its event
    with running_worker(built_home, settings):
        with running_api(built_home, declared) as api:
            api.post("/v1/events?wait=true", json=leaving | {"item_id": "horror-0", "timestamp": data.START})
            assert lists(api) == [None] * 4
        tidy_home(built_home, settings)
        with running_api(built_home, declared) as api:
            assert lists(api) == [None] * 4
            ask(api, "staying")
            eventually(lambda: exposures(built_home))
            assert [row["user_id"] for row in exposures(built_home)] == ["staying"]
            api.post("/v1/events?wait=true", json=leaving | {"item_id": "horror-3"})
            names = lists(api)
            eventually(lambda: {row["recommendation_id"] for row in exposures(built_home)} > set(names))


def test_a_variants_version_is_kept_and_follows_the_catalogue(built_home, settings):
    versions, few = Versions(built_home), settings.model_copy(update={"keep_models": 2})
    old = versions.live().version
    steps.build(built_home, few)
    declared = with_experiment(settings, [{"name": "new", "weight": 1e-9}, {"name": "old", "model": old}])
    with running_worker(built_home, settings), running_api(built_home, declared) as api:
        assert ask(api, "u0").json()["model"] == old != versions.live().version
        top = item_ids(ask(api, "u0", tag="horror"))[0]
        api.patch("/v1/items", json={"item_id": top, "tags": ["other"]})
        assert top not in item_ids(ask(api, "u0", tag="horror"))
        api.delete("/v1/items", params={"item_id": top})
        assert top not in item_ids(ask(api, "u0"))
        steps.build(built_home, few)
        assert old in versions.all()

    (built_home.path / "vicino.toml").write_text(tomli_w.dumps(declared.given()))
    assert tidy_home(built_home, few).versions_removed == []
    (built_home.path / "vicino.toml").unlink()
    assert tidy_home(built_home, few).versions_removed == [old]


def test_a_variant_that_cannot_be_served_pauses_the_experiment_and_not_the_lists(
    built_home, settings, caplog
):
    old = Versions(built_home).live().version
    steps.build(built_home, settings)
    shutil.rmtree(Versions(built_home).folder(old))
    declared = with_experiment(settings, [{"name": "new"}, {"name": "old", "model": old}])
    with running_api(built_home, declared, ready=False) as api:
        assert ask(api, "u0").json().keys() == {"items", "model"}
    assert "The experiment trial is paused" in caplog.text


@pytest.mark.parametrize(
    ("variant", "options", "words"),
    [
        ({"methd": "popular"}, {}, "The variant b cannot be served. methd: unknown name"),
        ({"n": 0}, {}, "n: Input should be greater"),
        ({"offset": 5}, {}, "offset"),
        ({"model": "20200101"}, {}, "20200101, which is not stored"),
        ({}, {"goal": "clik"}, "'clik' is not one of rating, view"),
    ],
)
def test_variants_are_checked_before_serving(built_home, settings, variant, options, words):
    with pytest.raises(VicinoError, match=words):
        register_experiment(
            built_home, with_experiment(settings, [{"name": "a"}, {"name": "b", **variant}], **options)
        )


def test_a_variants_method_must_be_in_the_model(built_home, settings):
    steps.build(built_home, settings.model_copy(update={"method": "item_knn"}), gate=False)
    declared = with_experiment(settings, [{"name": "a"}, {"name": "b", "method": "walk"}])
    with pytest.raises(VicinoError, match="was built without walk"):
        register_experiment(built_home, declared)


def test_the_server_does_not_start_with_a_bad_variant(built_home):
    declared = json.dumps({"name": "trial", "variants": [{"name": "a"}, {"name": "b", "method": "best"}]})
    arguments = "serve", "--home", built_home.path, "--port", free_port()
    done = run(*arguments, env={"VICINO_EXPERIMENT": declared}, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: The variant b cannot be served. method:")


def test_results_outlive_the_declaration_and_variants_cannot_change_midway(built_home, settings):
    changed = with_experiment(settings, [{"name": "plain", "weight": 9}, {"name": "personal"}])
    register_experiment(built_home, changed)
    register_experiment(built_home, with_experiment(settings))
    assert experiment_results(built_home, settings)[0]["summary"].endswith("no user has had a list yet.")
    shown = "id", "trial", "plain", "ada", "version", ["a"], int(time.time() * 10**6), None
    Log(built_home).append("exposures", table_of([shown], EXPOSURE_SCHEMA))
    with pytest.raises(VicinoError, match="Give it a new name"):
        register_experiment(built_home, changed)
    (result,) = experiment_results(built_home, settings)
    assert (result["declared"], [variant["users"] for variant in result["variants"]]) == (False, [1, 0])
