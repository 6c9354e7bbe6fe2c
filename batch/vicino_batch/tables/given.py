"""An item-to-item table that was made elsewhere: rows of `item_id, neighbor_id, weight`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from vicino_batch.importing import read_columns
from vicino_core.errors import VicinoError
from vicino_core.events.snapshot import Snapshot

_ID_COLUMNS = ["item_id", "neighbor_id"]


def read_given_table(path: Path, known_ids: pa.Array) -> pa.Table:
    """The checked rows of the user's file. `known_ids` are the items with events or in the catalogue."""
    rows = read_columns(path, {"item_id": pa.string(), "neighbor_id": pa.string(), "weight": pa.float32()})
    weights = rows["weight"].to_numpy()
    if not np.isfinite(weights).all():
        raise VicinoError(f"{path}: row {np.argmin(np.isfinite(weights)) + 1} has no finite weight.")
    rows = rows.filter(pc.not_equal(rows["item_id"], rows["neighbor_id"]))
    if not pc.any(pc.and_(*(pc.is_in(rows[name], known_ids) for name in _ID_COLUMNS))).as_py():
        raise VicinoError(
            f"{path}: no row joins two items that have events or are in the catalogue. "
            "Are the ids spelled the same way?"
        )
    if len(rows.group_by(_ID_COLUMNS).aggregate([])) < len(rows):
        raise VicinoError(f"{path}: a pair of item_id and neighbor_id stands more than once.")
    return rows


def with_items_of(rows: pa.Table, snapshot: Snapshot) -> Snapshot:
    """The snapshot with an index for each of the table's items. Those without events come last."""
    named = pc.unique(pa.chunked_array([c for name in _ID_COLUMNS for c in rows[name].chunks], pa.string()))
    others = named.filter(pc.invert(pc.is_in(named, snapshot.item_ids))).sort()
    return replace(snapshot, item_ids=pa.concat_arrays([snapshot.item_ids, others]))


def given_matrix(rows: pa.Table, item_ids: pa.Array) -> sparse.csr_matrix:
    """The rows as an items × items matrix. `item_ids` must hold all of their items."""
    sources, targets = (pc.index_in(rows[name], item_ids).to_numpy() for name in _ID_COLUMNS)
    return sparse.csr_matrix((rows["weight"].to_numpy(), (sources, targets)), (len(item_ids),) * 2)
