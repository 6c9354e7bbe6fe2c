"""The steps of a build: plain functions of a home and a version, each safe to run again.

`vicino build` calls them in order, and the DAGs call the same ones as tasks. The first step stores the
settings beside the snapshot, so the others agree wherever they run. Their code is in build/.
"""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from vicino_batch.build.assembling import (
    assemble,
    build_shard,
    build_shards,
    open_training,
    plan_shards,
    table_part,
    with_training,
)
from vicino_batch.build.folder import ATTENDED, BUILD_FORMAT, discard, read_plan
from vicino_batch.build.freezing import (
    repeats_newest,
    take_snapshot,
)
from vicino_batch.build.gate import Verdict, judge
from vicino_batch.build.inspection import find_defect
from vicino_batch.build.publishing import BuildOutcome, has_passed, publish, publish_each, reject
from vicino_batch.engines import open_engine, run_here
from vicino_batch.training.run import Training
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.home.versioned_json import write_json
from vicino_core.models.loading import read_model
from vicino_core.progress import Progress, silent
from vicino_core.settings import Settings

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
    elif defect := find_defect(folder / "model", training, partial(table_part, home, version, training)):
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
                engine(with_training, [(_finish, home, version, gate, compare_settings)])
            return publish(home, version)
        finally:
            discard(home, version)


def _finish(home: Home, version: str, gate: bool, compare_settings: bool, training: Training) -> None:
    assemble(home, version, training)
    evaluate(home, version, training, gate=gate, compare_settings=compare_settings)
