"""A home's recipe, the settings that shape its models: what it is now, and how it changes.

The latest change wins. A flag or a variable *states* a value, and the home keeps it once the command has
stored an import or a model. An edit of vicino.toml counts at once. Nothing here loads Numba.
"""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.atomic import staged
from vicino_core.home.layout import ITEM_KNN_FILE
from vicino_core.home.locks import Lock
from vicino_core.settings.declarations import RECIPE, Origin, Settings, make_settings, recipe_of, split_pairs
from vicino_core.settings.kept import KEPT_FOLDER, NEIGHBORS, KeptSettings, KeptValue
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.toml_and_variables import read_toml, read_variables

DEFAULT = "default"  # as the value of a flag or a variable, it makes the home forget the kept one
EVENT_SETTINGS_SECONDS = 1.0  # how often the API and the Kafka source ask for `event_settings`
_GROUPS = ("knn", "weights")
NEIGHBORS_FILE = Path(KEPT_FOLDER, "neighbors.parquet")

Values = dict[str, Any]  # by dotted key


def is_in_recipe(key: str) -> bool:
    return key.partition(".")[0] in RECIPE


def load_settings(home_path: Path, flags: Mapping[str, Any] = {}) -> Settings:
    """A home's settings: flags (by dotted key), then variables, then the kept ones, then vicino.toml."""
    file, given = read_toml(home_path), {**read_variables(), **flags}
    others = make_settings({key: value for key, value in (file | given).items() if not is_in_recipe(key)})
    in_file = _dotted(file)
    kept = _read_kept(home_path, in_file)
    stated = {key: None if value == DEFAULT else value for key, value in _dotted(given).items()}
    if stated.pop("weights", DEFAULT) is None:
        stated |= dict.fromkeys(key for key in kept.values if key.startswith("weights."))
    return _resolved(home_path, others, stated, kept, in_file)


def current_settings(home: Home, settings: Settings, neighbors: Mapping[str, str | None] = {}) -> Settings:
    """`settings` with the home's recipe as it is now, under what they state and nobody has changed since.

    `neighbors` states a table, as {NEIGHBORS: its file's name}, or with None the lack of one.
    """
    in_file = _dotted(read_toml(home.path))
    kept = _read_kept(home.path, in_file)
    return _resolved(home.path, settings, {**_stated(settings, kept), **neighbors}, kept, in_file)


def event_settings(home: Home, settings: Settings) -> Settings:
    """The settings that say which events are acceptable now. It reads two small files, and never fails."""
    try:
        return current_settings(home, settings)
    except VicinoError, OSError:
        # Someone is editing the file. The live model's recipe is the last that is known to be good.
        with suppress(VicinoError):
            return make_settings(settings.given() | _live_manifest(home.path)[1].get("recipe", {}))
        return settings


def stated_by(settings: Settings) -> Values:
    """The values that settings from `current_settings` state."""
    return settings.origin.stated if settings.origin else {}


def kept_values(home: Home) -> Values:
    """What the home keeps from earlier flags and variables."""
    in_file = _dotted(read_toml(home.path))
    return _read_kept(home.path, in_file).in_force(in_file)


def keep(home: Home, stated: Values, table: Path | None = None, revision: int | None = None) -> None:
    """Make the stated values the home's own, except those that someone has changed since `revision`.

    `table` has the rows of the NEIGHBORS that they name.
    """
    keep_recipe_of_live_model(home)
    with home.lock(Lock.RECIPE):
        in_file = _dotted(read_toml(home.path))
        kept = _read_kept(home.path, in_file)
        stale = set() if revision is None else kept.changed_since(revision)
        if table is not None and NEIGHBORS not in stale:
            _keep_table(home, table)
            kept.update({NEIGHBORS: None}, in_file)  # new rows under the old name are a change too
        kept.update({key: value for key, value in stated.items() if key not in stale}, in_file)
        kept.write(home.path)
        if NEIGHBORS not in kept.in_force(in_file):
            (home.path / NEIGHBORS_FILE).unlink(missing_ok=True)


def keep_recipe_of_live_model(home: Home) -> None:
    """Give a home that has no record of its recipe the one of its live model. Safe to run again."""
    with home.lock(Lock.RECIPE):
        if KeptSettings.read(home.path) is None and (folder := _live_manifest(home.path)[0]):
            kept = _read_kept(home.path, _dotted(read_toml(home.path)))
            if NEIGHBORS in kept.values and (folder / ITEM_KNN_FILE).exists():
                _keep_table(home, folder / ITEM_KNN_FILE)
            kept.write(home.path)


