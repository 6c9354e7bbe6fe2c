"""Turns what a `Recommender` holds into a home."""

import os
from dataclasses import replace

import pyarrow.compute as pc
import tomli_w

from vicino_batch.build.census import LogContents, store_census
from vicino_batch.build.model_files import write_model
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA
from vicino_core.catalogue.placements import PLACEMENT_SCHEMA
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import write_file
from vicino_core.eventlog.schemas import join_tables
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import Event
from vicino_core.home import Home
from vicino_core.home.atomic import staged, staging_folder
from vicino_core.home.layout import SETTINGS_FILE
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings
from vicino_core.settings.declarations import recipe_of
from vicino_core.settings.recipe import keep_recipe_of_live_model
from vicino_engine.in_process import InProcessRecommender


def save_home(path: str | os.PathLike[str], local: InProcessRecommender, observed: list[Event]) -> None:
    """Write a recommender's events as one import, and its model as the live version, into a new home."""
    home, scorer, snapshot = Home.create(path), local.scorer, local.memory.snapshot
    log, versions = Log(home), Versions(home)
    if log.files("events") or log.files("items") or versions.all() or (home.path / SETTINGS_FILE).exists():
        raise VicinoError(f"{home.path} is a home with data or settings of its own. Save to a new folder.")

    events = join_tables(
        [snapshot.to_table(), snapshot.tombstones, table_of(observed, EVENT_SCHEMA)], "events"
    )
    changes = scorer.item_index.catalogue.changes()
    items = table_of(changes, ITEM_SCHEMA)
    with staging_folder(home.builds) as scratch:
        with log.new_import() as (saved, folder):
            # First, since training what is still missing is the step that may fail.
            manifest = scorer.model.manifest.model_copy(update={"imports": [saved.id]})
            write_model(replace(scorer.model, manifest=manifest), scratch / "model")
            write_file(folder / "events.parquet", events, "events")
            write_file(folder / "items.parquet", items, "items")
            saved.sources, saved.events, saved.items = ["Recommender.save"], len(events), len(items)
            saved.first_arrival = pc.min(events["arrival"]).as_py() or 0
            saved.last_arrival = pc.max(events["arrival"]).as_py() or 0
        if placements := [*scorer.item_index.catalogue.placements.latest.values()]:
            log.append("placements", table_of(placements, PLACEMENT_SCHEMA))
        versions.publish(scorer.version, scratch / "model")
    with log.reading():
        store_census(home, LogContents(log, snapshot, changes).census(scorer.version))

    defaults = recipe_of(Settings())
    chosen = {key: value for key, value in recipe_of(scorer.settings).items() if value != defaults[key]}
    with staged(home.path / SETTINGS_FILE) as draft:
        draft.write_text(tomli_w.dumps(chosen), "utf-8")
    keep_recipe_of_live_model(home)
