from tests.support.processes import eventually
from vicino_batch import steps
from vicino_batch.tidy import tidy_home
from vicino_core.eventlog.log import Log


def test_redis_and_the_home_level_off_under_rebuilds_and_repeated_events(
    api, built_home, settings, client, keys
):
    settings = settings.model_copy(update={"keep_models": 2, "predictor": "baseline"})
    events = [
        {"user_id": f"u{n % 50}", "item_id": f"horror-{n % 23}", "timestamp": n + 1} for n in range(1_000)
    ]

    def sizes_after_a_round(number):
        api.post("/v1/events?wait=true", json=events * 2)
        api.patch("/v1/items", json={"item_id": "horror-0", "fields": {"stock": number}})
        steps.build(built_home, settings, gate=False)
        eventually(
            lambda: client.hget(keys.meta, "archived") == client.xrevrange(keys.catalogue, count=1)[0][0]
        )
        tidy_home(built_home, settings)
        # The catalogue's stream is trimmed by time, after ten minutes.
        names = set(client.scan_iter(f"{keys.prefix}:*")) - {keys.catalogue.encode()}
        on_disk = sum(path.stat().st_size for path in built_home.path.rglob("*") if path.is_file())
        return sum(client.memory_usage(name, samples=0) for name in names), on_disk

    sizes = [sizes_after_a_round(number) for number in range(6)]
    assert sizes[-1][0] < 1.05 * sizes[1][0]
    assert sizes[-1][1] < 1.05 * sizes[1][1]
    assert len(Log(built_home).read("items")) == 101
