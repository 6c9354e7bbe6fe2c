"""The steps of a build: plain functions of a home and a version, each safe to run again.

`vicino build` calls them in order, and the DAGs call the same ones as tasks. The first step stores the
settings beside the snapshot, so the others agree wherever they run.
"""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

from vicino_batch.build.census import CENSUS_FILE, LogContents, last_census
from vicino_batch.build.folder import ATTENDED, BUILD_FORMAT, GIVEN_TABLE, discard, read_plan
from vicino_batch.build.freezing import (
    digest_of_inputs,
    fit_to_budget,
    save_given_table,
    save_snapshot,
    within_memory,
)
from vicino_batch.build.gate import Verdict, judge
from vicino_batch.build.inspection import find_defect
from vicino_batch.build.model_files import write_model
from vicino_batch.build.publishing import BuildOutcome, has_passed, publish, publish_each, reject
from vicino_batch.engines import Engine, open_engine, run_here
from vicino_batch.scale_out.sampling import rescale
from vicino_batch.scale_out.streamed_table import rows_per_pass, streamed_item_knn
from vicino_batch.tables.given import given_matrix, with_items_of
from vicino_batch.tables.registry import TABLES, tables_for
from vicino_batch.training.parts import model_of
from vicino_batch.training.run import Training
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA
from vicino_core.catalogue.items import Catalogue
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import write_file
from vicino_core.events.rating_scale import Scale
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.home.atomic import staged, sweep_staging
from vicino_core.home.locks import Lock
from vicino_core.home.sortable_names import sortable_name
from vicino_core.home.versioned_json import write_json
from vicino_core.models.loading import is_whole, read_manifest, read_model
from vicino_core.models.versions import Versions
from vicino_core.progress import Progress, silent
from vicino_core.redis_store.acknowledged import read_catalogue_state
from vicino_core.settings import Settings, make_settings
from vicino_core.settings.declarations import RECIPE
from vicino_core.settings.kept import NEIGHBORS
from vicino_core.settings.recipe import current_settings, keep_recipe_of_live_model

# Users copy the DAG file into their own Airflow, and it calls every step through this module.
__all__ = [
    "assemble",
    "build",
    "build_shard",
    "build_shards",
    "discard",
    "evaluate",
    "has_passed",
    "open_training",
    "plan_shards",
    "publish",
    "publish_each",
    "reject",
    "repeats_newest",
    "take_snapshot",
]

_BUILD_SETTINGS = {*RECIPE, "shards", "gate_tolerance", "keep_models", "memory_gb"}
_EVENTS_PER_SHARD = 25_000_000
_MOST_SHARDS = 1_000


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


def plan_shards(home: Home, version: str) -> list[tuple[str, int, int]]:
    """The work for `build_shard`: each table's name, a shard's number, and how many shards it has."""
    plan = read_plan(home, version)
    settings = make_settings(plan["settings"])
    snapshot = Snapshot.load(home.builds / version / "snapshot")
    count = settings.shards or math.ceil(len(snapshot.records) / _EVENTS_PER_SHARD) or 1
    names = tables_for(settings.method)
    counts = dict.fromkeys(names, count)
    if plan["sample"] and not settings.shards:
        # The other tables see only the sample, and each streamed shard should take one pass.
        passes = math.ceil(len(snapshot.item_ids) / rows_per_pass(len(snapshot.item_ids), settings))
        counts = {name: min(max(count, passes), _MOST_SHARDS) if name == "item_knn" else 1 for name in names}
    if "given_table" in plan:
        counts["item_knn"] = 1
    return [(name, shard, count) for name, count in counts.items() for shard in range(count)]


def open_training(home: Home, version: str, progress: Progress = silent) -> Training:
    """On the whole snapshot, or on its sample if the whole is past the memory budget."""
    plan, folder = read_plan(home, version), home.builds / version
    snapshot = Snapshot.load(folder / ("reduced/sample" if plan["sample"] else "snapshot"))
    catalogue = Catalogue(pq.read_table(folder / "items.parquet"))
    if "given_table" in plan:
        snapshot = with_items_of(pq.read_table(folder / GIVEN_TABLE), snapshot)
    training = Training(snapshot, make_settings(plan["settings"]), catalogue, progress)
    if plan["sample"] and plan["sample"]["scale"]:
        rescale(training, Scale(*plan["sample"]["scale"]))
    return training


def build_shard(home: Home, version: str, name: str, shard: int, count: int, training: Training) -> None:
    # Items are in order of popularity, so taking every `count`-th gives each shard equal work.
    rows = None if count == 1 else np.arange(shard, training.item_count, count)
    table = _table_part(home, version, training, name, rows)
    with staged(home.builds / version / "shards" / f"{name}.{shard}.npz") as path:
        sparse.save_npz(path, table, compressed=False)


