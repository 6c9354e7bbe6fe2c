"""`vicino status`."""

from dataclasses import asdict

import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_settings
from vicino.terminal import print_json, printable
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_ops.health import Health, check_health, duration


@with_settings()
def status(settings: Settings, home_path: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """It exits with 1 when something is wrong, and says what."""
    health = check_health(Home.open(home_path), settings)
    if as_json:
        print_json({"ok": not health.problems, **asdict(health)})
    else:
        lines = [f"Problem: {problem}" for problem in health.problems] or ["All is well."]
        lines += [f"Note: {note}" for note in health.notes]
        lines += ["", *(f"{name:<14}{value}" for name, value in _facts(health).items())]
        print("\n".join(map(printable, lines)))
    if health.problems:
        raise typer.Exit(1)


def _facts(health: Health) -> dict[str, str]:
    parts = {"API": health.api_up, "Worker": health.worker_up, "Redis": health.redis_up}
    facts = {name: "up" if is_up else "down" for name, is_up in parts.items()}
    if health.redis_memory_bytes:
        facts["Redis"] += f", using {health.redis_memory_bytes / 2**20:,.0f} MiB"
    facts["Model"] = (
        f"{health.model}, {duration(health.model_age_seconds or 0)} old" if health.model else "none"
    )
    if health.redis_up:
        facts["Nearline lag"] = duration(health.nearline_lag_seconds or 0)
        facts["Archive lag"] = duration(health.archive_lag_seconds or 0)
        facts["Backlog"] = f"{health.backlog_entries or 0:,} stream entries"
        facts["Dead letters"] = f"{health.dead_letters or 0:,}"
    ages = health.synced_seconds_ago.items()
    if synced := [f"{name}: {'never' if age is None else f'{duration(age)} ago'}" for name, age in ages]:
        facts["Last sync"] = ", ".join(synced)
    return facts | {"Free disk": f"{health.disk_free_bytes / 2**30:,.1f} GiB"}
