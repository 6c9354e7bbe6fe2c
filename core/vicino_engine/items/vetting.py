"""Which ids are real. Where the catalogue is complete, an id that it lacks is most often a bug: `undefined`.

Such an id is *doubted*, and in no list, until owners with a history back it.
"""

import numpy as np

from vicino_engine.event_weights import LEAST_LIKED

# So many owners' likes or purchases make an id real, or so many owners' weaker events, such as views.
_STRONG_BACKERS, _WEAK_BACKERS = 3, 100
_COMPLETE = 0.95  # the share of the backed items that a complete catalogue has


def backing_of(item_indices: np.ndarray, strengths: np.ndarray, item_count: int) -> np.ndarray:
    """Per item, how far trusted owners' events have come to making it real, which it is from 1 up."""
    shares = np.where(strengths >= LEAST_LIKED, 1 / _STRONG_BACKERS, (strengths > 0) / _WEAK_BACKERS)
    return np.bincount(item_indices, shares, item_count).astype(np.float32) * np.float32(1.001)


def doubted_items(is_listed: np.ndarray, backing: np.ndarray, backed_live: np.ndarray) -> np.ndarray:
    """A flag per item. `backing` is the model's, and `backed_live` are those that recent events back."""
    backed = is_listed[: len(backing)][backing > 0]
    doubted = ~is_listed & (len(backed) > 0 and backed.mean() >= _COMPLETE)
    doubted[: len(backing)] &= backing < 1
    doubted[backed_live] = False
    return doubted
