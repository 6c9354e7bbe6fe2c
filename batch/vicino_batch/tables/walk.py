"""A short random walk: from an item to one who has it, and on to another of their items."""

import numpy as np
from scipy import sparse

from vicino_batch.tables.kernel import top_k_product
from vicino_batch.training.interactions import Interactions

# A long profile says less about each pair, and a popular item is no more related for being everywhere.
_OWNER_POWER, _SOURCE_POWER, _TARGET_POWER = -0.7, -0.55, -0.3


def walk_table(interactions: Interactions, size: int, rows: np.ndarray | None) -> sparse.csr_matrix:
    """For each item in `rows`, the `size` items that a walk is most likely to reach (RP3beta)."""
    return top_k_product(
        interactions.interest,
        size,
        user_weights=(interactions.lengths + 1.0) ** _OWNER_POWER,
        source_scale=(interactions.audiences + 1.0) ** _SOURCE_POWER,
        target_scale=(interactions.audiences + 2.0) ** _TARGET_POWER,
        rows=rows,
    )
