"""Freezes what a build learns from, whole in this process or in parts on an engine."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from vicino_batch.build.census import CENSUS_FILE, LogContents, last_census
from vicino_batch.build.folder import BUILD_FORMAT, GIVEN_TABLE, read_plan
from vicino_batch.engines import Engine, run_here
from vicino_batch.scale_out.budget import Budget, within_memory
from vicino_batch.scale_out.merging import merge_in_parts
from vicino_batch.scale_out.sampling import owners_of, rescale
from vicino_batch.scale_out.streamed_table import write_matrix
from vicino_batch.tables.given import read_given_table
from vicino_batch.training.run import Training
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, ItemChange
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import write_file
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.home.atomic import staged, staging_folder, sweep_staging
from vicino_core.home.sortable_names import sortable_name
from vicino_core.home.versioned_json import write_json
from vicino_core.models.loading import checksum_of, is_whole, read_manifest
from vicino_core.models.versions import Versions
from vicino_core.redis_store.acknowledged import read_catalogue_state, read_events, read_retained_events
from vicino_core.settings import Settings
from vicino_core.settings.declarations import RECIPE, recipe_of
from vicino_core.settings.kept import NEIGHBORS
from vicino_core.settings.recipe import NEIGHBORS_FILE, current_settings, keep_recipe_of_live_model

_BUILD_SETTINGS = {*RECIPE, "shards", "gate_tolerance", "keep_models", "memory_gb"}


def take_snapshot(
    home: Home,
    settings: Settings,
    given_table: Path | None = None,
    engine: Engine = run_here,
    *,
    drop_table: bool = False,
) -> str:
    """Freeze the events, the catalogue and the settings of a new version, and return its name.

    The recipe is the home's, under what `settings` state. So is the given table, unless there is a new one.
    """
    keep_recipe_of_live_model(home)
    # The census is read before the log, so it cannot hold anything that came later.
    census, version, log = last_census(home), sortable_name(), Log(home)
    table = {NEIGHBORS: given_table.name if given_table else None} if given_table or drop_table else {}
    settings = current_settings(home, settings, table)
    assert settings.origin is not None
    plan: dict[str, Any] = {"stated": settings.origin.stated, "revision": settings.origin.revision}
    if name := settings.origin.recipe[NEIGHBORS]:
        plan["given_table"] = name
    sweep_staging(home.builds)
    with staged(home.builds / version) as folder:
        (folder / "shards").mkdir(parents=True)
        with log.reading():
            plan["imports"], settings = log.import_ids(), within_memory(settings, log)
            save_snapshot(home, settings, folder / "snapshot", engine)
            snapshot = Snapshot.load(folder / "snapshot")
            changes = read_catalogue_state(home, settings).catalogue.changes()
            contents = LogContents(log, snapshot, changes)
        contents.census(version).save(folder / CENSUS_FILE)
        plan["losses"] = contents.losses_since(census)
        write_file(folder / "items.parquet", table_of(changes, ITEM_SCHEMA), "items")
        if "given_table" in plan:
            save_given_table(home, given_table, snapshot, changes, folder / GIVEN_TABLE)
        plan["settings"] = settings.model_dump(mode="json", include=_BUILD_SETTINGS)
        plan["inputs"] = digest_of_inputs(snapshot, changes, plan["imports"], settings, folder / GIVEN_TABLE)
        [plan["sample"]] = engine(fit_to_budget, [(folder, settings)]) if settings.memory_gb else [None]
        write_json(folder / "build.json", plan, BUILD_FORMAT)
    return version


def repeats_newest(home: Home, version: str) -> bool:
    """Whether the newest stored version has the same inputs, and the live one needs no replacing."""
    versions = Versions(home)
    pointer = versions.pointer()
    if pointer is None or not (pointer.held or is_whole(versions.folder(pointer.version))):
        return False
    whole = filter(is_whole, map(versions.folder, versions.all()[-1:]))
    newest = [read_manifest(folder).notes.get("inputs") for folder in whole]
    return newest == [read_plan(home, version)["inputs"]]


def save_snapshot(home: Home, settings: Settings, target: Path, engine: Engine) -> None:
    """Merge the log and the streams into a snapshot at `target`. The caller holds the log for reading."""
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
    except OSError, pa.ArrowException:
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
    """A digest of what a build learns from.

    It is taken after the merge, so compacting and tidying leave it alone.
    """
    deletions = sorted(snapshot.tombstones["arrival"].to_pylist())
    listed = sorted((change.item_id, change.arrival) for change in changes)
    step = Budget(settings.memory_gb).sample_step(len(snapshot.records))
    rest = orjson.dumps([deletions, listed, imports, step, recipe_of(settings)], option=orjson.OPT_SORT_KEYS)
    digest = xxhash.xxh3_128(rest)
    if table.exists():
        digest.update(checksum_of(table).encode())
    digest.update(snapshot.records.view(np.uint8).data)
    return digest.hexdigest()
