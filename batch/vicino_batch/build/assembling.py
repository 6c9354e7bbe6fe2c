"""The steps of a build that train: its tables in shards, and then the rest of its model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

from vicino_batch.build.folder import GIVEN_TABLE, read_plan
from vicino_batch.build.model_files import write_model
from vicino_batch.engines import Engine
from vicino_batch.scale_out.sampling import rescale
from vicino_batch.scale_out.streamed_table import rows_per_pass, streamed_item_knn
from vicino_batch.tables.given import given_matrix, with_items_of
from vicino_batch.tables.registry import TABLES, tables_for
from vicino_batch.training.parts import model_of
from vicino_batch.training.run import Training
from vicino_core.catalogue.items import Catalogue
from vicino_core.events.rating_scale import Scale
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.home.atomic import staged
from vicino_core.progress import Progress, silent
from vicino_core.settings import make_settings

_EVENTS_PER_SHARD = 25_000_000
_MOST_SHARDS, _GLANCED_EVENTS = 1_000, 10_000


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
    # Ratings make no baskets, and a task that starts only to find that out takes seconds.
    if not np.isnan(snapshot.records["rating"][:: 1 + len(snapshot.records) // _GLANCED_EVENTS]).any():
        counts["basket"] = 1
    return [(name, shard, count) for name, count in counts.items() for shard in range(count)]


def open_training(home: Home, version: str, progress: Progress = silent) -> Training:
    """A build's training run: on its whole snapshot, or on a sample if that is past the budget."""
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
    """Compute one shard of a table, and save it in the build's folder."""
    # Items are in order of popularity, so taking every `count`-th gives each shard equal work.
    rows = None if count == 1 else np.arange(shard, training.item_count, count)
    table = table_part(home, version, training, name, rows)
    with staged(home.builds / version / "shards" / f"{name}.{shard}.npz") as path:
        sparse.save_npz(path, table, compressed=False)


def table_part(
    home: Home, version: str, training: Training, name: str, rows: np.ndarray | None
) -> sparse.csr_matrix:
    """A table's part for these items, or the whole for None: given, streamed or computed in memory."""
    folder, plan = home.builds / version, read_plan(home, version)
    if name == "item_knn" and "given_table" in plan:
        return given_matrix(pq.read_table(folder / GIVEN_TABLE), training.snapshot.item_ids)
    if name == "item_knn" and plan["sample"]:
        return streamed_item_knn(folder / "reduced" / "matrix", training, rows)
    return TABLES[name](training, rows)


def build_shards(home: Home, version: str, engine: Engine) -> None:
    engine(with_training, [(build_shard, home, version, *shard) for shard in plan_shards(home, version)])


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


def with_training(step: Callable[..., Any], home: Home, version: str, *arguments: Any) -> Any:
    """A step as an engine's task: the training is opened where the task runs."""
    return step(home, version, *arguments, open_training(home, version))
