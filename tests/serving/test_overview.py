import pytest

from tests.support import data
from tests.support.tiers import running_api
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.settings import make_settings

LABELS = ["awful", "poor", "fair", "good", "great"]


@pytest.mark.parametrize(
    ("recode", "scale", "steps_found", "labels"),
    [
        (lambda rating: rating / 10, None, [0.1, 0.2, 0.4, 0.5], []),
        (lambda rating: LABELS[rating - 1], LABELS, [1, 2, 3, 4, 5], LABELS),
    ],
)
def test_the_model_gives_its_own_scale(home, settings, tmp_path, recode, scale, steps_found, labels):
    settings = make_settings(settings.given() | {"scale": scale, "predictor": "baseline"})
    rows = [row | {"rating": recode(row["rating"])} for row in data.ratings()]
    import_files(home, [data.write_csv(tmp_path / "r.csv", rows)], None, ImportOptions(), settings)
    steps.build(home, settings)
    with running_api(home, settings, ready=False) as api:
        model = api.get("/v1/model").json()
    assert (model["scale"]["steps"], model["scale"]["labels"]) == (steps_found, labels)
    assert (model["users"], model["predictor"]) == (120, "baseline")


def test_the_status_counts_traffic_and_names_no_erased_user(api):
    api.delete("/v1/users?user_id=u0&wait=true")
    for user_id in ("u1", "nobody"):
        api.get("/v1/recommendations", params={"user_id": user_id})
    api.get("/v1/status")
    status = api.get("/v1/status").json()
    traffic = status["traffic"]
    assert traffic["requests"] == {"GET /v1/recommendations": 2, "DELETE /v1/users": 1}
    assert (sum(traffic["durations"]), traffic["lists"], traffic["fallbacks"]) == (3, 2, 1)
    assert status["example_users"][:2] == ["u1", "u10"]
    assert api.get("/v1/experiments").json() == {"experiments": []}


def test_only_the_model_is_for_read_keys_and_the_pages_need_none(built_home, settings):
    keyed = settings.model_copy(update={"read_keys": ("r",), "write_keys": ("w",)})
    with running_api(built_home, keyed, ready=False) as api:
        routes = "/v1/model", "/v1/status", "/v1/experiments"
        statuses = [api.get(route, headers={"Authorization": "Bearer r"}).status_code for route in routes]
        assert statuses == [200, 403, 403]
        pages = "/", "/docs", "/console/scripts/main.js", "/console/missing.js"
        assert [api.get(page).status_code for page in pages] == [200, 200, 200, 404]
