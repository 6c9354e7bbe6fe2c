import psutil

from tests.support import data
from tests.support.processes import Up, eventually, free_port, is_running, run, run_json
from tests.support.tiers import item_ids


def rate(up, *item_names):
    events = [{"user_id": "ada", "item_id": name, "rating": 5} for name in item_names]
    return up.http.post("/v1/events?wait=true", json=events).status_code == 200


def test_up_serves_restarts_what_dies_and_leaves_nothing(tmp_path, ratings_file, films_file):
    # Too long a path for a Unix socket.
    home_path = tmp_path / ("long " * 25)
    with Up(home_path, ratings_file, "--items", films_file) as up:
        assert f"curl 'http://127.0.0.1:{up.port}/v1/recommendations?user_id=u0'" in up.output
        for number, word in enumerate(["redis", "worker", "serve"]):
            group = [up.child(word), *up.child(word).children()]
            group[0].kill()
            eventually(lambda group=group: not any(map(is_running, group)))
            eventually(lambda number=number: rate(up, f"cartoon-{number}"), 60)
        assert data.genres_of(item_ids(up.http.get("/v1/recommendations?user_id=ada&n=3"))) == {"cartoon"}

        assert "already running" in run("up", "--home", home_path, "--port", free_port(), check=False).stderr
        assert (
            "Try another --port"
            in run("up", "--home", tmp_path / "other", "--port", up.port, check=False).stderr
        )
        assert run_json("restore", "--home", home_path)["events"] >= 1443
        processes = up.descendants()
        listening = [
            c.laddr for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN
        ]
        assert set(listening) == {("127.0.0.1", up.port)}
        assert up.stop() == 0
    assert not any(map(is_running, processes))


def test_acknowledged_events_survive_kill_9_of_everything(tmp_path, ratings_file):
    home_path = tmp_path / "home"
    with Up(home_path, ratings_file, "--method", "item_knn") as up:
        version = up.http.get("/readyz").json()["model"]
        assert up.http.post("/v1/events", json={"user_id": "ada", "item_id": "x"}).status_code == 202
        up.kill_everything()
    with Up(home_path, ratings_file) as up:
        assert up.http.get("/readyz").json()["model"] == version
        assert eventually(lambda: up.http.get("/v1/events?user_id=ada").json()["events"])[0]["item_id"] == "x"
        processes = up.descendants()
        up.process.kill()
        eventually(lambda: not any(map(is_running, processes)))
