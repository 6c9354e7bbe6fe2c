"""The quality gate's comparison: whether a new model ranks as well as the live one.

The live model has seen the events that would test it, so both recipes are trained again without those,
the live one on the events that have passed the gate and the new one on all, and both are asked the same
questions. The gate's other two checks are in census.py and inspection.py.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from vicino_batch.census import arrived_in
from vicino_batch.evaluation.asking import ask
from vicino_batch.evaluation.contestants import BuiltInRanker, local_of
from vicino_batch.evaluation.metrics import accuracy, estimate
from vicino_batch.evaluation.splits import holdout
from vicino_batch.tables.given import given_matrix, with_items_of
from vicino_batch.training import Training
from vicino_core.home import Home
from vicino_core.log import Import, Log
from vicino_core.memory import Memory
from vicino_core.model.files import checksum_of, read_manifest, read_model, write_manifest
from vicino_core.model.model import ITEM_KNN_FILE, Manifest
from vicino_core.model.versions import Versions
from vicino_core.requests import RecommendRequest
from vicino_core.settings import make_settings
from vicino_core.snapshot import Snapshot

_LEAST_EVENTS, _LEAST_QUESTIONS = 1_000, 30
_LEAST_CHANGE = 0.02
_MOST_EVENTS, _MOST_QUESTIONS = 500_000, 5_000
_HELD_SHARE, _LIST_LENGTH = 0.2, 10
# Settings that change which lists a model gives, other than the choice of method, which is the user's own.
_JUDGED = ("knn", "table_size", "scale", "liked", "weights")
# In the notes of a model that was not compared: how far the log went when one last was.
_COMPARED = "last_compared"


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


@dataclass(frozen=True)
class _Stored:
    """A model's folder, with its manifest."""

    folder: Path
    manifest: Manifest


def judge(home: Home, folder: Path, training: Training, *, compare_settings: bool = True) -> Verdict:
    """`folder` has the new model. Without `compare_settings`, only its new events are on trial."""
    candidate, live = _Stored(folder, read_manifest(folder)), _whole_live_model(Versions(home))
    if live is None:
        return Verdict(True, "There was no model to compare it with.")
    # Small changes add up: an event is new until a comparison has included it.
    compared: dict[str, Any] = live.manifest.notes.get(_COMPARED) or live.manifest.model_dump(
        include={"last_arrival", "imports"}
    )
    new_imports = [found for found in Log(home).imports() if found.id not in compared["imports"]]
    is_old = _are_old(training.snapshot, compared["last_arrival"], new_imports)
    if is_old.sum() < _LEAST_EVENTS:
        return Verdict(True, "There were too few events to compare it with the last model.")
    standard = live if compare_settings else candidate
    same_recipe = all(standard.manifest.recipe[key] == candidate.manifest.recipe[key] for key in _JUDGED)
    same_table = standard.manifest.given_table == candidate.manifest.given_table
    if same_recipe and same_table and (~is_old).mean() < _LEAST_CHANGE:
        candidate.manifest.notes[_COMPARED] = compared
        write_manifest(candidate.manifest, folder)
        return Verdict(True, "Too little had changed to compare it with the last model.")

    events = _sampled(training.snapshot)
    return _compare(
        standard, candidate, events, _are_old(events, compared["last_arrival"], new_imports), training
    )


def _whole_live_model(versions: Versions) -> _Stored | None:
    """A damaged model is no standard to hold a new one to."""
    try:
        folder = versions.folder(versions.live().version)
        manifest = read_model(folder).manifest
        is_whole = not manifest.given_table or manifest.given_table == checksum_of(folder / ITEM_KNN_FILE)
        return _Stored(folder, manifest) if is_whole else None
    except (ValueError, OSError):
        return None


def _are_old(events: Snapshot, last_arrival: int, new_imports: list[Import]) -> np.ndarray:
    """An import that was put back, or that ended after a build, is new in spite of its early arrivals."""
    arrivals = events.records["arrival"]
    return (arrivals <= last_arrival) & ~arrived_in(new_imports, arrivals)


def _compare(
    live: _Stored, candidate: _Stored, events: Snapshot, is_old: np.ndarray, training: Training
) -> Verdict:
    split = holdout(events, _HELD_SHARE, seed=0, among=is_old)
    memory = Memory(events.subset(split.train[is_old[split.train]]))
    before = _retrained(live, memory.snapshot, training)
    after = _retrained(candidate, events.subset(split.train), training)
    # A learned network suits the newest events, and would lose on older ones whenever tastes move on. It has
    # had its own test, against the fixed weights, so those stand in for it here.
    rankers = {
        name: BuiltInRanker(local_of(trial, memory, learns=False), RecommendRequest())
        for name, trial in (("before", before), ("after", after))
    }
    questions, _ = ask(split, memory, before.taste, rankers, {}, _LIST_LENGTH, _MOST_QUESTIONS, seed=0)
    if len(questions.users) < _LEAST_QUESTIONS:
        return Verdict(True, "There were too few users to compare it with the last model.")

    old, new = (accuracy(questions, name)["ndcg"] for name in rankers)
    tolerance = training.settings.gate_tolerance
    measure = f"NDCG@{_LIST_LENGTH} on {len(old):,} users' held-out items"
    scores = f"{measure} is {new.mean():.4f}, against {old.mean():.4f}"
    if estimate(new - (1 - tolerance) * old, questions.users).high < 0:
        return Verdict(False, f"Its {scores} for the live model: a loss of more than {tolerance:.0%}.")
    return Verdict(True, f"Its {scores} for the last model.")


def _sampled(snapshot: Snapshot) -> Snapshot:
    """Whole profiles, so that the gate's cost has a ceiling."""
    step = 1 + len(snapshot.records) // _MOST_EVENTS
    return snapshot if step == 1 else snapshot.subset(np.flatnonzero(snapshot.owner_indices() % step == 0))


def _retrained(model: _Stored, events: Snapshot, like: Training) -> Training:
    settings = make_settings(model.manifest.recipe | {"method": like.settings.method})
    if not model.manifest.given_table:
        return Training(events, settings, like.catalogue)
    rows = pq.read_table(model.folder / ITEM_KNN_FILE)
    trial = Training(with_items_of(rows, events), settings, like.catalogue)
    trial.tables["item_knn"] = given_matrix(rows, trial.snapshot.item_ids)
    return trial
