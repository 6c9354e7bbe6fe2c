from tests.support.processes import eventually
from vicino_streaming.pacing import LONG_SCRIPT, SHORT_SCRIPT, Pace


def test_scripts_shorten_once_profiles_are_read(client):
    pace = Pace(client)
    assert pace.events_per_script() == LONG_SCRIPT
    client.hvals("a profile")
    eventually(lambda: pace.events_per_script() == SHORT_SCRIPT)
    assert pace.send(client.ping) is True
