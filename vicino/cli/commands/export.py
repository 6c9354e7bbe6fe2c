"""`vicino export`."""

from typing import Annotated

import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_settings
from vicino.supervisor.standby import open_complete_home
from vicino.terminal import print_json
from vicino_batch.user_files.exporting import export_events
from vicino_core.settings import Settings


@with_settings()
def export(
    settings: Settings,
    file: Annotated[str, typer.Argument(help="A .parquet, .csv or .jsonl file or s3:// URL.")],
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """One row per user, item, type and session. `vicino import` reads the file back."""
    count = export_events(open_complete_home(home_path, settings), settings, file)
    if as_json:
        print_json({"events": count, "path": file})
    else:
        print(f"Wrote {count:,} events to {file}.")
