"""`vicino recommend`, `similar` and `predict`: the API's answers, with or without a running server."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import pyarrow as pa
import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_options, with_settings
from vicino.library.arguments import checked_id
from vicino.library.recommender import open_local
from vicino.terminal import print_json, print_table, progress_bar, say
from vicino_batch.importing import read_columns
from vicino_batch.user_files.writing import write_rows
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.inputs import checked
from vicino_core.settings import Settings
from vicino_engine.in_process import InProcessRecommender
from vicino_engine.requests import RecommendRequest, SimilarRequest, SimilarToRequest

_PLACES_PER_BATCH = 2**19


@with_options("request", RecommendRequest, "The list")
@with_settings()
def recommend(
    settings: Settings,
    request: RecommendRequest,
    user: Annotated[str | None, typer.Argument(help="A user's id.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every user.")] = False,
    users: Annotated[str | None, typer.Option(help="The users in this file.", metavar="FILE")] = None,
    output: Annotated[
        str | None, typer.Option(help="A .parquet, .csv or .jsonl file or s3:// URL.", metavar="FILE")
    ] = None,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    if [user is not None, everyone, users is not None].count(True) != 1:
        raise VicinoError("Give one of USER, --all and --users FILE.")
    if user is None and output is None:
        raise VicinoError("Lists for many users go to a file. Give --output FILE.")
    user_ids = [] if user is None else [checked_id("USER", user)]
    if users is not None:
        user_ids = read_columns(users, {"user_id": pa.string()})["user_id"].drop_null().unique().to_pylist()
    local = open_local(Home.open(home_path), settings, None if everyone else user_ids)
    if output is None:
        _show(
            "items", local.fresh_scorer().recommend(local.memory.profile(user), request, user), local, as_json
        )
    else:
        user_ids = local.memory.user_ids() if everyone else user_ids
        _write_lists(local, user_ids, request, output)
        if as_json:
            print_json({"users": len(user_ids), "path": output, "model": local.scorer.version})
        else:
            say(f"Wrote the lists of {len(user_ids):,} users to {output}.")


def _write_lists(
    local: InProcessRecommender, user_ids: list[str], request: RecommendRequest, output: str
) -> None:
    step = max(1, _PLACES_PER_BATCH // (request.length))
    with progress_bar() as progress:

        def batches() -> Any:
            for first in range(0, len(user_ids), step):
                yield from local.rank_table(user_ids[first : first + step], request).to_batches()
                progress("Ranking", min(first + step, len(user_ids)), len(user_ids))

        write_rows(batches(), local.rank_table([], request).schema, output)


@with_options("request", SimilarRequest, "The list")
@with_settings()
def similar(
    settings: Settings,
    request: SimilarRequest,
    items: Annotated[
        list[str],
        typer.Argument(help="An item's id, those of a basket, or with --user a user's.", metavar="ITEM..."),
    ],
    user: Annotated[bool, typer.Option("--user", help="List similar users.")] = False,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    if user and (request.model_fields_set - {"n"} or len(items) > 1):
        raise VicinoError("With --user, give one id, and only --n applies.")
    names = [checked_id("ITEM", item) for item in items]
    name, asked = names[0], checked(SimilarToRequest, {**vars(request), "item_id": names})
    local = open_local(Home.open(home_path), settings, [name] if user else [])
    if user:
        found = local.scorer.rating_models.similar_users(
            local.memory.profile(name), name, request.n, local.memory.erased
        )
        _show("users", [asdict(other) for other in found], local, as_json)
    else:
        _show("items", local.fresh_scorer().similar_items(asked), local, as_json)


@with_settings("clip")
def predict(
    settings: Settings,
    user: Annotated[str, typer.Argument(help="A user's id.")],
    items: Annotated[list[str], typer.Argument(help="Item ids.", metavar="ITEM...")],
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    local = open_local(Home.open(home_path), settings, [user])
    predictions = local.scorer.rating_models.predict(local.memory.profile(user), user, items)
    _show("predictions", [asdict(prediction) for prediction in predictions], local, as_json)


def _show(name: str, rows: Sequence[Any], local: InProcessRecommender, as_json: bool) -> None:
    if as_json:
        return print_json({name: rows, "model": local.scorer.version})
    columns = list(dict.fromkeys(key for row in rows for key, value in row.items() if value is not None))
    return print_table(columns, ([_cell(key, row.get(key)) for key in columns] for row in rows))


def _cell(column: str, value: Any) -> Any:
    if column == "because" and value is not None:
        return ", ".join(
            f"{reason['title'] or reason['item_id']} ({reason['share']:.0%})" for reason in value
        )
    return value
