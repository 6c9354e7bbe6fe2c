"""The census: a sample of what the log held at the last build, from which the next can tell a loss.

Counts would not do, since new events hide lost ones, and a tidy removes rows. So the census lists facts:
"this owner had an event of this item at this time". A fact holds for as long as the pair has an event or a
deletion that is no older, or its owner is erased, or its row is undone or withdrawn. The events of an
owner who has logged in or been merged are no facts, since another owner's tombstone may take them.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from vicino_core.arrow_rows import rows_in
from vicino_core.catalogue.changes import ItemChange
from vicino_core.errors import some_of
from vicino_core.eventlog.log import Import, Log
from vicino_core.eventlog.withdrawals import withdrawn_in
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import MERGE, Event, owner_digest
from vicino_core.events.records import item_key, item_keys
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.home.atomic import staged
from vicino_core.home.locks import Lock
from vicino_core.home.versioned_json import check_format
from vicino_core.models.loading import read_manifest, read_model
from vicino_core.models.model import PREFERENCES_PART
from vicino_core.models.versions import Versions

CENSUS_FORMAT = 1
CENSUS_FILE = "census.npz"
# A catalogue item is a fact with owner 0, whose time is the arrival of its last change.
FACT = np.dtype([("owner", "<u8"), ("key", "<u8"), ("time", "<i8"), ("arrival", "<i8")])
_NO_FACTS = np.zeros(0, FACT)
_MOST_FACTS = 100_000  # of each kind
_ROWS_PER_BLOCK = 2**18
_ERASURE_KEY = np.uint64(item_key(""))


@dataclass(frozen=True)
class Census:
    """The facts that one build sampled."""

    version: str
    imports: list[str]  # each import's id, and `id/events` and `id/items` where it has such files
    events: np.ndarray
    tombstones: np.ndarray
    items: np.ndarray

    def save(self, path: Path) -> None:
        with staged(path) as draft:
            np.savez(draft, format=CENSUS_FORMAT, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if it is missing or damaged."""
        with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), path.open("rb") as file:
            stored = np.load(file)
            check_format(int(stored["format"]), CENSUS_FORMAT, path)
            facts = (stored[name] for name in ("events", "tombstones", "items"))
            return cls(str(stored["version"]), stored["imports"].tolist(), *facts)
        return None


class LogContents:
    """All that a build has to learn from, as facts. The caller holds the log's lock while this is made."""

    def __init__(self, log: Log, snapshot: Snapshot, changes: Sequence[ItemChange]) -> None:
        self._snapshot, self._imports, self._undone = snapshot, log.imports(), log.undone_imports()
        files = {
            f"{path.parent.name}/{kind}" for kind in ("events", "items") for path in log.import_files(kind)
        }
        self._withdrawn = np.concatenate([np.zeros(0, np.int64), *withdrawn_in(log.imports_folder).values()])
        self._import_names = sorted({found.id for found in self._imports} | files)

        firsts = snapshot.indptr[len(snapshot.user_ids) : -1]
        sessions = snapshot.session_ids.take(snapshot.session_indices[firsts])
        digests = chain(
            map(owner_digest, _values(snapshot.user_ids)),
            (owner_digest(None, name) for name in _values(sessions)),
        )
        self._owners = _owner_numbers(digests)
        reserved = rows_in(snapshot.tombstones, Event)
        self._children = _owner_numbers(event.child for event in reserved if event.type == MERGE)
        tombstones = (
            (_owner_number(event.owner), item_key(event.item_id), event.timestamp, event.arrival)
            for event in reserved
            if event.type != MERGE
        )
        self._tombstones = np.fromiter(tombstones, FACT)
        self._items = np.fromiter(((0, item_key(c.item_id), c.arrival, c.arrival) for c in changes), FACT)

    def census(self, version: str) -> Census:
        """A sample of the facts.

        Live events are sampled apart from imported ones, so a few among millions still count.
        """
        events, total = [_NO_FACTS], len(self._snapshot.records)
        for block in self._events(with_given=False):
            is_imported = arrived_in(self._imports, block["arrival"])
            most = 1 + _MOST_FACTS * len(block) // total
            events += [_sample(block[is_imported], most), _sample(block[~is_imported], most)]
        others = (_sample(facts, _MOST_FACTS) for facts in (self._tombstones, self._items))
        return Census(version, self._import_names, np.concatenate(events), *others)

    def losses_since(self, census: Census) -> list[str]:
        """What the census has and the log has lost, in words."""
        undone = {found.id for found in self._undone}
        lost = sorted({name.partition("/")[0] for name in {*census.imports} - {*self._import_names}} - undone)
        said = [f"import {some_of(lost, 1)}"] if lost else []
        kinds: list[tuple[str, np.ndarray, Iterable[np.ndarray]]] = [
            ("events", census.events, chain(self._events(), [self._tombstones])),
            ("deletions and erasures", census.tombstones, [self._tombstones]),
            ("catalogue items", census.items, [self._items]),
        ]
        for name, facts, present in kinds:
            erasures = facts.copy()
            erasures["key"] = _ERASURE_KEY
            holds = _are_covered(facts, present) | _are_covered(erasures, [self._tombstones])
            holds |= np.isin(facts["owner"], self._children, kind="sort")
            holds |= np.isin(facts["arrival"], self._withdrawn, kind="sort")
            if count := np.count_nonzero(~holds & ~arrived_in(self._undone, facts["arrival"])):
                said.append(f"{count:,} of the {len(facts):,} {name} that were checked")
        return said

    def _events(self, *, with_given: bool = True) -> Iterator[np.ndarray]:
        """The events as facts, in blocks, since a snapshot may be larger than memory."""
        snapshot = self._snapshot
        for start in range(0, len(snapshot.records), _ROWS_PER_BLOCK):
            records = snapshot.records[start : start + _ROWS_PER_BLOCK]
            owners = np.searchsorted(snapshot.indptr, np.arange(start, start + len(records)), "right") - 1
            facts = _facts(self._owners[owners], records["key"], records["timestamp"], records["arrival"])
            yield facts if with_given else facts[~snapshot.given[start : start + _ROWS_PER_BLOCK]]


