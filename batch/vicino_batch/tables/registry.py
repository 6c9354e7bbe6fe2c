"""Every table by name. A function computes the part of the given items (a shard), or all for None."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

import numpy as np
from scipy import sparse

from vicino_batch.tables.basket import basket_table
from vicino_batch.tables.item_knn import item_knn_table
from vicino_batch.training.interactions import Interactions
from vicino_batch.training.run import Training
from vicino_core.numeric.csr import Csr, kept_indptr
from vicino_engine.methods.learned.feature_registry import TABLE_NAMES

# The ranker's tables: the function `<name>_table` of the file `<name>.py`, for each that its registry names.
# They are also built for each fold of its training, so they take interactions and a row length.
INTERACTION_TABLES: dict[str, Callable[[Interactions, int, np.ndarray | None], sparse.csr_matrix]] = {
    name: resolve_name(f"{__package__}.{name}:{name}_table") for name in TABLE_NAMES
}


# Without time, a list rests on many weak links, so a table is larger while it stays small.
_UNDATED_FACTOR, _MOST_LENGTHENED = 3, 15_000_000
_LONGEST_ROW = 10  # in `table_size`s: a request's cost must not follow the catalogue


def interaction_table(
    name: str, interactions: Interactions, size: int, rows: np.ndarray | None
) -> sparse.csr_matrix:
    """One of the ranker's tables for these items, with longer rows if the log is undated."""
    if name != "next" and not interactions.is_dated:
        size = max(size, min(size * _UNDATED_FACTOR, _MOST_LENGTHENED // interactions.item_count))
    return INTERACTION_TABLES[name](interactions, size, rows)


def _from_interactions(name: str, training: Training, rows: np.ndarray | None) -> sparse.csr_matrix:
    training.progress(f"Table {name}", 0, 1)
    table = interaction_table(name, training.interactions, training.settings.table_size, rows)
    training.progress(f"Table {name}", 1, 1)
    return table


TABLES: dict[str, Callable[[Training, np.ndarray | None], sparse.csr_matrix]] = {
    "item_knn": item_knn_table,
    "basket": basket_table,
    **{name: partial(_from_interactions, name) for name in INTERACTION_TABLES},
}


def tables_for(method: str) -> list[str]:
    """The tables that a build for this method computes. Similar items always need `item_knn` and `basket`."""
    return [name for name in TABLES if method == "auto" or name in ("item_knn", "basket", method)]


def best_first(table: sparse.csr_matrix, size: int) -> Csr:
    """The table with each row in order of falling weight, so that a reader may stop early.

    Weights must be positive.
    """
    table = table.sorted_indices()
    values = table.data.astype(np.float32)
    # Positive floats sort as their bits do.
    keys = (np.repeat(np.arange(table.shape[0]), np.diff(table.indptr)) << 32) - values.view(np.int32)
    order = np.argsort(keys, kind="stable")
    indptr, lengths = table.indptr.astype(np.int64), np.diff(table.indptr)
    if lengths.max(initial=0) > _LONGEST_ROW * size:
        kept = np.arange(len(order)) < np.repeat(indptr[:-1] + _LONGEST_ROW * size, lengths)
        indptr, order = kept_indptr(indptr, kept), order[kept]
    return Csr.of(indptr, table.indices[order], values[order], table.shape[1])


def whole_table(training: Training, name: str) -> sparse.csr_matrix:
    if name not in training.tables:
        training.tables[name] = TABLES[name](training, None)
    return training.tables[name]


def served_table(training: Training, name: str) -> Csr:
    """One of the INTERACTION_TABLES, in the order in which the ranker reads it."""
    if name not in training.served:
        training.served[name] = best_first(whole_table(training, name), training.settings.table_size)
        del training.tables[name]
    return training.served[name]
