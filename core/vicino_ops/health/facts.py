"""What a health check finds."""

from dataclasses import dataclass, field


@dataclass
class Health:
    """An installation's problems, notes and figures. A figure is None where it cannot be known just now."""

    problems: list[str] = field(default_factory=list)  # in plain words; none when all is well
    notes: list[str] = field(default_factory=list)  # worth knowing, but no fault
    redis_up: bool = False
    worker_up: bool = False
    api_up: bool = False
    model: str | None = None
    model_age_seconds: float | None = None  # since its snapshot
    model_held: bool = False
    profiles_complete: bool | None = None  # whether Redis has all of the log
    nearline_lag_seconds: float | None = None  # the age of the oldest write that no profile has yet
    archive_lag_seconds: float | None = None  # the age of the oldest write that the log lacks
    backlog_entries: int | None = None  # in the event streams
    dead_letters: int | None = None
    redis_memory_bytes: int | None = None
    synced_seconds_ago: dict[str, float | None] = field(default_factory=dict)  # by source; None is never
    disk_free_bytes: int = 0


def duration(seconds: float) -> str:
    """A length of time in words, in the unit that suits it."""
    for unit, size in ("days", 86_400), ("hours", 3_600), ("minutes", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s"
