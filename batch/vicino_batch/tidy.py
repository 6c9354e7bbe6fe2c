"""Daily upkeep: deleted rows leave the log, and what crashes left behind leaves the home."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vicino_core.columns import EventColumns
from vicino_core.compaction import merge_small_files
from vicino_core.durable import staged, sweep_staging
from vicino_core.home import Home
from vicino_core.log import Log, join_tables, open_writer, read_batches
from vicino_core.merge import SUPPRESSED, merge_owners
from vicino_core.model.versions import Versions
from vicino_core.settings import Settings

_ABANDONED_BUILD_SECONDS = 2 * 24 * 3600


@dataclass(frozen=True)
class TidyReport:
    rows_removed: int
    versions_removed: list[str]

    def sentence(self) -> str:
        return f"Removed {self.rows_removed:,} deleted rows and {len(self.versions_removed)} model versions."


def tidy_home(home: Home, settings: Settings) -> TidyReport:
    log, versions = Log(home), Versions(home)
    with home.lock("tidy"):
        for folder in (home.path, home.models, home.builds, log.live_folder, log.imports_folder):
            sweep_staging(folder)
        for build in home.builds.glob("[!.]*"):
            if time.time() - build.stat().st_mtime > _ABANDONED_BUILD_SECONDS:
                shutil.rmtree(build, ignore_errors=True)
        merge_small_files(log, "events")
        merge_small_files(log, "items")
        tombstones = log.tombstones()
        removed = (
            sum(_drop_suppressed(log, path, tombstones) for path in log.files("events"))
            if len(tombstones)
            else 0
        )
        return TidyReport(removed, versions.remove(versions.all()[: -settings.keep_models]))


def _drop_suppressed(log: Log, path: Path, tombstones: pa.Table) -> int:
    """Rewrite one file without the rows that the tombstones suppress, and return how many those were."""
    with log.replacing():
        if not path.exists() or all(_standing(rows, tombstones).all() for rows in read_batches(path)):
            return 0
        before = pq.read_metadata(path).num_rows
        with staged(path) as draft, open_writer(draft, "events") as writer:
            for rows in read_batches(path):
                writer.write_table(rows.filter(_standing(rows, tombstones)).cast(writer.schema))
        return int(before - pq.read_metadata(path).num_rows)


def _standing(rows: pa.Table, tombstones: pa.Table) -> np.ndarray:
    columns = EventColumns.of(join_tables([rows, tombstones], "events"))
    _, positions, standing = merge_owners(columns.owner_indices(), columns.records)
    kept = np.empty(len(positions), bool)
    kept[positions] = standing != SUPPRESSED
    return kept[: len(rows)]
