"""The types of the rules' fields. A URL or a flag gives a nested value as JSON text."""

from typing import Annotated, Any, Self

import orjson
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vicino_core import limits
from vicino_core.events.timestamps import CalendarMoment
from vicino_core.inputs import Input, OneOrMany
from vicino_engine.conditions.parsing import parse


def _check_syntax(text: str) -> str:
    parse(text)
    return text


def _from_json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON: {error}") from None


def _as_objects(value: Any) -> Any:
    if not isinstance(value, str | dict | list | tuple):
        return value
    parts = value[: limits.PINS] if isinstance(value, list | tuple) else [value]
    read = (_from_json(part) if isinstance(part, str) else part for part in parts)
    return [one for part in read for one in (part if isinstance(part, list) else [part])]


def _as_mapping(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _from_json(value)
    elif isinstance(value, str):
        value = dict(pair.strip().rpartition("=")[::2] for pair in value.split(","))
    # Pydantic would check every entry before it counts them.
    if isinstance(value, dict) and len(value) > limits.PINS:
        raise ValueError("has too many entries")
    return value


_Text = Annotated[str, Field(max_length=limits.WHERE_LENGTH)]
ConditionText = Annotated[_Text, AfterValidator(_check_syntax)]
# One text or a list of them. A fault names just the field, as most callers send no list.
ConditionTexts = Annotated[
    list[_Text],
    Field(max_length=limits.RULES_OF_A_KIND, fail_fast=True),
    OneOrMany,
    AfterValidator(lambda texts: [*map(_check_syntax, texts)]),
]
# One object or a list of them.
Objects = BeforeValidator(_as_objects)
# An object, which may also be written `a=1,b=2`.
Mapping = BeforeValidator(_as_mapping)


class Timed(Input):
    """A rule that may hold for only some time, as a campaign does."""

    starts: CalendarMoment = Field(default=None, description="Unix time or ISO 8601. By default, always.")
    ends: CalendarMoment = Field(default=None, description="The first moment at which it no longer holds.")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.starts is not None and self.ends is not None and self.ends <= self.starts:
            raise ValueError("ends before it starts")
        return self

    def holds_at(self, now: int) -> bool:
        return (self.starts is None or self.starts <= now) and (self.ends is None or now < self.ends)
