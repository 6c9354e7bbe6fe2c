"""The quality gate: whether a new model may replace the live one.

The live model has seen the events that would test it, so both recipes are trained again without those,
the live one on its own events and the new one on all, and both are asked the same questions.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vicino_batch.evaluation.asking import ask
from vicino_batch.evaluation.contestants import BuiltInRanker, local_of
from vicino_batch.evaluation.metrics import accuracy, estimate
from vicino_batch.evaluation.splits import holdout
from vicino_batch.tables.given import read_given_table
from vicino_batch.training import Training
from vicino_core.errors import VicinoError
from vicino_core.memory import Memory
from vicino_core.model.files import read_manifest
from vicino_core.model.model import Manifest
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


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


def judge(folder: Path, training: Training, versions: Versions) -> Verdict:
    """`folder` has the new model, whose files are known to be whole."""
    try:
        live_folder = versions.folder(versions.live().version)
        live, candidate = read_manifest(live_folder), read_manifest(folder)
    except (VicinoError, OSError):
        return Verdict(True, "There was no model to compare it with.")
    is_old = training.snapshot.records["arrival"] <= live.last_arrival
    if is_old.sum() < _LEAST_EVENTS:
        return Verdict(True, "There were too few events to compare it with the last model.")
    same_recipe = all(live.recipe[key] == candidate.recipe[key] for key in _JUDGED)
    if same_recipe and "given_table" not in candidate.notes and (~is_old).mean() < _LEAST_CHANGE:
        return Verdict(True, "Too little had changed to compare it with the last model.")

    events = _sampled(training.snapshot)
    is_old = events.records["arrival"] <= live.last_arrival
    split = holdout(events, _HELD_SHARE, seed=0, among=is_old)
    memory = Memory(events.subset(split.train[is_old[split.train]]))
    method = training.settings.method
    before = _retrained(live, live_folder, method, memory.snapshot, training)
    after = _retrained(candidate, folder, method, events.subset(split.train), training)
    rankers = {
        name: BuiltInRanker(local_of(trial, memory), RecommendRequest())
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


def _retrained(manifest: Manifest, folder: Path, method: str, events: Snapshot, like: Training) -> Training:
    trial = Training(events, make_settings(manifest.recipe | {"method": method}), like.catalogue)
    if "given_table" in manifest.notes:
        trial.tables["item_knn"] = read_given_table(folder / "tables" / "item_knn.parquet", events.item_ids)
    return trial
