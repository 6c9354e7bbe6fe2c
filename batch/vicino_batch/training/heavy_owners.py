"""Bounds one owner's share of a build.

Comparing items costs the square of a profile's length. A crawler, or one id that stands for all guests, would
otherwise take longer than everyone else together.
"""

from typing import Any

import numpy as np

from vicino_core.events.erasures import Erasures
from vicino_core.events.snapshot import Snapshot
from vicino_core.models.model import Manifest

HEAVY_OWNERS = "heavy_owners"  # the note's name in a manifest
MOST_EVENTS_PER_OWNER = 10_000
_MOST_NAMED = 5


def heavy_owners(snapshot: Snapshot) -> np.ndarray:
    """The indices of the owners who have more events than a build learns from."""
    return np.flatnonzero(np.diff(snapshot.indptr) > MOST_EVENTS_PER_OWNER)


def without_excess(snapshot: Snapshot) -> Snapshot:
    """The snapshot with only each owner's newest events.

    Current ones count apart, so repeats push out no item.
    """
    if not len(owners := heavy_owners(snapshot)):
        return snapshot
    kept = np.ones(len(snapshot.records), bool)
    for start, end in zip(snapshot.indptr[owners], snapshot.indptr[owners + 1], strict=True):
        kept[start : end - MOST_EVENTS_PER_OWNER] = False
        kept[start + np.flatnonzero(snapshot.current[start:end])[-MOST_EVENTS_PER_OWNER:]] = True
    return snapshot.only(kept)


def note_heavy_owners(snapshot: Snapshot) -> dict[str, Any] | None:
    """A manifest's note on the heavy owners: how many, and the ids and event counts of the heaviest few."""
    owners, lengths = heavy_owners(snapshot), np.diff(snapshot.indptr)
    if not len(owners):
        return None
    heaviest = []
    for owner in owners[np.argsort(-lengths[owners], kind="stable")[:_MOST_NAMED]].tolist():
        if owner < len(snapshot.user_ids):
            name = {"user_id": snapshot.user_ids[owner].as_py()}
        else:
            session = int(snapshot.session_indices[snapshot.indptr[owner]])
            name = {"session_id": snapshot.session_ids[session].as_py()}
        heaviest.append(name | {"events": int(lengths[owner])})
    return {"count": len(owners), "most_events": MOST_EVENTS_PER_OWNER, "heaviest": heaviest}


def without_erased_owners(notes: dict[str, Any], erased: Erasures) -> dict[str, Any]:
    """A manifest's notes without the erased users."""
    if not (note := notes.get(HEAVY_OWNERS)):
        return notes
    named = note["heaviest"]
    left = [one for one in named if "user_id" not in one or not erased.has_user(one["user_id"])]
    return notes | {HEAVY_OWNERS: note | {"heaviest": left}}


def describe_heavy_owners(manifest: Manifest) -> str | None:
    """Names the owners whose older events a build left out, if there are any."""
    if not (note := manifest.notes.get(HEAVY_OWNERS)):
        return None
    names = [
        (f"user {one['user_id']!r}" if "user_id" in one else f"session {one['session_id']!r}")
        + f" ({one['events']:,} events)"
        for one in note["heaviest"]
    ]
    if unnamed := note["count"] - len(names):
        names.append(f"{unnamed:,} {'more' if names else 'unnamed'}")
    return (
        f"The build learned from only the newest {note['most_events']:,} events of {', '.join(names)}. "
        "So many events often mean a crawler, or one id for all guests."
    )
