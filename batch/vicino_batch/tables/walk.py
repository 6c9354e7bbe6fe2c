"""A short random walk: from an item to one who has it, and on to another of their items."""

import numpy as np
from scipy import sparse

from vicino_batch.history import History
from vicino_batch.kernel import top_k_product

# A long profile says less about each pair, and a popular item is no more related for being everywhere.
_OWNER_POWER, _SOURCE_POWER, _TARGET_POWER = -0.7, -0.55, -0.3


def walk_table(history: History, size: int, rows: np.ndarray | None) -> sparse.csr_matrix:
    return top_k_product(
        history.interest,
        size,
        user_weights=(history.lengths + 1.0) ** _OWNER_POWER,
        source_scale=(history.audiences + 1.0) ** _SOURCE_POWER,
        target_scale=(history.audiences + 2.0) ** _TARGET_POWER,
        rows=rows,
    )
