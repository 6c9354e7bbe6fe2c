"""Cron expressions, in UTC."""

from datetime import UTC, datetime

from croniter import croniter  # type: ignore[import-untyped]

DAILY = "0 0 * * *"


def next_time(schedule: str, after: float) -> float:
    """The schedule's first time after this one, in Unix seconds."""
    return float(croniter(schedule, datetime.fromtimestamp(after, UTC)).get_next(float))
