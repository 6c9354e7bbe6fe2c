"""`vicino export`."""

from typing import Annotated

import typer

from vicino.flags import DEFAULT_HOME, HomeOption, JsonOption, with_settings
from vicino.output import print_json
from vicino_batch.exporting import export_events
from vicino_core.home import Home
from vicino_core.settings import Settings


@with_settings()
def export(
    settings: Settings,
    file: Annotated[str, typer.Argument(help="A .parquet, .csv or .jsonl file or s3:// URL.")],
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """One row per user, item and type. `vicino import` reads the file back."""
    count = export_events(Home.open(home_path), settings, file)
    if as_json:
        print_json({"events": count, "path": file})
    else:
        print(f"Wrote {count:,} events to {file}.")
