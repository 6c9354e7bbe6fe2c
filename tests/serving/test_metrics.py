import json
import time

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import eventually, run
from tests.support.tiers import running_api, running_worker
from vicino_core.home.sortable_names import time_of
from vicino_core.models.versions import Versions
from vicino_ops.health import check_health

RECOMMEND = {"method": "GET", "route": "/v1/recommendations"}


def scraped(api, name, **labels):
    samples = [
        s for family in text_string_to_metric_families(api.get("/metrics").text) for s in family.samples
    ]
    found = [s.value for s in samples if s.name == f"vicino_{name}" and labels.items() <= s.labels.items()]
    return sum(found) if found else None


def test_counts_cover_every_process_and_outlive_one(api, built_home, settings):
    api.get("/v1/recommendations?user_id=u0")
    with running_api(built_home, settings) as other:
        for query in ("user_id=u1", "user_id=stranger", "user_id=u1&method=popular", "n=0"):
            other.get(f"/v1/recommendations?{query}")
        eventually(lambda: scraped(api, "requests_total", **RECOMMEND) == 5)
        other.put("/v1/popular")
    assert scraped(api, "requests_total", status="200", **RECOMMEND) == 4
    assert scraped(api, "requests_total", route="other", status="405") == 1
    assert scraped(api, "request_duration_seconds_bucket", le="+Inf", **RECOMMEND) == 5
    assert scraped(api, "request_duration_seconds_sum", **RECOMMEND) > 0
    assert scraped(api, "recommendations_total", fallback="false") == 3
    assert scraped(api, "recommendations_total", fallback="true", source="trending") == 1


def test_lag_backlog_and_dead_letters_show_and_clear(built_home, settings, client, keys):
    with running_api(built_home, settings, ready=False) as api:
        client.xadd(keys.events(0), {"junk": "1"}, id=f"{(client.time()[0] - 90) * 1_000}-0")
        assert 89 < scraped(api, "nearline_lag_seconds") < 200
        assert [scraped(api, name) for name in ("backlog_entries", "worker_up", "redis_up")] == [1, 0, 1]
        assert "to reach the profiles" in " ".join(check_health(built_home, settings).problems)
        with running_worker(built_home, settings):
            eventually(lambda: scraped(api, "backlog_entries") == 0)
            assert [scraped(api, name) for name in ("nearline_lag_seconds", "dead_letters")] == [0, 1]
        assert scraped(api, "model_info", version=Versions(built_home).live().version) == 1
        built_at = time_of(api.get("/v1/model").json()["version"])
        assert abs(scraped(api, "model_age_seconds") - (time.time() - built_at)) < 60


def test_status_is_zero_only_when_all_is_well(api, built_home, settings, tmp_path):
    def status(*flags, url=settings.redis_url):
        env = {"VICINO_REDIS_URL": url, "VICINO_REDIS_PREFIX": settings.redis_prefix}
        return run("status", "--home", built_home.path, *flags, env=env, check=False)

    well = status("--json")
    assert (well.returncode, json.loads(well.stdout)["problems"]) == (0, [])
    versions = Versions(built_home)
    (versions.folder(versions.live().version) / "users.parquet").write_bytes(b"damaged")
    ill = status(url=f"unix://:hunter2@{tmp_path}/none.sock")
    assert ill.returncode == 1
    assert "Redis does not answer" in ill.stdout
    assert "is damaged. Run `vicino build`." in ill.stdout
    assert "hunter2" not in ill.stdout + ill.stderr
