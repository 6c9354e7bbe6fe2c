"""The quality gate's comparison: whether a new model ranks as well as the live one.

The live model has seen the events that would test it, so both recipes are trained again without those,
the live one on the events that have passed the gate and the new one on all, and both are asked the same
queries. The gate's other two checks are in census.py and inspection.py.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from vicino_batch.build.census import arrived_in
from vicino_batch.evaluation.contestants import BuiltInRanker, local_of
from vicino_batch.evaluation.measures import accuracy, estimate
from vicino_batch.evaluation.querying import ask
from vicino_batch.evaluation.splits import holdout
from vicino_batch.tables.given import given_matrix, with_items_of
from vicino_batch.training.run import Training
from vicino_core.eventlog.log import Import, Log
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.home.layout import ITEM_KNN_FILE
from vicino_core.models.loading import checksum_of, read_manifest, read_model, write_manifest
from vicino_core.models.model import TABLE_PREFIX, Manifest
from vicino_core.models.versions import Versions
from vicino_core.settings import make_settings
from vicino_core.settings.declarations import Method
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_engine.requests import RecommendRequest

_LEAST_EVENTS, _LEAST_QUERIES = 1_000, 30
_LEAST_CHANGE = 0.02
_MOST_EVENTS, _MOST_QUERIES = 500_000, 5_000
_HELD_SHARE, _LIST_LENGTH = 0.2, 10
_MOST_EXCUSED_BY_NEWCOMERS = 0.5
# Where `item_knn` ranks no lists, it stops a build only by a collapse. On small logs its score is erratic.
_SIMILAR_ITEMS_TOLERANCE = 0.33
# Settings that change which lists a model gives, other than the choice of method, which is the user's own.
_JUDGED = ("knn", "table_size", "scale", "liked", "weights")
# In the notes of a model that was not compared: how far the log went when one last was.
_COMPARED = "last_compared"


@dataclass(frozen=True)
class Verdict:
    """Whether a build passed the gate, and why."""

    passed: bool
    reason: str


@dataclass(frozen=True)
class _Stored:
    """A model's folder, with its manifest."""

    folder: Path
    manifest: Manifest

    @property
    def has_similar_items(self) -> bool:
        return bool(np.load(self.folder / "arrays" / f"{TABLE_PREFIX}item_knn.indptr.npy", mmap_mode="r")[-1])


def judge(home: Home, folder: Path, training: Training, *, compare_settings: bool = True) -> Verdict:
    """Compare the new model in `folder` with the live one.

    Without `compare_settings`, only new events are on trial.
    """
    candidate, live = _Stored(folder, read_manifest(folder)), _whole_live_model(Versions(home))
    if live is None:
        return Verdict(True, "There was no model to compare it with.")
    # Small changes add up: an event is new until a comparison has included it.
    compared = live.manifest.notes.get(_COMPARED) or live.manifest.model_dump(
        include={"last_arrival", "imports"}
    )
    known_imports = set(compared["imports"])
    new_imports = [found for found in Log(home).imports() if found.id not in known_imports]
    is_old = _are_old(training.snapshot, compared["last_arrival"], new_imports)
    if is_old.sum() < _LEAST_EVENTS:
        return Verdict(True, "There were too few events to compare it with the last model.")
    standard = live if compare_settings else candidate
    same_recipe = all(standard.manifest.recipe[key] == candidate.manifest.recipe[key] for key in _JUDGED)
    # To drop one's own table is a choice, like that of the method.
    new_table = candidate.manifest.given_table not in (None, standard.manifest.given_table)
    if same_recipe and not new_table and (~is_old).mean() < _LEAST_CHANGE:
        candidate.manifest.notes[_COMPARED] = compared
        write_manifest(candidate.manifest, folder)
        return Verdict(True, "Too little had changed to compare it with the last model.")

    if not same_recipe and standard.has_similar_items and not candidate.has_similar_items:
        return Verdict(False, "With its settings, no item has a similar one.")

    events = _sampled(training.snapshot)
    # Similar items always come from `item_knn`. Its settings may be meant for predictions, so only the
    # events are held to it.
    methods: list[Method] = [training.settings.method]
    if same_recipe and "item_knn" not in methods:
        methods.append("item_knn")
    is_old = _are_old(events, compared["last_arrival"], new_imports)
    return _Trial(standard, candidate, events, is_old, methods, training).verdict()


def _whole_live_model(versions: Versions) -> _Stored | None:
    """The live model, unless it is damaged: that is no standard to hold a new one to."""
    try:
        folder = versions.folder(versions.live().version)
        manifest = read_model(folder).manifest
        is_whole = not manifest.given_table or manifest.given_table == checksum_of(folder / ITEM_KNN_FILE)
        return _Stored(folder, manifest) if is_whole else None
    except ValueError, OSError:
        return None


