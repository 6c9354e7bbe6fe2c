import pytest

from tests.support.data import event
from vicino_core.arrow_rows import rows_in
from vicino_core.eventlog.log import Log
from vicino_core.events.event import Event
from vicino_core.redis_store.stream_entries import encode_events
from vicino_streaming.applier import Applier
from vicino_streaming.archiver import Archiver


@pytest.fixture
def stream(keys):
    return keys.events(keys.partition_of(event("ada", "x").owner))


def send(client, keys, *events):
    for partition, entry in encode_events(events, keys):
        client.xadd(keys.events(partition), entry)


def apply_all(client, keys):
    for partition in keys.partitions:
        while Applier(client, keys, partition).step(block_ms=None):
            pass


def test_an_entry_is_trimmed_only_when_both_applied_and_archived(home, client, keys, stream):
    archiver, events = Archiver(client, home, keys), [event("ada", "x", 0), event("ada", "y")]
    send(client, keys, events[0])
    archiver.step()
    assert client.xlen(stream) == 1
    apply_all(client, keys)
    send(client, keys, events[1])
    archiver.step()
    assert client.xlen(stream) == 1
    apply_all(client, keys)
    archiver.step()
    assert client.xlen(stream) == 0
    assert rows_in(Log(home).read("events"), Event) == events


def test_a_failed_write_acknowledges_nothing(home, client, keys, stream):
    sent, log = event("ada", "x"), Log(home)
    send(client, keys, sent)
    apply_all(client, keys)
    log.live_folder.touch()
    with pytest.raises(FileExistsError):
        Archiver(client, home, keys).step()
    assert client.xlen(stream) == 1
    log.live_folder.unlink()
    Archiver(client, home, keys).step()
    assert rows_in(log.read("events"), Event) == [sent]


@pytest.mark.parametrize(
    "poison", [{"junk": "1"}, {"v1": "{", "packed": "short"}, {"v1": '[["a"]]'}, {"v2": "[]", "packed": ""}]
)
def test_a_poison_entry_becomes_a_dead_letter_and_holds_nothing_up(home, client, keys, stream, poison):
    sent = event("ada", "x")
    client.xadd(stream, poison)
    send(client, keys, sent)
    apply_all(client, keys)
    Archiver(client, home, keys).step()
    assert client.hkeys(keys.profile(sent.owner)) == [b"view|x"]
    assert rows_in(Log(home).read("events"), Event) == [sent]
    assert (client.xlen(stream), client.xlen(keys.dead_letters)) == (0, 1)
