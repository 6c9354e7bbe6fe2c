"""`vicino import --list`, `--undo` and `--redo`."""

import sys

import typer

from vicino.terminal import print_json, print_table, printable
from vicino_batch.importing.summary import readings_of
from vicino_core.errors import VicinoError, some_of
from vicino_core.eventlog.log import UNDONE_DAYS, Import, Log
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.settings import Settings


def list_imports(home: Home, as_json: bool) -> None:
    """Print the imports, with the undone ones that can still be put back."""
    log = Log(home)
    undone = {found.id: found for found in log.undone_imports() if log.can_redo(found.id)}
    imports = sorted([*log.imports(), *undone.values()], key=lambda found: found.id)
    if as_json:
        print_json(
            [
                _as_json(found, found.id in undone)
                | {"sources": found.sources, "source": found.source, "events_removed": found.withdrawn}
                for found in imports
            ]
        )
    else:
        print_table(
            ("id", "state", "events", "removed", "items", "sources"),
            [
                (
                    i.id,
                    "undone" * (i.id in undone),
                    i.events,
                    i.withdrawn,
                    i.items,
                    i.source or some_of(i.sources),
                )
                for i in imports
            ],
        )


def undo(home: Home, import_id: str | None, settings: Settings, dry_run: bool, as_json: bool) -> None:
    """Take an import back, by default the newest after asking, and build without it."""
    log = Log(home)
    chosen = _find(log.imports(), import_id, "to take back")
    if import_id is None and not dry_run:
        # The newest import that succeeded may not be the one that the user has in mind.
        if not sys.stdin.isatty():
            raise VicinoError(
                f"The newest is {_described(chosen)}. `vicino import --undo {chosen.id}` takes it back."
            )
        typer.confirm(f"Take back {_described(chosen)}?", abort=True, err=True)
    if not dry_run:
        with home.lock(Lock.IMPORT):
            log.undo_import(_find(log.imports(), chosen.id, "to take back").id)
    if as_json:
        print_json(_as_json(chosen, undone=not dry_run))
    elif dry_run:
        print(f"Would take back {_described(chosen)}.")
    else:
        print(f"Took back {_described(chosen)}.")
        print(f"For {UNDONE_DAYS} days, `vicino import --redo {chosen.id}` puts it back.")
    if not dry_run:
        _rebuild(home, settings)


def redo(home: Home, import_id: str, settings: Settings, dry_run: bool, as_json: bool) -> None:
    """Put an undone import back, and build with it."""
    log = Log(home)
    with home.lock(Lock.IMPORT):
        chosen = _find(log.undone_imports(), import_id, "that is undone")
        log.check_can_redo(chosen.id)
        for other in log.imports():
            # It may have been read with other flags, and then both readings would count.
            if _event_digests(chosen) & _event_digests(other):
                raise VicinoError(
                    f"Its events have been imported again since. First run `vicino import --undo {other.id}`."
                )
        if not dry_run:
            log.redo_import(chosen.id)
    if as_json:
        print_json(_as_json(chosen, undone=dry_run))
    else:
        print(f"{'Would put' if dry_run else 'Put'} back {_described(chosen)}.")
    if not dry_run:
        _rebuild(home, settings)


def _find(imports: list[Import], import_id: str | None, state: str) -> Import:
    """The one with this id, or else the newest."""
    matches = [found for found in imports if import_id in (None, found.id)]
    if not matches:
        named = f"{import_id!r} {state}; `vicino import --list` shows them" if import_id else state
        raise VicinoError(f"There is no import {named}.")
    return matches[-1]


def _event_digests(found: Import) -> set[str]:
    """None for a sync, which holds only what changed."""
    readings = () if found.follows.get("events") else readings_of(found)
    return {digest for reading in readings if reading.kind == "events" for digest in reading.digests}


def _rebuild(home: Home, settings: Settings) -> None:
    # Imported late: an import does not need what building loads.
    from vicino.cli.commands.models import rebuild_with_current_imports

    rebuild_with_current_imports(home, settings)


def _as_json(found: Import, undone: bool) -> dict[str, object]:
    return {"id": found.id, "events": found.events, "items": found.items, "undone": undone}


def _described(found: Import) -> str:
    return printable(
        f"import {found.id}: {found.events:,} events and {found.items:,} items, from {some_of(found.sources)}"
    )
