"""Every table by name. A function computes the given `rows` (a shard), or all of them for None."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from vicino_batch.tables.item_knn import item_knn_table
from vicino_batch.training import Training

TABLES: dict[str, Callable[[Training, np.ndarray | None], sparse.csr_matrix]] = {
    "item_knn": item_knn_table,
}


def tables_for(method: str) -> list[str]:
    """The tables that a build for this method computes. Similar items always need `item_knn`."""
    return [name for name in TABLES if method == "auto" or name in ("item_knn", method)]


def whole_table(training: Training, name: str) -> sparse.csr_matrix:
    if name not in training.tables:
        training.tables[name] = TABLES[name](training, None)
    return training.tables[name]
