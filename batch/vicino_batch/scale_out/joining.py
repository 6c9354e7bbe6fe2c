"""Joins the snapshots of consecutive ranges of owners into one, a part at a time."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy

from vicino_core.events.event import ERASE
from vicino_core.events.snapshot import Snapshot, by_popularity
from vicino_core.home.atomic import staged


def join_snapshots(folders: list[Path], target: Path) -> None:
    """Save at `target` the snapshot that these parts make together."""
    if target.exists():
        return
    parts = [Snapshot.load(folder) for folder in folders]
    item_ids = _items_by_popularity(parts)
    session_ids = _distinct(part.session_ids for part in parts).sort()
    starts = np.cumsum([0, *(len(part.records) for part in parts)])
    # Every part has every erasure.
    deletions = (part.tombstones.filter(pc.field("type") != ERASE) for part in parts[1:])
    whole = replace(
        parts[0],
        user_ids=pa.concat_arrays([part.user_ids for part in parts]),
        session_ids=session_ids,
        item_ids=item_ids,
        type_names=_distinct(part.type_names for part in parts),
        indptr=np.concatenate(
            [[0], *(part.indptr[1:] + at for part, at in zip(parts, starts, strict=False))]
        ),
        tombstones=pa.concat_tables([parts[0].tombstones, *deletions]),
    )
    per_event = {
        "records": (part.records for part in parts),
        "current": (part.current for part in parts),
        "given": (part.given for part in parts),
        "item_indices": (_renumbered(part.item_indices, part.item_ids, item_ids) for part in parts),
        "session_indices": (
            _renumbered(part.session_indices, part.session_ids, session_ids) for part in parts
        ),
    }
    with staged(target) as folder:
        whole.save(folder)
        for name, pieces in per_event.items():
            header = npy.header_data_from_array_1_0(getattr(whole, name)) | {"shape": (int(starts[-1]),)}
            with (folder / f"{name}.npy").open("wb") as file:
                npy.write_array_header_1_0(file, header)
                for piece in pieces:
                    piece.tofile(file)


def _distinct(arrays: Iterable[pa.Array]) -> pa.Array:
    return pc.unique(pa.chunked_array(list(arrays), pa.string()))


def _items_by_popularity(parts: list[Snapshot]) -> pa.Array:
    item_ids = _distinct(part.item_ids for part in parts)
    counts = np.zeros(len(item_ids), np.int64)
    for part in parts:
        current = _renumbered(part.item_indices[part.current], part.item_ids, item_ids)
        counts += np.bincount(current, minlength=len(counts))
    return item_ids.take(by_popularity(item_ids, counts))


def _renumbered(indices: np.ndarray, own_ids: pa.Array, all_ids: pa.Array) -> np.ndarray:
    """Indices into `own_ids` as indices into `all_ids`. -1 stays -1."""
    return np.append(pc.index_in(own_ids, all_ids).to_numpy(), -1).astype(np.int32)[indices]