def last_census(home: Home) -> Census:
    """The stored census. Without one, the newest readable model says what there was."""
    if census := Census.load(home.models / CENSUS_FILE):
        return census
    versions, census = Versions(home), Census("", [], _NO_FACTS, _NO_FACTS, _NO_FACTS)
    for version in versions.all()[-1:]:
        with suppress(ValueError, OSError):
            census = replace(census, imports=read_manifest(versions.folder(version)).imports)
            model = read_model(versions.folder(version))
            # A model does not know which import an event came from.
            log = Log(home)
            withdraws = any(found.withdrawn and found.id not in census.imports for found in log.imports())
            if {*census.imports}.isdisjoint(log.undone_ids()) and not withdraws:
                preferences, users = model.parts[PREFERENCES_PART], map(owner_digest, _values(model.user_ids))
                rows = _sample(np.arange(len(preferences["item_indices"])), _MOST_FACTS)
                owners = _owner_numbers(users)[np.searchsorted(preferences["indptr"], rows, "right") - 1]
                keys = item_keys(model.item_ids.to_pylist())[preferences["item_indices"][rows]]
                census = replace(census, events=_facts(owners, keys, 0, 0))
    return census


def store_census(home: Home, census: Census) -> None:
    """Store a census, unless a later build's is there."""
    with home.lock(Lock.CENSUS):
        stored = Census.load(home.models / CENSUS_FILE)
        if stored is None or stored.version < census.version:
            census.save(home.models / CENSUS_FILE)


def forget_erased_owners(home: Home, erased: Erasures) -> None:
    """Take the events and deletions of these digests out of the stored census. Their erasures stay."""
    with home.lock(Lock.CENSUS):
        if erased and (census := Census.load(home.models / CENSUS_FILE)):
            owners = _owner_numbers(erased)
            # NumPy 2.0's other way of testing overflows on 64-bit hashes.
            events, tombstones = (
                facts[~np.isin(facts["owner"], owners, kind="sort") | (facts["key"] == _ERASURE_KEY)]
                for facts in (census.events, census.tombstones)
            )
            replace(census, events=events, tombstones=tombstones).save(home.models / CENSUS_FILE)


def arrived_in(imports: Sequence[Import], arrivals: np.ndarray) -> np.ndarray:
    """Whether each arrival lies in the range of one of these imports."""
    ranges = [(found.first_arrival, found.last_arrival) for found in imports if found.last_arrival]
    firsts, lasts = np.sort(np.array(ranges, np.int64).reshape(-1, 2), axis=0).T
    return np.searchsorted(firsts, arrivals, "right") > np.searchsorted(lasts, arrivals, "left")


def _are_covered(facts: np.ndarray, present: Iterable[np.ndarray]) -> np.ndarray:
    """Whether each fact's owner and item are among the `present` ones, with a time that is no earlier."""
    # Owners and keys are hashes, so their sum stands for the pair.
    pairs, pair_of = np.unique(facts["owner"] + facts["key"], return_inverse=True)
    newest = np.full(len(pairs), -1)
    for block in present if len(pairs) else ():
        sums = block["owner"] + block["key"]
        places = np.searchsorted(pairs, sums).clip(max=len(pairs) - 1)
        found = pairs[places] == sums
        np.maximum.at(newest, places[found], block["time"][found])
    return newest[pair_of] >= facts["time"]


def _facts(
    owners: np.ndarray, keys: np.ndarray, times: np.ndarray | int, arrivals: np.ndarray | int
) -> np.ndarray:
    facts = np.empty(len(owners), FACT)
    facts["owner"], facts["key"], facts["time"], facts["arrival"] = owners, keys, times, arrivals
    return facts


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: 1 + (len(rows) - 1) // most].copy() if len(rows) else rows


def _owner_number(digest: str) -> int:
    return int(digest[:16], 16)


def _owner_numbers(digests: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(_owner_number, digests), np.uint64)


def _values(ids: pa.Array) -> Iterator[str]:
    for start in range(0, len(ids), _ROWS_PER_BLOCK):
        yield from ids[start : start + _ROWS_PER_BLOCK].to_pylist()
