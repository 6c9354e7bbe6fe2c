"""The snapshot, taken in parts: the log is dealt out by ranges of owners, and each range merged alone.

Ranges, not hashes, because a snapshot lists its owners in order of id. The parts then only need joining.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.engines import Engine
from vicino_batch.scale_out.joining import join_snapshots
from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.eventlog.log_links import read_links
from vicino_core.eventlog.parquet import row_groups_of, write_file
from vicino_core.eventlog.schemas import join_tables
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.events.columns import EVENT_SCHEMA, DictColumn
from vicino_core.events.event import ERASE, MERGE, Event
from vicino_core.events.links import Links, is_among, with_user_ids
from vicino_core.events.snapshot import Snapshot
from vicino_core.home.atomic import staged

RowGroups = list[tuple[Path, int]]  # row groups of log files

_MOST_PARTS = 1_000
_SAMPLES_PER_PART = 100
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4")


def merge_in_parts(files: list[Path], scratch: Path, target: Path, part_size: int, engine: Engine) -> None:
    """Save at `target` what `Snapshot.of` makes of these files, with about `part_size` events per task."""
    links = read_links(files)
    if links.inherited:
        write_file(scratch / "inherited.parquet", table_of(links.inherited, EVENT_SCHEMA), "events")
        files = [*files, scratch / "inherited.parquet"]
    groups = [((path, n), group.num_rows) for path in files for n, group in enumerate(row_groups_of(path))]
    total = sum(rows for _, rows in groups)
    part_size = max(part_size, math.ceil(total / _MOST_PARTS))
    chunks = list(_chunks(groups, part_size))

    bounds: list[str] = []
    if total > part_size:
        stride = math.ceil(part_size / _SAMPLES_PER_PART)
        samples = engine(_sample_owners, [(chunk, stride) for chunk in chunks])
        owners, step = sorted(key for sample in samples for key in sample), max(1, part_size // stride)
        bounds = sorted(set(owners[step::step]))

    dealt = [scratch / f"dealt-{number}.arrow" for number in range(len(chunks))]
    engine(_deal, [(chunk, bounds, links, path) for chunk, path in zip(chunks, dealt, strict=True)])
    parts = [scratch / f"part-{number}" for number in range(len(bounds) + 1)]
    engine(_merge_part, [(dealt, number, part) for number, part in enumerate(parts)])
    for path in dealt:
        path.unlink()
    engine(join_snapshots, [(parts, target)])


def _chunks(groups: list[tuple[tuple[Path, int], int]], size: int) -> Iterator[RowGroups]:
    chunk: RowGroups = []
    held = 0
    for group, rows in groups:
        if chunk and held + rows > size:
            yield chunk
            chunk, held = [], 0
        chunk.append(group)
        held += rows
    if chunk:
        yield chunk


def _read(chunk: RowGroups) -> Iterator[pa.Table]:
    for path, number in chunk:
        yield from standing_batches(path, row_groups=[number])


def _owner_keys(events: pa.Table) -> pa.ChunkedArray:
    """Text that sorts as a snapshot's owners do: users, then the sessions without one."""
    users, sessions = (events[name].cast(pa.string()) for name in ("user_id", "session_id"))
    return pc.coalesce(
        pc.binary_join_element_wise("0", users, ""), pc.binary_join_element_wise("1", sessions, "")
    )


def _without_void_merges(rows: pa.Table, links: Links) -> pa.Table:
    """A part cannot see the claim that has beaten one of its own."""
    is_void = is_among(rows["type"], [MERGE]).copy()
    if not is_void.any():
        return rows
    is_void[is_void.copy()] = [
        links.parents.get(one.child) != one for one in rows_in(rows.filter(is_void), Event)
    ]
    return rows.filter(~is_void)


def _under_parents(rows: pa.Table, links: Links) -> pa.Table:
    return with_user_ids(rows, links.follow(rows, with_reserved=True).user_ids)


def _sample_owners(chunk: RowGroups, stride: int) -> list[str]:
    # Drawn at random, since a fixed stride could fall in step with the order of a file.
    random = np.random.default_rng(0)
    drawn = (rows.filter(random.random(len(rows)) * stride < 1) for rows in _read(chunk))
    return [key for rows in drawn for key in _owner_keys(rows).to_pylist()]


def _deal(chunk: RowGroups, bounds: list[str], links: Links, target: Path) -> None:
    """Write these row groups as a batch per part, and a last batch of erasures, which every part needs.

    A child's rows go to the part of its last parent.
    """
    hands: list[list[pa.Table]] = [[] for _ in range(len(bounds) + 2)]
    for rows in _read(chunk):
        rows = _without_void_merges(rows, links)
        owners = DictColumn.of(_owner_keys(_under_parents(rows, links) if links.parents else rows))
        keys = owners.values.to_numpy(zero_copy_only=False)
        numbers = np.searchsorted(np.array(bounds, object), keys, side="right")[owners.indices]
        numbers[pc.equal(rows["type"], ERASE).to_numpy()] = len(hands) - 1
        ordered = rows.cast(EVENT_SCHEMA).take(np.argsort(numbers.astype(np.uint16), kind="stable"))
        counts = np.bincount(numbers, minlength=len(hands))
        for hand, end, count in zip(hands, np.cumsum(counts), counts, strict=True):
            hand.append(ordered.slice(end - count, count))
    with staged(target) as draft, pa.ipc.new_file(draft, EVENT_SCHEMA, options=_COMPRESSED) as writer:
        for hand in hands:
            columns = pa.concat_tables([EVENT_SCHEMA.empty_table(), *hand]).columns
            writer.write_batch(pa.record_batch([c.combine_chunks() for c in columns], schema=EVENT_SCHEMA))


def _merge_part(dealt: list[Path], number: int, target: Path) -> None:
    if target.exists():
        return
    snapshot = Snapshot.of(join_tables([rows for path in dealt for rows in _hand(path, number)], "events"))
    with staged(target) as draft:
        snapshot.save(draft)


def _hand(path: Path, number: int) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        for position in (number, reader.num_record_batches - 1):
            yield join_tables([pa.Table.from_batches([reader.get_batch(position)])], "events")
