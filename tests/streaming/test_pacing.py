import time

from tests.support.processes import eventually
from vicino_streaming.pacing import LONG_SCRIPT, SHORT_SCRIPT, Pace


def test_scripts_shorten_once_profiles_are_read(client):
    pace = Pace(client)
    assert pace.events_per_script() == LONG_SCRIPT
    client.hvals("a profile")
    eventually(lambda: pace.events_per_script() == SHORT_SCRIPT)
    assert pace.send(client.ping) is True


def test_the_worker_rests_only_while_reads_are_many(client, monkeypatch):
    pace = Pace(client)

    def is_busy_after(reads):
        client.eval("for _ = 1, ARGV[1] do redis.call('HVALS', KEYS[1]) end", 1, "a profile", reads)
        pace.events_per_script()
        return pace.is_busy

    def rests_after_work():
        with monkeypatch.context() as patch:
            patch.setattr(time, "sleep", (rests := []).append)
            pace.rest_after(0.01)
        return rests

    eventually(lambda: is_busy_after(5_000) and rests_after_work() == [0.08])
    eventually(lambda: not is_busy_after(1))
    assert rests_after_work() == []
