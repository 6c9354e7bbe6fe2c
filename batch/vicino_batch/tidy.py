"""Daily upkeep: what was erased leaves every file, and what crashes left behind leaves the home."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from vicino_batch.build.census import CENSUS_FILE, Census, forget_erased_owners
from vicino_batch.build.folder import ATTENDED, discard
from vicino_batch.importing.rejects import REJECTS_FILE
from vicino_batch.retention import log_rows, redis_data
from vicino_batch.retention.model_versions import build_knows_erased, forget_erased
from vicino_core.errors import VicinoError
from vicino_core.eventlog.compaction import merge_smallest_files
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import mend_file
from vicino_core.eventlog.schemas import SCHEMAS
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import Event
from vicino_core.home import Home
from vicino_core.home.atomic import sweep_staging
from vicino_core.home.heartbeat import is_working, remove_dead_heartbeats
from vicino_core.home.last_tidy import note_tidy
from vicino_core.home.locks import Lock
from vicino_core.home.sortable_names import time_of
from vicino_core.home.sync_records import syncs_folder
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.redis_store.attachment import check_fitness
from vicino_core.redis_store.connection import REDIS_ERRORS, connect
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.link import has_redis, is_private
from vicino_core.redis_store.retained import retained_updates
from vicino_core.settings import Settings
from vicino_core.settings.kept import KEPT_FOLDER

_ABANDONED_SECONDS = 2 * 24 * 3600


@dataclass
class TidyReport:
    """What a tidy removed and rewrote."""

    rows_removed: int = 0
    versions_removed: list[str] = field(default_factory=list)
    versions_rewritten: list[str] = field(default_factory=list)  # without erased users
    notes: list[str] = field(default_factory=list)

    def sentence(self) -> str:
        said = [
            f"Removed {self.rows_removed:,} deleted rows and {len(self.versions_removed)} model versions."
        ]
        if self.versions_rewritten:
            said.append(f"Took erased users out of {len(self.versions_rewritten)} model versions.")
        return " ".join(said + self.notes)


def tidy_home(home: Home, settings: Settings) -> TidyReport:
    """Take deleted rows, old versions and erased users out of the home and Redis.

    If it succeeds, no file in the home names a user who was erased before it began. Where one place cannot be
    tidied, the others still are, and the error comes at the end.
    """
    report, faults, erased = TidyReport(), list[str](), Erasures()
    with home.lock(Lock.TIDY):
        began_at, uses_redis = time.time(), has_redis(home, settings)
        _sweep(home)
        if uses_redis:
            with _noting(faults), connect(home, settings) as client:
                check_fitness(home, settings)
                keys = Keys.of(home, settings)
                for update in retained_updates(client, keys)[0]:
                    erased.add(update.erased)
                redis_data.drain_streams(client, home, keys)
        is_drained = uses_redis and not faults

        taken_back: set[Event] = set()
        report.rows_removed = _tidy_log(Log(home), erased, taken_back)
        _tidy_builds(home, erased)
        forget_erased_owners(home, erased)
        with _noting(faults):
            _tidy_versions(Versions(home), settings, erased, report)
        if is_drained:
            with _noting(faults), connect(home, settings) as client:
                if taken_back:
                    redis_data.recall_events(client, keys, taken_back)
                if taken_back and is_working(home, "worker"):
                    redis_data.drain_streams(client, home, keys)
                redis_data.drop_dead_letters(client, keys, erased.latest_arrival / 1e9)
                if (erased or is_private(settings)) and not redis_data.rewrite_append_only_files(
                    client, home
                ):
                    report.notes.append("Redis refuses BGREWRITEAOF, so its own files may keep erased ids.")
        if faults:
            raise VicinoError(f"{report.sentence()} The tidy is not complete. {' '.join(faults)}")
        note_tidy(home, began_at)
    return report


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    try:
        yield
    except REDIS_ERRORS as error:
        faults.append(f"Redis cannot be used: {error}")
    except VicinoError as error:
        faults.append(str(error))


def _sweep(home: Home) -> None:
    log = Log(home)
    with log.reading():
        for folder in (
            home.path,
            home.run,
            home.redis,
            home.path / KEPT_FOLDER,
            home.models,
            home.log,
            syncs_folder(home),
            *log.folders(),
        ):
            sweep_staging(folder)
    remove_dead_heartbeats(home)
    for path in filter(_is_abandoned, home.run.glob("metrics-*.json")):
        path.unlink()


def _is_abandoned(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _ABANDONED_SECONDS


def _tidy_log(log: Log, erased: Erasures, taken_back: set[Event]) -> int:
    """Tidy the log, and return how many rows went. The log's erasures are added to `erased`."""
    # An import that is under way may hold an erased user's rows.
    with log.home.lock(Lock.IMPORT):
        sweep_staging(log.imports_folder)
    census = Census.load(log.home.models / CENSUS_FILE)
    log.expire_undone()
    log.pair_files()
    for kind in SCHEMAS:
        merge_smallest_files(log, kind)
    with log.maintaining():
        for path in (path for kind in SCHEMAS for path in log.files(kind)):
            mend_file(path)
        removed = log_rows.drop_withdrawn_events(log, census.imports if census else ())
        removed += log_rows.drop_dead_events(log, taken_back)
        erased.add(Erasures.of(log.tombstones()))
        removed += log_rows.drop_erased_exposures(log, erased) + log_rows.drop_overwritten_changes(log)
        # A rejected row from before an erasure may hold the user's id, so it is deleted.
        for folder in log.folders():
            if folder != log.live_folder and time_of(folder.name) <= erased.latest_arrival / 1e9:
                (folder / REJECTS_FILE).unlink(missing_ok=True)
    return removed


def _tidy_builds(home: Home, erased: Erasures) -> None:
    # A running `vicino build` may be about to publish an erased user. Otherwise it is not waited for.
    with suppress(BlockingIOError), home.lock(Lock.BUILDING, wait=bool(erased)):
        sweep_staging(home.builds)
        for build in home.builds.glob("[!.]*"):
            with suppress(FileNotFoundError):
                was_killed = (build / ATTENDED).exists() or _is_abandoned(build)
                if was_killed or (erased and build_knows_erased(build, erased)):
                    discard(home, build.name)


def _tidy_versions(versions: Versions, settings: Settings, erased: Erasures, report: TidyReport) -> None:
    versions.finish_rewrites()
    report.versions_removed += versions.remove(versions.all()[: -settings.keep_models])
    damaged = []
    for version in versions.all() if erased else []:
        try:
            model = read_model(versions.folder(version))
        except VicinoError, FileNotFoundError:
            damaged.append(version)
        else:
            report.versions_rewritten += [version] * forget_erased(versions, model, erased)
    report.versions_removed += versions.remove(damaged)
    if left := set(damaged) & set(versions.all()):
        raise VicinoError(f"Model {min(left)} is in use but damaged. Run `vicino build`.")
