"""`vicino import`."""

from pathlib import Path
from typing import Annotated

import typer

from vicino.cli.commands import undoing
from vicino.cli.commands.sync import AllowShrinkOption
from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_options, with_settings
from vicino.terminal import print_json, printable, progress_bar
from vicino_batch.importing import Feed, ImportOptions, import_files
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import UNDONE_DAYS
from vicino_core.home import Home
from vicino_core.settings import Settings


@with_settings("scale", "weights")
@with_options("options", ImportOptions, "Reading files")
def import_command(
    options: ImportOptions,
    settings: Settings,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="Files, folders, globs, URLs or a database with events; `-` is standard input.",
        ),
    ] = None,
    items: Annotated[
        str | None, typer.Option("--items", metavar="FILE", help="A catalogue: ids, titles, tags and more.")
    ] = None,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="This is all that the source has: what it had before, and now lacks, goes."
        ),
    ] = False,
    source: Annotated[
        str | None, typer.Option("--source", metavar="NAME", help="Names the source, to tell it from others.")
    ] = None,
    allow_shrink: AllowShrinkOption = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the summary, and store nothing.")] = False,
    undo: Annotated[
        bool,
        typer.Option(
            "--undo", help="Take back the import whose id follows. Without one, ask about the newest."
        ),
    ] = False,
    redo: Annotated[
        str | None,
        typer.Option(
            "--redo", metavar="ID", help=f"Put back an import within {UNDONE_DAYS} days of its undo."
        ),
    ] = None,
    list_imports: Annotated[
        bool, typer.Option("--list", help="List the imports, also the undone ones.")
    ] = False,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Reads CSV, TSV, JSON, JSON Lines, XML, Parquet and xlsx, also in gzip or zip, and databases."""
    actions = undo + list_imports + (redo is not None)
    if actions and (items or len(files or []) > undo or actions > 1):
        raise VicinoError("--undo takes at most one import id, --redo takes one, and --list takes nothing.")
    if list_imports:
        undoing.list_imports(Home.open(home_path), as_json)
    elif undo:
        undoing.undo(Home.open(home_path), files[0] if files else None, settings, dry_run, as_json)
    elif redo is not None:
        undoing.redo(Home.open(home_path), redo, settings, dry_run, as_json)
    elif files or items:
        home = _home_if_any(home_path) if dry_run else Home.create(home_path)
        feed = Feed(source, replace, allow_shrink) if replace or source is not None else None
        with progress_bar() as progress:
            summary = import_files(
                home, files or [], items, options, settings, feed=feed, dry_run=dry_run, progress=progress
            )
        if as_json:
            print_json(summary.as_json())
        else:
            print("\n".join(map(printable, summary.lines())))
    else:
        raise VicinoError("Give a file of events, or a catalogue with --items.")


def _home_if_any(path: Path) -> Home | None:
    return Home.open(path) if (path / "log").is_dir() else None
