"""`vicino sync`."""

from typing import Annotated

import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_settings
from vicino.terminal import print_json, printable
from vicino_batch.sync import sync_sources
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.layout import SETTINGS_FILE
from vicino_core.settings import Settings

AllowShrinkOption = Annotated[
    bool, typer.Option("--allow-shrink", help="Accept a source that has lost over a third of its rows.")
]


@with_settings()
def sync(
    settings: Settings,
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.", metavar="[NAME]...")] = None,
    allow_shrink: AllowShrinkOption = False,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """`vicino up` and the DAG do that before each build. It exits with 1 if a source was refused."""
    unknown = set(names or ()) - {source.name for source in settings.sources}
    if unknown or not settings.sources:
        named = f" with the name {min(unknown)}" if unknown else ""
        raise VicinoError(f"{home_path / SETTINGS_FILE} has no [[sources]]{named}.")
    chosen = [
        source.model_copy(update={"allow_shrink": allow_shrink or source.allow_shrink})
        for source in settings.sources
        if not names or source.name in names
    ]
    outcomes = list(sync_sources(Home.create(home_path), settings, chosen))
    if as_json:
        print_json([vars(one) | {"summary": one.summary and one.summary.as_json()} for one in outcomes])
    else:
        print("\n".join(printable(line) for one in outcomes for line in one.sentence().splitlines()))
    if any(one.error for one in outcomes):
        raise typer.Exit(1)
