"""From home format 1 to 2."""

from contextlib import suppress

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.atomic import staged, write_flag
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.settings.recipe import keep_recipe_of_live_model


def upgrade(home: Home) -> None:
    _assume_unarchived_writes(home)
    _record_undone_imports(home)
    keep_recipe_of_live_model(home)


def _assume_unarchived_writes(home: Home) -> None:
    """Format 1 did not note a clean stop. A backup has neither of these folders, and is all there is."""
    if (home.path / "partitions.json").exists() and (home.run.exists() or home.redis.exists()):
        write_flag(home.redis / "unarchived")


def _record_undone_imports(home: Home) -> None:
    """Format 1 deleted an undone import. Without a record, a model that has it would show a loss."""
    named: set[str] = set()
    for path in home.models.glob("*/manifest.json"):
        with suppress(VicinoError):
            named.update(read_json(path, 1)["imports"])
    imports, undone = home.log / "imports", home.log / "undone"
    for import_id in named if imports.exists() else ():
        if not (imports / import_id).exists() and not (undone / import_id).exists():
            with staged(undone / import_id) as draft:
                write_json(draft / "import.json", {"id": import_id}, 1)
