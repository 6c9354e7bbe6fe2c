"""`vicino build`, `models` and `rollback`."""

import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vicino.cli.commands.describe_ranker import print_learned
from vicino.cli.commands.describe_settings import describe_changes, kept_flags
from vicino.cli.flags import DEFAULT_HOME, MODEL_SETTINGS, HomeOption, JsonOption, with_settings
from vicino.terminal import print_json, print_table, printable, progress_bar, say
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.models.loading import read_manifest, read_model
from vicino_core.models.model import Manifest
from vicino_core.models.versions import Versions, live_manifest, newest_manifest
from vicino_core.settings import Settings
from vicino_core.settings.declarations import recipe_of
from vicino_core.settings.recipe import current_settings, keep, stated_by

if TYPE_CHECKING:
    from vicino_batch.build.publishing import BuildOutcome

_FORCE = "`vicino build --force` publishes a build without the gate."


@with_settings(*MODEL_SETTINGS, "shards", "gate_tolerance", "engine", "master", "memory_gb")
def build(
    settings: Settings,
    neighbors: Annotated[
        Path | None,
        typer.Option(
            help="Serve this table of item_id, neighbor_id, weight, in later builds too.", metavar="FILE"
        ),
    ] = None,
    no_neighbors: Annotated[
        bool, typer.Option("--no-neighbors", help="Drop the table that --neighbors gave.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Publish without the quality gate.")] = False,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    home = Home.open(home_path)
    if not Log(home).files("events") and Versions(home).pointer() is None:
        raise VicinoError("There are no events to build from. Run `vicino import FILE`.")
    if {"master", "engine"} & settings.model_fields_set == {"master"}:
        raise VicinoError("A master is for Spark. Add `--engine spark`.")
    if neighbors and no_neighbors:
        raise VicinoError("Give --neighbors or --no-neighbors, not both.")
    before = live_manifest(Versions(home))
    outcome = _build(home, settings, given_table=neighbors, drop_table=no_neighbors, gate=not force)
    if as_json:
        print_json(asdict(outcome))
    if not outcome.verdict.passed:
        raise VicinoError(_describe(home, outcome, before))
    (say if as_json else print)(_describe(home, outcome, before))


def build_if_needed(home: Home, settings: Settings) -> None:
    """Build unless the live version is whole, and the newest has every import and the current recipe."""
    versions, settings = Versions(home), current_settings(home, settings)
    try:
        read_model(versions.folder(versions.live().version))
        newest = newest_manifest(versions)
    except ValueError, OSError:
        outcome = _build(home, settings)
        if not outcome.verdict.passed:
            raise VicinoError(
                f"There is no whole model, and a new one was rejected. {outcome.verdict.reason} {_FORCE}"
            ) from None
        say(_describe(home, outcome, None))
        return
    if newest.imports == Log(home).import_ids() and newest.recipe == recipe_of(settings):
        keep(home, stated_by(settings))
    else:
        # Whoever starts Vicino with other settings wants to see them, better or not.
        before = live_manifest(versions)
        say(_describe(home, _build(home, settings, compare_settings=False), before))


def rebuild_with_current_imports(home: Home, settings: Settings) -> None:
    """Build again after an undo or a redo. Exits non-zero if the live model has to stay as it is."""
    versions = Versions(home)
    if versions.pointer() is None:
        return
    # During a rollback, the newest is the one that goes live at its end.
    before = live_manifest(versions)
    with suppress(ValueError, OSError, IndexError):
        newest = newest_manifest(versions)
        if before and before.imports == newest.imports == Log(home).import_ids():
            return
    outcome = _build(home, settings)
    if not outcome.verdict.passed:
        raise VicinoError(_describe(home, outcome, before))
    say(_describe(home, outcome, before))


def _build(home: Home, settings: Settings, **options: Any) -> BuildOutcome:
    from vicino.supervisor.standby import complete_log
    from vicino_batch import steps
    from vicino_core.numeric.compile_message import announce_compilation

    complete_log(home, settings)
    with progress_bar() as progress, announce_compilation(say):
        return steps.build(home, settings, progress=progress, **options)


def _describe(home: Home, outcome: BuildOutcome, before: Manifest | None) -> str:
    """A build's outcome in words. `before` was live when it began."""
    if not outcome.verdict.passed:
        return f"The build was rejected, and the live model stays. {outcome.verdict.reason} {_FORCE}"
    versions = Versions(home)
    if outcome.version not in versions.all():
        return f"Model {outcome.version} was dropped. {outcome.verdict.reason}"
    if not outcome.live:
        held = "a rollback holds; `vicino rollback --release` ends it"
        cause = held if versions.live().held else "a newer one is"
        return f"Model {outcome.version} is stored, but not live: {cause}."
    made = read_manifest(versions.folder(outcome.version))
    counts = f"{made.events:,} events, {made.users:,} users, {made.items:,} items"
    if step := made.notes.get("sampled_one_user_in"):
        counts += f". To fit in memory, most of it was learned from one user in {step}"
    lines = [f"Model {outcome.version} is live: {counts}. {outcome.verdict.reason}"]
    lines += _remarks_on_events(home, made)
    return "\n".join(map(printable, [*lines, *describe_changes(home, before, made)]))


def _remarks_on_events(home: Home, made: Manifest) -> list[str]:
    """Names the ratings and the owners that the build did not take at face value."""
    if made.notes.keys().isdisjoint({"strays", "heavy_owners"}):
        return []
    # Imported late, since this loads Numba.
    from vicino_batch.training.heavy_owners import describe_heavy_owners
    from vicino_ops.strays import describe_strays

    return [*filter(None, [describe_strays(made, Log(home)), describe_heavy_owners(made)])]


def models(home_path: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    versions = Versions(Home.open(home_path))
    pointer = versions.pointer()
    rows: list[dict[str, Any]] = []
    for version in reversed(versions.all()):
        live = pointer is not None and pointer.version == version
        try:
            manifest = read_manifest(versions.folder(version)).model_dump(
                mode="json", exclude={"checksums", "features"}
            )
        except FileNotFoundError:
            continue  # a build has just pruned it
        except ValueError:
            say(f"Model {version} is damaged.")
            continue
        held = live and pointer is not None and pointer.held
        rows.append({**manifest, "live": live, "held": held, "path": str(versions.folder(version))})
    if as_json:
        return print_json({"models": rows, "rejected": versions.last_rejected()})
    if not rows:
        sys.exit("There is no model yet. Run `vicino build`.")
    print_table(
        ["version", "state", "method", "predictor", "events", "users", "items"],
        (
            [
                row["version"],
                "live, held" if row["held"] else "live" if row["live"] else "",
                row["recipe"]["method"],
                row["notes"].get("predictor", {}).get("name"),
                *(f"{row[count]:,}" for count in ("events", "users", "items")),
            ]
            for row in rows
        ),
    )
    for row in rows:
        if row["live"] and "auto" in row["notes"]:
            print_learned(row["version"], row["notes"]["auto"])
    if made := live_manifest(versions):
        for remark in _remarks_on_events(versions.home, made):
            print(printable(remark))
    if flags := kept_flags(versions.home):
        print(printable(f"New builds keep {flags}."))
    if rejected := versions.last_rejected():
        print(f"\nThe newest build, {rejected['version']}, was rejected. {rejected['reason']}")
    return None


def rollback(
    version: Annotated[str | None, typer.Argument(help="By default, the one before the live one.")] = None,
    release: Annotated[bool, typer.Option("--release", help="End the hold, so new builds go live.")] = False,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    if release and version:
        raise VicinoError("Give a version or --release, not both.")
    versions = Versions(Home.open(home_path))
    live = versions.release() if release else versions.roll_back(version)
    if as_json:
        print_json({"version": live, "held": not release})
    else:
        print(f"Model {live} is live" + ("." if release else ", and held until `vicino rollback --release`."))
        if flags := kept_flags(versions.home):
            print(printable(f"New builds still keep {flags}."))
