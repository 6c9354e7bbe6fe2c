"""Some of a snapshot's owners, with whole profiles, and with the item indices of the whole."""

from dataclasses import replace

import numpy as np

from vicino_batch.training import Training
from vicino_core.arrays import frozen
from vicino_core.scale import Scale
from vicino_core.snapshot import Snapshot
from vicino_core.taste import taste_of


def owners_of(snapshot: Snapshot, owners: np.ndarray) -> Snapshot:
    """`owners` are rising indices. Only their events are read, so the snapshot may be larger than memory."""
    starts = snapshot.indptr[owners]
    lengths = snapshot.indptr[owners + 1] - starts
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    rows = np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], lengths)
    return replace(
        snapshot,
        user_ids=snapshot.user_ids.take(owners[owners < len(snapshot.user_ids)]),
        indptr=frozen(indptr),
        records=frozen(snapshot.records.take(rows)),
        item_indices=frozen(snapshot.item_indices[rows]),
        session_indices=frozen(snapshot.session_indices[rows]),
        current=frozen(snapshot.current[rows]),
    )


def rescale(training: Training, scale: Scale | None) -> None:
    """Give a training the scale of the whole, before it has made anything."""
    training.scale, training.taste = scale, taste_of(scale, training.settings)
