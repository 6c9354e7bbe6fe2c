"""A `[[sources]]` table of vicino.toml."""

from typing import Annotated, Any, Self

import orjson
from pydantic import BeforeValidator, Field, model_validator

from vicino_core.settings.import_options import ImportOptions

SOURCE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


class Source(ImportOptions):
    """Files, URLs or queries that are read again before each scheduled build, and how to read them."""

    name: str = Field(pattern=SOURCE_NAME)
    url: str | None = Field(default=None, repr=False)  # of the database that the queries read
    events: Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = Field(
        default=(), repr=False
    )
    items: str | None = Field(default=None, repr=False)
    replace: bool = True
    allow_shrink: bool = False

    @model_validator(mode="after")
    def _check_has_input(self) -> Self:
        if not (self.url or self.events or self.items):
            raise ValueError("give `events`, `items`, or a database's `url`")
        return self

    def options(self) -> ImportOptions:
        return ImportOptions(**self.model_dump(include=set(ImportOptions.model_fields), exclude_unset=True))


def read_sources(value: Any) -> Any:
    """Read the JSON form, in which a variable gives the tables."""
    return orjson.loads(value) if isinstance(value, str) else value


def with_distinct_names(sources: tuple[Source, ...]) -> tuple[Source, ...]:
    if len({source.name for source in sources}) < len(sources):
        raise ValueError("two have one name")
    return sources
