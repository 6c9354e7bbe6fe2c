"""Options that commands share, and flags made from declarations."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from vicino_core.errors import VicinoError, first_fault
from vicino_core.settings import HOME_VARIABLE, load_settings
from vicino_core.settings.declarations import declared_settings, variable_name
from vicino_core.settings.recipe import is_in_recipe

DEFAULT_HOME = Path("vicino-data")
HomeOption = Annotated[
    Path,
    typer.Option("--home", envvar=HOME_VARIABLE, metavar="DIR", help="The folder that holds everything."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

RATING_SETTINGS = ("scale", "liked", "weights")
MODEL_SETTINGS = ("method", "predictor", "knn", "table_size", "clip", *RATING_SETTINGS)

Command = Callable[..., None]


def flag_name(key: str) -> str:
    return "--" + key.replace(".", "-").replace("_", "-")


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Fill a command's `settings` parameter, with a flag for each named setting or group of settings."""

    def load(flags: Mapping[str, Any], arguments: Mapping[str, Any]) -> BaseModel:
        settings = load_settings(arguments["home_path"], flags)
        # Child processes read their settings for themselves, and must see the same. The recipe reaches them
        # through the home, where it cannot go stale.
        os.environ.update({variable_name(key): str(flags[key]) for key in flags if not is_in_recipe(key)})
        return settings

    chosen = [(key, field) for key, field in declared_settings() if key.split(".")[0] in names]
    return _with_flags("settings", chosen, "Settings", load)


def with_options(parameter: str, model: type[BaseModel], panel: str) -> Callable[[Command], Command]:
    """Fill a command's `parameter` with a `model`, with a flag for each of its fields."""

    def validate(flags: Mapping[str, Any], _: Mapping[str, Any]) -> BaseModel:
        try:
            return model.model_validate(flags)
        except ValidationError as error:
            fault = first_fault(error)
            raise VicinoError(
                f"{flag_name(fault.field)}: {fault.cause}" if fault.field else fault.cause
            ) from None

    return _with_flags(parameter, declared_settings(model), panel, validate)


def _with_flags(
    parameter: str,
    fields: Iterable[tuple[str, FieldInfo]],
    panel: str,
    make: Callable[[Mapping[str, Any], Mapping[str, Any]], BaseModel],
) -> Callable[[Command], Command]:
    added = [
        (key, _flag(f"{parameter}_{name.replace('.', '_')}", name, form, panel))
        for key, field in fields
        for name, form in _forms(key, field)
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {key: value for key, flag in added if (value := arguments.pop(flag.name)) is not None}
            command(**arguments, **{parameter: make(given, arguments)})

        kept = [p for p in inspect.signature(command).parameters.values() if p.name != parameter]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in [*kept, *(flag for _, flag in added)]]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def _forms(key: str, field: FieldInfo) -> list[tuple[str, FieldInfo]]:
    """The flags of one field. A switch that is on, and may also name event types, has a second for those."""
    if field.default is not True or field.annotation is bool:
        return [(key, field)]
    switch = FieldInfo(annotation=bool, default=True, description=field.description)
    return [(key, switch), (f"{key}_types", FieldInfo(annotation=str, description="The types that count."))]


def _flag(name: str, key: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    """The parameter for one declared field.

    Values stay text here: the declaration alone parses and checks them.
    """
    flag, description = flag_name(key), field.description or ""
    kind: Any = str
    if field.annotation is bool:
        # The home keeps the recipe, so its switches need a way back.
        kind, flag = bool, f"{flag}/--no-{flag[2:]}" if field.default or is_in_recipe(key) else flag
    elif get_origin(field.annotation) is list or key == "candidates":
        kind = list[str]
    elif get_origin(field.annotation) is Literal:
        description += f" One of {', '.join(get_args(field.annotation))}."
    plain_default = type(field.default) in (int, float, str)
    option = typer.Option(
        flag,
        help=description,
        metavar=None if kind is bool else "VALUE",
        show_default=str(field.default) if plain_default else False,
        rich_help_panel=panel,
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
