"""Freezes what a build learns from, whole in this process or in parts on an engine."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from vicino_batch.engines import Engine, run_here
from vicino_batch.scale_out.budget import Budget
from vicino_batch.scale_out.merging import merge_in_parts
from vicino_batch.scale_out.sampling import owners_of, rescale
from vicino_batch.scale_out.streamed_table import write_matrix
from vicino_batch.tables.given import read_given_table
from vicino_batch.training.run import Training
from vicino_core.catalogue.changes import ItemChange
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import row_group_sizes, write_file
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.home.atomic import staged, staging_folder
from vicino_core.models.loading import checksum_of
from vicino_core.redis_store.acknowledged import read_events, read_retained_events
from vicino_core.settings import Settings
from vicino_core.settings.declarations import recipe_of
from vicino_core.settings.recipe import NEIGHBORS_FILE

_SHARE_OF_THE_MACHINE = 0.75
# In control groups of version 2 and 1.
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_bytes() -> int:
    """The machine's memory, or a container's limit if that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for path in _CONTAINER_LIMITS:
        # Without a limit the file is missing, or says "max".
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)


def within_memory(settings: Settings, log: Log) -> Settings:
    """A log that this machine could not train on in one piece gets a budget, if it has none."""
    gigabytes = memory_bytes() / 1e9
    events = sum(sum(row_group_sizes(path)) for path in log.files("events"))
    if settings.memory_gb is None and Budget(gigabytes).sample_step(events) > 1:
        return settings.model_copy(update={"memory_gb": _SHARE_OF_THE_MACHINE * gigabytes})
    return settings


def save_snapshot(home: Home, settings: Settings, target: Path, engine: Engine) -> None:
    """The caller holds the log's lock for reading."""
    if engine is run_here and settings.memory_gb is None:
        Snapshot.of(read_events(home, settings)).save(target)
        return
    with staging_folder(target.parent) as scratch:
        write_file(scratch / "retained.parquet", read_retained_events(home, settings), "events")
        files = [*Log(home).files("events"), scratch / "retained.parquet"]
        merge_in_parts(files, scratch, target, Budget(settings.memory_gb).events_per_block, engine)


def save_given_table(
    home: Home, path: Path | None, snapshot: Snapshot, changes: list[ItemChange], target: Path
) -> None:
    """Freeze the table in the user's file at `path`, or else the one that the home keeps."""
    if path is not None:
        listed = pa.array([change.item_id for change in changes], pa.string())
        rows = read_given_table(path, pa.concat_arrays([snapshot.item_ids, listed]))
        pq.write_table(rows, target, write_page_checksum=True)
        return
    try:
        pq.read_table(home.path / NEIGHBORS_FILE, page_checksum_verification=True)
    except (OSError, pa.ArrowException):
        raise VicinoError(
            f"The home's table of neighbours, {home.path / NEIGHBORS_FILE}, is damaged or missing. "
            "Run `vicino build` with `--neighbors FILE` or `--no-neighbors`."
        ) from None
    shutil.copyfile(home.path / NEIGHBORS_FILE, target)


def fit_to_budget(folder: Path, settings: Settings) -> dict[str, Any] | None:
    """If the snapshot in `folder` is past the budget, save a sample and the matrix, and describe them."""
    whole = Snapshot.load(folder / "snapshot")
    step = Budget(settings.memory_gb).sample_step(len(whole.records))
    if step == 1:
        return None
    sample = Training(owners_of(whole, np.arange(0, whole.owner_count, step)), settings)
    # A sample could miss rare steps, strays and heavy owners. These are found a block at a time.
    unsampled = Training(whole, settings)
    rescale(sample, unsampled.scale)
    if not (folder / "reduced").exists():
        with staged(folder / "reduced") as draft:
            draft.mkdir()
            sample.snapshot.save(draft / "sample")
            write_matrix(whole, sample, draft / "matrix")
    of_the_whole = {
        "events": int(np.count_nonzero(whole.current)),
        "users": len(whole.user_ids),
        "notes": unsampled.notes,
        "last_arrival": int(whole.records["arrival"].max()),
    }
    return {"step": step, "scale": sample.scale, **of_the_whole}


def digest_of_inputs(
    snapshot: Snapshot, changes: list[ItemChange], imports: list[str], settings: Settings, table: Path
) -> str:
    """Of what stands after the merge, so that archiving, compacting and tidying do not change it."""
    deletions = sorted(snapshot.tombstones["arrival"].to_pylist())
    listed = sorted((change.item_id, change.arrival) for change in changes)
    step = Budget(settings.memory_gb).sample_step(len(snapshot.records))
    rest = orjson.dumps([deletions, listed, imports, step, recipe_of(settings)], option=orjson.OPT_SORT_KEYS)
    digest = xxhash.xxh3_128(rest)
    if table.exists():
        digest.update(checksum_of(table).encode())
    digest.update(snapshot.records.view(np.uint8).data)
    return digest.hexdigest()
