"""Items in order, as compiled code takes them."""

from typing import NamedTuple

import numpy as np

from vicino_core.arrays import frozen


class Ranked(NamedTuple):
    """Items best first, with their scores."""

    item_indices: np.ndarray
    scores: np.ndarray


def ranked(item_indices: np.ndarray, scores: np.ndarray) -> Ranked:
    return Ranked(frozen(item_indices, np.int32), frozen(scores, np.float32))


NOTHING_RANKED = ranked(np.zeros(0), np.zeros(0))
