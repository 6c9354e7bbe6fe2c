"""Some of a snapshot's owners, with whole profiles, and with the item indices of the whole."""

from dataclasses import replace
from typing import Any

import numpy as np

from vicino_batch.training.run import Training
from vicino_core.events.rating_scale import Scale
from vicino_core.events.snapshot import PER_EVENT, Snapshot
from vicino_core.numeric.arrays import read_only
from vicino_engine.event_weights import event_weights_of


def owners_of(snapshot: Snapshot, owners: np.ndarray) -> Snapshot:
    """The snapshot of these owners, whose indices rise.

    Only their events are read, so it may exceed memory.
    """
    starts = snapshot.indptr[owners]
    lengths = snapshot.indptr[owners + 1] - starts
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    rows = np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], lengths)
    columns: dict[str, Any] = {name: read_only(getattr(snapshot, name).take(rows)) for name in PER_EVENT}
    return replace(
        snapshot,
        user_ids=snapshot.user_ids.take(owners[owners < len(snapshot.user_ids)]),
        indptr=read_only(indptr),
        **columns,
    )


def rescale(training: Training, scale: Scale | None) -> None:
    """Give a training the scale of the whole, before it has made anything."""
    training.scale, training.event_weights = scale, event_weights_of(scale, training.settings)
