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


def scale_of(whole: Snapshot, sample: Snapshot) -> Scale | None:
    """The ends of the whole's scale, which a sample may miss, and the sample's mean."""
    ratings = whole.records["rating"]
    low, high = (end.reduce(ratings, where=whole.current, initial=np.nan) for end in (np.fmin, np.fmax))
    ends, seen = Scale.observed(np.array([low, high])), Scale.observed(sample.profiles[1]["rating"])
    return ends and ends._replace(liked=(seen or ends).liked)


def rescale(training: Training, scale: Scale | None) -> None:
    training.scale, training.taste = scale, taste_of(scale, training.settings)
