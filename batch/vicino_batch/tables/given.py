"""A table that was made elsewhere."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from vicino_batch.importing import read_columns
from vicino_core.errors import VicinoError


def read_given_table(path: Path, item_ids: pa.Array) -> sparse.csr_matrix:
    """Rows of `item_id, neighbor_id, weight`, as items × items. Items without events are left out."""
    rows = read_columns(path, {"item_id": pa.string(), "neighbor_id": pa.string(), "weight": pa.float32()})
    weights = rows["weight"].to_numpy()
    if not np.isfinite(weights).all():
        raise VicinoError(f"{path}: row {np.argmin(np.isfinite(weights)) + 1} has no finite weight.")
    sources, targets = (
        pc.index_in(rows[name], item_ids).fill_null(-1).to_numpy() for name in rows.column_names[:2]
    )
    usable = (sources >= 0) & (targets >= 0) & (sources != targets)
    if not usable.any():
        raise VicinoError(
            f"{path}: no row joins two items that have events. Are the ids spelled the same way?"
        )
    table = sparse.csr_matrix((weights[usable], (sources[usable], targets[usable])), (len(item_ids),) * 2)
    if table.nnz < usable.sum():
        raise VicinoError(f"{path}: a pair of item_id and neighbor_id stands more than once.")
    return table