def _table_part(
    home: Home, version: str, training: Training, name: str, rows: np.ndarray | None
) -> sparse.csr_matrix:
    folder, plan = home.builds / version, read_plan(home, version)
    if name == "item_knn" and "given_table" in plan:
        return given_matrix(pq.read_table(folder / GIVEN_TABLE), training.snapshot.item_ids)
    if name == "item_knn" and plan["sample"]:
        return streamed_item_knn(folder / "reduced" / "matrix", training, rows)
    return TABLES[name](training, rows)


def build_shards(home: Home, version: str, engine: Engine) -> None:
    engine(_with_training, [(build_shard, home, version, *shard) for shard in plan_shards(home, version)])


def assemble(home: Home, version: str, training: Training) -> None:
    """Join the shards, train the other parts, and write the model beside the snapshot."""
    folder, plan = home.builds / version, read_plan(home, version)
    if (folder / "model").exists():
        return
    counts = {name: count for name, _, count in plan_shards(home, version)}
    for name in tables_for(training.settings.method):
        paths = [folder / "shards" / f"{name}.{shard}.npz" for shard in range(counts[name])]
        training.tables[name] = sum(map(sparse.load_npz, paths[1:]), sparse.load_npz(paths[0]))
    model = model_of(training, version)
    model.manifest.imports = plan["imports"]
    training.notes["inputs"] = plan["inputs"]
    if sample := plan["sample"]:
        training.notes.update(sample.get("notes", {}), sampled_one_user_in=sample["step"])
        model.manifest.events, model.manifest.users = sample["events"], sample["users"]
        model.manifest.last_arrival = max(model.manifest.last_arrival, sample["last_arrival"])
    if "given_table" in plan:
        training.notes["given_table"] = plan["given_table"]
    with staged(folder / "model") as path:
        write_model(model, path)


def evaluate(
    home: Home, version: str, training: Training, *, gate: bool = True, compare_settings: bool = True
) -> Verdict:
    """With `gate`, check that nothing is lost, and that the model is sound and no worse than the live one."""
    folder = home.builds / version
    if not gate:
        read_model(folder / "model")
        verdict = Verdict(True, "The gate was skipped.")
    elif loss := _loss(home, version):
        verdict = loss
    elif defect := find_defect(folder / "model", training, partial(_table_part, home, version, training)):
        verdict = Verdict(False, f"The new model is defective: {defect}.")
    else:
        verdict = judge(home, folder / "model", training, compare_settings=compare_settings)
    write_json(folder / "verdict.json", asdict(verdict), BUILD_FORMAT)
    return verdict


def _loss(home: Home, version: str) -> Verdict | None:
    if not (losses := read_plan(home, version).get("losses")):
        return None
    return Verdict(
        False,
        f"The log has lost data since the last build, which no deletion, erasure or undo explains: "
        f"{'; '.join(losses)}. Put the missing files back in {home.log}.",
    )


def build(
    home: Home,
    settings: Settings,
    *,
    given_table: Path | None = None,
    drop_table: bool = False,
    gate: bool = True,
    compare_settings: bool = True,
    unless_repeated: bool = False,
    progress: Progress = silent,
) -> BuildOutcome:
    """All the steps, on the engine that the settings choose.

    With `unless_repeated`, it ends after the snapshot if the newest version has the same inputs.
    """
    with home.lock(Lock.BUILDING, shared=True), open_engine(settings) as engine:
        progress("Snapshot", 0, 1)
        version = take_snapshot(home, settings, given_table, engine, drop_table=drop_table)
        (home.builds / version / ATTENDED).touch(0o600)
        progress("Snapshot", 1, 1)
        try:
            if unless_repeated and repeats_newest(home, version):
                return BuildOutcome(
                    version, Verdict(True, "Nothing has changed since the newest version."), False
                )
            if gate and (loss := _loss(home, version)):
                reject(home, version, loss)
                return BuildOutcome(version, loss, False)
            if engine is run_here:
                # In one process, the steps share the matrices that the training has made.
                training = open_training(home, version, progress)
                for name, shard, count in plan_shards(home, version):
                    build_shard(home, version, name, shard, count, training)
                _finish(home, version, gate, compare_settings, training)
            else:
                build_shards(home, version, engine)
                engine(_with_training, [(_finish, home, version, gate, compare_settings)])
            return publish(home, version)
        finally:
            discard(home, version)


def _with_training(step: Callable[..., Any], home: Home, version: str, *arguments: Any) -> Any:
    """A step as an engine's task: the training is opened where the task runs."""
    return step(home, version, *arguments, open_training(home, version))


def _finish(home: Home, version: str, gate: bool, compare_settings: bool, training: Training) -> None:
    assemble(home, version, training)
    evaluate(home, version, training, gate=gate, compare_settings=compare_settings)
