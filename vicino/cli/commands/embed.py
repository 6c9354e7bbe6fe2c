"""`vicino embed`."""

from typing import Annotated

import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_settings
from vicino.supervisor.standby import open_complete_home
from vicino.terminal import print_json, progress_bar, say
from vicino_batch.embedding.item_vectors import item_vectors
from vicino_batch.embedding.text_model import DEFAULT_MODEL
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.redis_store.acknowledged import read_catalogue_state
from vicino_core.settings import Settings


@with_settings()
def embed(
    settings: Settings,
    model: Annotated[
        str, typer.Option(help="A model's name on Hugging Face, or its folder.", metavar="NAME")
    ] = DEFAULT_MODEL,
    again: Annotated[
        bool, typer.Option("--all", help="Also replace the vectors that items have, as for another model.")
    ] = False,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Only items without a vector get one. They are stored as an import, which can be undone."""
    home, import_id = open_complete_home(home_path, settings), None
    with progress_bar() as progress:
        vectors = item_vectors(
            read_catalogue_state(home, settings).catalogue, model, again=again, progress=progress
        )
        if len(vectors):
            import_id = import_files(home, [], vectors, ImportOptions(exact_ids=True), settings).import_id
    if as_json:
        print_json({"items": len(vectors), "import_id": import_id})
    elif import_id:
        say(f"Stored the vectors of {len(vectors):,} items as import {import_id}.")
    else:
        say("No item with a title or a description needs a vector.")
