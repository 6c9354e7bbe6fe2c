"""Whether something builds and tidies.

Cron and a user's own Airflow have no heartbeat, so they are judged by whether the work gets done.
"""

import time

from vicino_core.health.facts import Health, duration
from vicino_core.heartbeat import is_working
from vicino_core.home import Home
from vicino_core.log import Log, time_of
from vicino_core.model.model import Manifest
from vicino_core.store.checkpoint import Checkpoint
from vicino_core.tidied import last_tidy

_OVERDUE_SECONDS = 26 * 3600
_ADVICE = "`vicino up` does that by itself; otherwise have cron or Airflow run"


def check_staleness(health: Health, home: Home, newest: Manifest) -> None:
    """`newest` is of the newest version, which a rollback may keep from going live."""
    built_at = time_of(newest.version)
    has_everything = Checkpoint.read(home).last_event_arrival / 1e9 < built_at
    # The scheduler of `vicino up` knows the schedule, and names its own failures.
    if (has_everything and newest.imports == Log(home).import_ids()) or is_working(home, "scheduler"):
        return
    # A build that finds nothing new stores no version, but its snapshot has passed through this folder.
    idle_seconds = time.time() - max(built_at, home.builds.stat().st_mtime)
    stale = f"The model is stale: it lacks what came in the last {duration(time.time() - built_at)}"
    if idle_seconds > _OVERDUE_SECONDS:
        health.problems.append(f"{stale}, and no build has run for a day. {_ADVICE} `vicino build`.")
    elif not is_working(home, "airflow"):
        (health.notes if newest.events else health.problems).append(
            f"{stale}, and no scheduler is running to build a new one. {_ADVICE} `vicino build`."
        )


def check_erasures(health: Health, home: Home) -> None:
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
