"""The `vicino` command."""

import gc
import io
import signal
import sys
from collections.abc import Collection
from importlib import import_module

import typer

from vicino_core.errors import VicinoError
from vicino_core.garbage_collection import collect_seldom

# Each command's function under vicino.cli.commands, and its line in the help.
COMMANDS = {
    "up": ("up:up", "Import, build if needed, and run Redis, the worker and the API until Ctrl-C."),
    "demo": ("up:demo", "Run `up` on MovieLens."),
    "import": ("importing:import_command", "Add files of events or items to the log."),
    "sync": ("sync:sync", "Read the sources of vicino.toml again, and store what changed."),
    "embed": ("embed:embed", "Compute items' vectors from their text, with a pretrained model."),
    "build": ("models:build", "Build a model from the log and publish it."),
    "recommend": ("answers:recommend", "Recommend items to one user, or to many in bulk."),
    "similar": ("answers:similar", "List the items, or users, most like a given one."),
    "page": ("answers:page", "Compose a page of several lists for a user or a guest."),
    "why": ("answers:why", "Say why an item has its place in a list, or why it is absent."),
    "audience": ("answers:audience", "List the users most likely to want an item."),
    "predict": ("answers:predict", "Predict a user's ratings."),
    "evaluate": ("evaluate:evaluate", "Compare methods on your data."),
    "experiments": ("experiments:experiments", "Show the results of experiments on live traffic."),
    "export": ("export:export", "Write the current events to a file."),
    "serve": ("tiers:serve", "Run the API alone."),
    "worker": ("tiers:worker", "Run the worker and the archiver alone."),
    "airflow": ("tiers:airflow", "Run the home's Airflow alone, with the DAGs switched on."),
    "status": ("status:status", "Show health and lag."),
    "models": ("models:models", "List the model versions."),
    "rollback": ("models:rollback", "Go back one model version, and hold it until released."),
    "restore": ("upkeep:restore", "Rebuild Redis from the log."),
    "tidy": ("upkeep:tidy", "Compact the log, and remove deleted rows and old versions."),
    "dags": ("upkeep:dags", "Print the path of the Airflow DAG folder."),
}


def make_app(wanted: Collection[str] = COMMANDS) -> typer.Typer:
    """The program. Only the `wanted` commands are imported; the others are just listed in the help."""
    app = typer.Typer(
        help="A self-hosted recommender.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name, (target, summary) in COMMANDS.items():
        if name in wanted:
            module, function = target.split(":")
            command = getattr(import_module(f"vicino.cli.commands.{module}"), function)
            app.command(name, help=f"{summary}\n\n{command.__doc__ or ''}", short_help=summary)(command)
        else:
            app.command(name, help=summary)(lambda: None)
    return app


class _WithoutPandas:
    """Arrow loads pandas wherever it is installed, which would take a quarter of a small import's time."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> None:
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A title must not end a command where the locale has no character for it.
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:2] in (["import"], ["sync"], ["evaluate"]):
        # These unpack files, and must clear them away when they are told to stop.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if sys.argv[1:2] in (["import"], ["sync"]):
        sys.meta_path.insert(0, _WithoutPandas())
    try:
        make_app(sys.argv[1:2])(prog_name="vicino")
    except (VicinoError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        # Python would walk every object several times on its way out.
        gc.freeze()