def _keep_table(home: Home, table: Path) -> None:
    with staged(home.path / NEIGHBORS_FILE) as draft:
        shutil.copyfile(table, draft)


def _resolved(
    home_path: Path, others: Settings, stated: Values, kept: KeptSettings, in_file: Values
) -> Settings:
    from_home = {key: value for key, value in kept.in_force(in_file).items() if key not in stated}
    values = in_file | from_home | {key: value for key, value in stated.items() if value is not None}
    # What the home merely keeps does not count as set, so a model that is rolled back to has its own.
    given = {key.partition(".")[0] for key in values.keys() - from_home.keys()} - {NEIGHBORS}
    if neighbors := values.pop(NEIGHBORS, None):
        values.setdefault("method", "item_knn")
    try:
        recipe = make_settings(_nested(values))
    except VicinoError as error:
        if not (blamed := sorted({"scale", "liked"} & from_home.keys())) or "liked: " not in str(error):
            raise
        raise VicinoError(
            f"{error}. The home keeps an earlier --{blamed[0]}, which `--{blamed[0]} default` drops."
        ) from None
    checked = _values_of(recipe) | {NEIGHBORS: neighbors}
    stated = {key: None if value is None else checked[key] for key, value in stated.items()}
    newest = max((path.name for path in home_path.glob("models/[0-9]*")), default="")
    return others.with_recipe(recipe, given, Origin(stated, checked, kept.revision, newest))


def _stated(settings: Settings, kept: KeptSettings) -> Values:
    """What the flags, the variables or the code behind `settings` said, less what has been changed since."""
    values = _values_of(settings)
    if settings.origin is None:
        chosen = _without_defaults(values)
        return {
            key: chosen.get(key) if "." in key else value
            for key, value in values.items()
            if key.partition(".")[0] in settings.model_fields_set
        }
    stale = kept.changed_since(settings.origin.revision)
    changed_in_code = {
        key: value for key, value in values.items() if value != settings.origin.recipe.get(key)
    }
    return {key: value for key, value in settings.origin.stated.items() if key not in stale} | changed_in_code


def _read_kept(home_path: Path, in_file: Values) -> KeptSettings:
    """The kept settings.

    Without a record, what the live model has that neither the defaults nor the file explain.
    """
    if (kept := KeptSettings.read(home_path)) is not None:
        return kept
    manifest = _live_manifest(home_path)[1]
    values = _without_defaults(_dotted(manifest["recipe"])) if manifest else {}
    if table := manifest.get("notes", {}).get("given_table"):
        values = {key: value for key, value in values.items() if (key, value) != ("method", "item_knn")}
        values[NEIGHBORS] = table
    return KeptSettings(
        0, {key: KeptValue(value, None, 0) for key, value in values.items() if key not in in_file}
    )


def _live_manifest(home_path: Path) -> tuple[Path | None, dict[str, Any]]:
    """The live version's folder and manifest, or the newest readable ones.

    Read as plain JSON, whatever the format.
    """
    folders = sorted(home_path.glob("models/[0-9]*"), reverse=True)
    with suppress(OSError, ValueError, KeyError):
        live = json.loads((home_path / "models" / "live.json").read_bytes())["version"]
        folders.insert(0, home_path / "models" / live)
    for folder in folders:
        with suppress(OSError, ValueError, KeyError, TypeError):
            manifest = json.loads((folder / "manifest.json").read_bytes())
            make_settings(manifest["recipe"])
            return folder, manifest
    return None, {}


def _without_defaults(values: Values) -> Values:
    """The values that differ from the defaults, some of which follow the similarity."""
    usual = _values_of(Settings(knn=KnnSettings(similarity=values["knn.similarity"])))
    usual["knn.similarity"] = KnnSettings().similarity
    return {key: value for key, value in values.items() if value != usual.get(key)}


def _values_of(settings: Settings) -> Values:
    return _dotted(recipe_of(settings))


def _dotted(values: Mapping[str, Any]) -> Values:
    """The recipe among `values`, with a key for each `knn` setting and for each weight."""
    dotted: Values = {}
    for key, value in values.items():
        members = split_pairs(value) if key == "weights" and value != DEFAULT else value
        if key in _GROUPS and isinstance(members, Mapping):
            dotted |= {f"{key}.{name.strip().lower()}": member for name, member in members.items()}
        elif is_in_recipe(key):
            dotted[key] = value
    return dotted


def _nested(values: Values) -> dict[str, Any]:
    nested = {key: value for key, value in values.items() if "." not in key}
    for key in [key for key in values if "." in key]:
        group, _, name = key.partition(".")
        if isinstance(members := nested.setdefault(group, {}), dict):
            members[name] = values[key]
    return nested