def _are_old(events: Snapshot, last_arrival: int, new_imports: list[Import]) -> np.ndarray:
    """Per event, whether the last comparison had it.

    A late or redone import is new in spite of its early arrivals.
    """
    arrivals = events.records["arrival"]
    return (arrivals <= last_arrival) & ~arrived_in(new_imports, arrivals)


class _Scores(NamedTuple):
    """One method's NDCG per user, by the live model's recipe and by the new one's."""

    users: np.ndarray
    before: np.ndarray
    after: np.ndarray

    def loses(self, share: float) -> bool:
        return estimate(self.after - (1 - share) * self.before, self.users).high < 0

    def gains(self, among: np.ndarray | slice = slice(None)) -> bool:
        users = self.users[among]
        return len(users) >= _LEAST_QUERIES and estimate((self.after - self.before)[among], users).low > 0


@dataclass
class _Trial:
    """Both recipes, trained again: the live one on the old events, and the new one on all."""

    live: _Stored
    candidate: _Stored
    events: Snapshot
    is_old: np.ndarray
    methods: list[Method]
    training: Training

    def verdict(self) -> Verdict:
        settings, said = self.training.settings, []
        for method, scores in self._scores(on_old=True).items():
            if len(scores.users) < _LEAST_QUERIES:
                return Verdict(True, "There were too few users to compare it with the last model.")
            subject, tolerance = "Its", settings.gate_tolerance
            if method != settings.method:
                subject, tolerance = "Its similar items'", max(tolerance, _SIMILAR_ITEMS_TOLERANCE)
            figures = (
                f"{subject} NDCG@{_LIST_LENGTH} on {len(scores.users):,} users' held-out items is "
                f"{scores.after.mean():.4f}, against {scores.before.mean():.4f}"
            )
            if not scores.loses(tolerance):
                said.append(f"{figures} for the last model.")
            elif self._have_tastes_moved(method, scores):
                said.append(f"{figures} for the last model, but it does better on the new events.")
            else:
                return Verdict(False, f"{figures} for the live model: a loss of more than {tolerance:.0%}.")
        return Verdict(True, said[0])

    def _have_tastes_moved(self, method: Method, on_old: _Scores) -> bool:
        """Whether a loss on the old events comes with a gain on the new ones. Noise gains nothing."""
        on_new = self._scores_on_new[method]
        returning = np.isin(on_new.users, self.events.owner_indices()[self.is_old])
        # Newcomers may be bots that agree with each other, so their word excuses only so much.
        return on_new.gains(returning) or (on_new.gains() and not on_old.loses(_MOST_EXCUSED_BY_NEWCOMERS))

    @cached_property
    def _scores_on_new(self) -> dict[Method, _Scores]:
        return self._scores(on_old=False)

    def _scores(self, on_old: bool) -> dict[Method, _Scores]:
        """Each method's scores, on a held-out share of the old events or of the new ones."""
        split = holdout(self.events, _HELD_SHARE, seed=0, among=self.is_old == on_old)
        old, every = (
            self.events.subset(rows) for rows in (split.train[self.is_old[split.train]], split.train)
        )
        memory = MemoryProfiles(old if on_old else every)
        before, after = self._retrained(self.live, old), self._retrained(self.candidate, every)
        # The learned network has had its own test, against the fixed weights. Those stand in for it here,
        # since they cost no training, and give the same scores each time.
        sides = {
            "before": local_of(before, memory, learns=False),
            "after": local_of(after, memory, learns=False),
        }
        rankers = {
            f"{method} {side}": BuiltInRanker(local, RecommendRequest(method=method))
            for method in self.methods
            for side, local in sides.items()
        }
        queries, _ = ask(
            split, memory, before.event_weights, rankers, {}, _LIST_LENGTH, _MOST_QUERIES, seed=0
        )
        return {
            method: _Scores(queries.users, *(accuracy(queries, f"{method} {side}")["ndcg"] for side in sides))
            for method in self.methods
        }

    def _retrained(self, model: _Stored, events: Snapshot) -> Training:
        settings = make_settings(model.manifest.recipe | {"method": self.training.settings.method})
        if not (model.manifest.given_table and self.candidate.manifest.given_table):
            return Training(events, settings, self.training.catalogue)
        rows = pq.read_table(model.folder / ITEM_KNN_FILE)
        trial = Training(with_items_of(rows, events), settings, self.training.catalogue)
        trial.tables["item_knn"] = given_matrix(rows, trial.snapshot.item_ids)
        return trial


def _sampled(snapshot: Snapshot) -> Snapshot:
    """At most about `_MOST_EVENTS` events, in whole profiles, so that the gate's cost has a ceiling."""
    step = 1 + len(snapshot.records) // _MOST_EVENTS
    return snapshot if step == 1 else snapshot.subset(np.flatnonzero(snapshot.owner_indices() % step == 0))
