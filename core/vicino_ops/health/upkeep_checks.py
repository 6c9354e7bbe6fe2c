"""Whether something syncs, builds and tidies.

Cron and a user's own Airflow have no heartbeat, so they are judged by whether the work gets done.
"""

import time

from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.home.heartbeat import is_working
from vicino_core.home.last_tidy import last_tidy
from vicino_core.home.sortable_names import time_of
from vicino_core.home.sync_records import sync_records
from vicino_core.models.model import Manifest
from vicino_core.redis_store.checkpoint import Checkpoint
from vicino_core.settings import Settings
from vicino_core.settings.schedules import next_time
from vicino_ops.health.facts import Health, duration

_OVERDUE_SECONDS = 26 * 3600
_FORGOTTEN_SECONDS = 8 * 86_400
_ADVICE = "`vicino up` does that by itself; otherwise have cron or Airflow run"


def check_staleness(health: Health, home: Home, newest: Manifest, schedule: str) -> None:
    """Add a problem or a note if the newest version, live or not, lacks events that it should have by now."""
    built_at = time_of(newest.version)
    lacking = [arrival / 1e9 for arrival in Checkpoint.read(home).hourly_arrivals if arrival / 1e9 > built_at]
    lacking += map(time_of, set(Log(home).import_ids()).difference(newest.imports))
    # The scheduler of `vicino up` names its own failures.
    if not lacking or is_working(home, "scheduler"):
        return
    stale = f"The model is stale: it is {duration(time.time() - built_at)} old, and lacks newer events"
    if time.time() > next_time(schedule, min(lacking)) + _OVERDUE_SECONDS:
        health.problems.append(f"{stale}. Its build is a day overdue. {_ADVICE} `vicino build`.")
    elif not is_working(home, "airflow"):
        (health.notes if newest.events else health.problems).append(
            f"{stale}. No scheduler is running to build a new one. {_ADVICE} `vicino build`."
        )


def check_erasures(health: Health, home: Home) -> None:
    """Add a note if an erasure waits for a tidy, and a problem if that is overdue."""
    erased_at, tidied_at = Checkpoint.read(home).last_erasure_arrival / 1e9, last_tidy(home)
    if erased_at <= tidied_at:
        return
    waiting = "An erasure is waiting for a tidy to take the user off the disk"
    # A scheduler's first tidy is still to come in a new home.
    is_scheduled = is_working(home, "scheduler") or is_working(home, "airflow")
    if time.time() - max(tidied_at, home.created_at * is_scheduled) > _OVERDUE_SECONDS:
        health.problems.append(f"{waiting}, and none has finished in the last day. {_ADVICE} `vicino tidy`.")
    else:
        health.notes.append(f"{waiting}.")


def check_sources(health: Health, home: Home, settings: Settings) -> None:
    """Add a problem for each source whose last sync failed. One that the settings lack is soon forgotten."""
    configured = {source.name for source in settings.sources}
    for name, record in sync_records(home).items():
        if name in configured or time.time() - record.tried_at < _FORGOTTEN_SECONDS:
            health.synced_seconds_ago[name] = record.synced_at and time.time() - record.synced_at
            if record.error:
                health.problems.append(f"The last sync of the source {name} was refused. {record.error}")
