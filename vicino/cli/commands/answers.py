"""`vicino recommend` and its like: the API's answers, with or without a running server."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_options, with_settings
from vicino.library.arguments import checked_id
from vicino.library.recommender import open_local
from vicino.terminal import print_json, print_table, printable, progress_bar, say
from vicino_batch.importing import read_columns
from vicino_batch.user_files.writing import write_rows
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.inputs import checked
from vicino_core.settings import Settings
from vicino_engine.audience import AudienceOptions, AudienceRequest
from vicino_engine.in_process import InProcessRecommender
from vicino_engine.page import PageRequest
from vicino_engine.placements import completed
from vicino_engine.requests import (
    AnyList,
    ListFields,
    PersonalRequest,
    RecommendRequest,
    SimilarRequest,
    SimilarToRequest,
    Visitor,
)
from vicino_engine.why import WhyRequest

_PLACES_PER_BATCH = 2**19
_AUDIENCE_SCHEMA = pa.schema({"user_id": pa.string(), "score": pa.float32()})
UserOption = Annotated[str | None, typer.Option("--user-id", help="Whose list it is.", metavar="ID")]
SessionOption = Annotated[
    str | None, typer.Option("--session", "--session-id", help="A guest's session id.", metavar="ID")
]
OutputOption = Annotated[
    str | None, typer.Option(help="A .parquet, .csv or .jsonl file or s3:// URL.", metavar="FILE")
]


@with_options("request", RecommendRequest, "The list")
@with_settings()
def recommend(
    settings: Settings,
    request: RecommendRequest,
    user: Annotated[str | None, typer.Argument(help="A user's id.")] = None,
    session: SessionOption = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every user.")] = False,
    users: Annotated[str | None, typer.Option(help="The users in this file.", metavar="FILE")] = None,
    output: OutputOption = None,
    fields: Annotated[
        str, typer.Option(help="Fields of the items to add to the file, such as price,url.", metavar="NAMES")
    ] = "",
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    is_one = user is not None or session is not None
    if [is_one, everyone, users is not None].count(True) != 1:
        raise VicinoError("Give one of USER, --all and --users FILE, or --session for a guest.")
    if (not is_one or fields) and output is None:
        raise VicinoError("Lists for many users, and --fields, go to a file. Give --output FILE.")
    if session is not None and output is not None:
        raise VicinoError("A file holds users' lists. For a guest's, use --json.")
    user_ids = [] if user is None else [checked_id("USER", user)]
    if users is not None:
        user_ids = read_columns(users, {"user_id": pa.string()})["user_id"].drop_null().unique().to_pylist()
    local = open_local(
        Home.open(home_path), settings, None if everyone else user_ids, [session] if session else []
    )
    if output is None:
        asked = checked(PersonalRequest, request.given() | {"user_id": user, "session_id": session})
        _show("items", local.recommend(asked), local, as_json)
    else:
        user_ids = local.memory.user_ids() if everyone else user_ids
        _write_lists(local, user_ids, request, output, [*filter(None, map(str.strip, fields.split(",")))])
        if as_json:
            print_json({"users": len(user_ids), "path": output, "model": local.scorer.version})
        else:
            say(f"Wrote the lists of {len(user_ids):,} users to {output}.")


def _write_lists(
    local: InProcessRecommender,
    user_ids: list[str],
    request: RecommendRequest,
    output: str,
    fields: list[str],
) -> None:
    step = max(1, _PLACES_PER_BATCH // completed(request, local.scorer).length)
    with progress_bar() as progress:

        def batches() -> Any:
            for first in range(0, len(user_ids), step):
                yield from local.rank_table(user_ids[first : first + step], request, fields).to_batches()
                progress("Ranking", min(first + step, len(user_ids)), len(user_ids))

        write_rows(batches(), local.rank_table([], request, fields).schema, output)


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
    user_id: UserOption = None,
    session: SessionOption = None,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    if user and (request.model_fields_set - {"n"} or len(items) > 1 or user_id or session):
        raise VicinoError("With --user, give one id, and only --n applies.")
    names = [checked_id("ITEM", item) for item in items]
    whose = {"user_id": user_id, "session_id": session}
    name, asked = names[0], checked(SimilarToRequest, request.given() | whose | {"item_id": names})
    local = _open_for(Visitor(user_id=name) if user else asked, home_path, settings)
    if user:
        found = local.scorer.rating_models.similar_users(
            local.memory.profile(name), name, request.n, local.memory.erased, local.memory.links
        )
        _show("users", [asdict(other) for other in found], local, as_json)
    else:
        _show("items", local.recommend(asked), local, as_json)


@with_options("request", ListFields, "Defaults for the rows")
@with_settings()
def page(
    settings: Settings,
    request: ListFields,
    user: Annotated[str | None, typer.Argument(help="A user's id. By default, a newcomer.")] = None,
    session: SessionOption = None,
    row: Annotated[
        list[str] | None,
        typer.Option(help="A row, as JSON. Repeat it. By default, a home page.", metavar="JSON"),
    ] = None,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    asked = checked(
        PageRequest, request.given() | {"user_id": user, "session_id": session, "rows": row or None}
    )
    local = _open_for(asked, home_path, settings)
    rows = local.page(asked)
    if as_json:
        return print_json({"rows": rows, "model": local.scorer.version})
    for one in rows:
        _show("items", one["items"], local, as_json, one["title"])
        print()
    return None


@with_options("request", AnyList, "The list")
@with_settings()
def why(
    settings: Settings,
    request: AnyList,
    item: Annotated[str, typer.Argument(help="An item's id.")],
    user: Annotated[str | None, typer.Argument(help="A user's id.")] = None,
    session: SessionOption = None,
    similar_to: Annotated[
        list[str] | None, typer.Option(help="Ask about the list of the items like this one.", metavar="ITEM")
    ] = None,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    given = {"item_id": item, "user_id": user, "session_id": session, "similar_to": similar_to or None}
    asked = checked(WhyRequest, request.given() | given)
    local = _open_for(asked, home_path, settings)
    found = local.why(asked)
    if as_json:
        print_json({**found, "model": local.scorer.version})
    else:
        print(printable(found["detail"]))


@with_options("request", AudienceOptions, "The list")
@with_settings()
def audience(
    settings: Settings,
    request: AudienceOptions,
    item: Annotated[str, typer.Argument(help="An item's id.")],
    output: OutputOption = None,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    local = open_local(Home.open(home_path), settings, [])
    users = [*map(vars, local.audience(checked(AudienceRequest, vars(request) | {"item_id": item})))]
    if output is None:
        return _show("users", users, local, as_json)
    write_rows(iter(pa.Table.from_pylist(users, _AUDIENCE_SCHEMA).to_batches()), _AUDIENCE_SCHEMA, output)
    if as_json:
        return print_json({"users": len(users), "path": output, "model": local.scorer.version})
    return say(f"Wrote {len(users):,} users to {output}.")


def _open_for(visitor: Visitor, home_path: Path, settings: Settings) -> InProcessRecommender:
    user_ids, session_ids = ([name] if name else [] for name in (visitor.user_id, visitor.session_id))
    return open_local(Home.open(home_path), settings, user_ids, session_ids)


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


def _show(
    name: str, rows: Sequence[Any], local: InProcessRecommender, as_json: bool, title: str | None = None
) -> None:
    if as_json:
        return print_json({name: rows, "model": local.scorer.version})
    columns = list(dict.fromkeys(key for row in rows for key, value in row.items() if value is not None))
    return print_table(columns, ([_cell(key, row.get(key)) for key in columns] for row in rows), title)


def _cell(column: str, value: Any) -> Any:
    if column == "because" and value is not None:
        return ", ".join(
            f"{reason['title'] or reason['item_id']} ({reason['share']:.0%})" for reason in value
        )
    return value
