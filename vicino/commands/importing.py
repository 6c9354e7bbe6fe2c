"""`vicino import`."""

from pathlib import Path
from typing import Annotated

import typer

from vicino.flags import DEFAULT_HOME, HomeOption, JsonOption, with_options, with_settings
from vicino.output import print_json, print_table, printable, progress_bar
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.log import Log
from vicino_core.settings import Settings


@with_settings("scale", "weights")
@with_options("options", ImportOptions, "Reading files")
def import_command(
    options: ImportOptions,
    settings: Settings,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...", help="Files, folders, globs or s3:// URLs of events; `-` is standard input."
        ),
    ] = None,
    items: Annotated[
        str | None, typer.Option("--items", metavar="FILE", help="A catalogue: ids, titles, tags and more.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the summary, and store nothing.")] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take back the newest import, or the one whose id follows.")
    ] = False,
    list_imports: Annotated[bool, typer.Option("--list", help="List the imports and their ids.")] = False,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Reads CSV, TSV, JSON, JSON Lines, Parquet and xlsx, also in gzip or zip."""
    if (undo or list_imports) and (items or len(files or []) > undo or undo == list_imports):
        raise VicinoError("--undo takes at most one import id, and --list takes nothing.")
    if list_imports:
        _list(Home.open(home_path), as_json)
    elif undo:
        _undo(Home.open(home_path), files[0] if files else None, settings, dry_run, as_json)
    elif files or items:
        home = _home_if_any(home_path) if dry_run else Home.create(home_path)
        with progress_bar() as progress:
            summary = import_files(
                home, files or [], items, options, settings, dry_run=dry_run, progress=progress
            )
        if as_json:
            print_json(summary.as_json())
        else:
            print("\n".join(map(printable, summary.lines())))
    else:
        raise VicinoError("Give a file of events, or a catalogue with --items.")


def _home_if_any(path: Path) -> Home | None:
    return Home.open(path) if (path / "log").is_dir() else None


def _list(home: Home, as_json: bool) -> None:
    columns = ("id", "events", "items", "sources")
    imports = Log(home).imports()
    if as_json:
        print_json([{name: getattr(found, name) for name in columns} for found in imports])
    else:
        print_table(columns, [(i.id, i.events, i.items, ", ".join(i.sources[:3])) for i in imports])


def _undo(home: Home, import_id: str | None, settings: Settings, dry_run: bool, as_json: bool) -> None:
    log = Log(home)
    with home.lock("import"):
        matches = [found for found in log.imports() if import_id in (None, found.id)]
        if not matches:
            named = f"{import_id!r}; `vicino import --list` shows them" if import_id else "to take back"
            raise VicinoError(f"There is no import {named}.")
        chosen = matches[-1]
        if not dry_run:
            log.undo_import(chosen.id)
    if as_json:
        print_json({"id": chosen.id, "events": chosen.events, "items": chosen.items, "undone": not dry_run})
    else:
        verb = "Would take" if dry_run else "Took"
        print(f"{verb} back import {chosen.id}: {chosen.events:,} events and {chosen.items:,} items.")
    if not dry_run:
        # Imported late: building loads the compiled kernels, which an import does not need.
        from vicino.commands.models import rebuild_after_undo

        rebuild_after_undo(home, settings)
