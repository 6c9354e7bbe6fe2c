"""The ratings that lie far outside the scale: a build's note on them, and what `vicino status` says."""

from typing import Any

import numpy as np

from vicino_core.errors import some_of
from vicino_core.eventlog.log import Import, Log
from vicino_core.events.rating_scale import Scale
from vicino_core.events.records import plain_ratings
from vicino_core.models.model import Manifest

STRAYS = "strays"  # the note's name in a manifest
_SAMPLED_ARRIVALS = 32
_RECORDS_PER_BLOCK = 2**21


def note_strays(records: np.ndarray, current: np.ndarray, scale: Scale) -> dict[str, Any] | None:
    """A manifest's note on the strays: their count, their range, and some arrivals, which tell where they
    came from.
    """
    ratings, found = records["rating"], [np.zeros(0, np.int64)]
    # In blocks, since the records may be larger than memory.
    for first in range(0, len(records), _RECORDS_PER_BLOCK):
        span = slice(first, first + _RECORDS_PER_BLOCK)
        is_outside = (ratings[span] < np.float32(scale.low)) | (ratings[span] > np.float32(scale.high))
        found.append(first + np.flatnonzero(is_outside & current[span]))
    rows = np.concatenate(found)
    if not len(rows):
        return None
    low, high = plain_ratings(np.array([ratings[rows].min(), ratings[rows].max()])).tolist()
    arrivals = np.sort(records["arrival"][rows])
    # The widest pauses part one source from the next, so even a source of a single stray is in the sample.
    resumed = 1 + np.argsort(np.diff(arrivals))[-_SAMPLED_ARRIVALS // 2 :]
    even = np.linspace(0, len(rows) - 1, _SAMPLED_ARRIVALS // 2).astype(np.int64)
    return {
        "count": len(rows),
        "low": low,
        "high": high,
        "first_arrival": int(arrivals[0]),
        "last_arrival": int(arrivals[-1]),
        "arrivals": arrivals[np.union1d(even, resumed)].tolist(),
    }


def describe_strays(manifest: Manifest, log: Log) -> str | None:
    """Names a model's strays, where they came from, and what to do. None if the log has none left."""
    note, scale = manifest.notes.get(STRAYS), manifest.scale
    if not note or scale is None:
        return None
    arrivals, kept = note["arrivals"], log.imports()
    imports = [one for one in kept if any(_brought(one, arrival) for arrival in arrivals)]
    known = imports + log.undone_imports()
    came_live = not all(any(_brought(one, arrival) for one in known) for arrival in arrivals)
    if not imports and not came_live:
        return None

    origins = [f"import {one.id} ({some_of(one.sources)})" for one in imports]
    origin = " and ".join([*([some_of(origins)] if origins else []), *(["live events"] if came_live else [])])
    remedies = [f"take the import back with `vicino import --undo {one.id}`" for one in imports[:1]]
    if came_live:
        remedies.append("correct the sender and replace or delete its ratings")
    values = f"{note['low']:g}" if note["low"] == note["high"] else f"{note['low']:g} to {note['high']:g}"
    subject = (
        f"1 rating of {values} lies" if note["count"] == 1 else f"{note['count']:,} ratings of {values} lie"
    )
    return (
        f"{subject} outside the scale of the others, {scale.low:g} to {scale.high:g}, "
        f"and came from {origin}. Such a rating counts as the scale's nearest end. "
        f"If it is a mistake, {', and '.join(remedies)}. If not, declare the scale with the `scale` setting."
    )


def _brought(one: Import, arrival: int) -> bool:
    return one.first_arrival <= arrival <= one.last_arrival
