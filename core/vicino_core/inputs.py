"""What all of a caller's input shares: ids, tags, and checking against a declaration."""

from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral
from typing import Annotated, Any
from uuid import UUID

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
)

from vicino_core import limits
from vicino_core.errors import FieldError, first_fault


def id_text(value: Any) -> Any:
    """An id as text: a whole number's digits, or a UUID's. Anything else is left for the string check."""
    if type(value) is str or isinstance(value, bool):
        return value
    if isinstance(value, Integral) or (
        isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    ):
        return str(int(value))
    if isinstance(value, Decimal) and value.is_finite() and value.adjusted() < limits.ID_LENGTH:
        return str(int(value)) if value == int(value) else str(value).rstrip("0")
    return str(value) if isinstance(value, UUID) else value


Id = Annotated[
    str,
    Field(min_length=1, max_length=limits.ID_LENGTH),
    BeforeValidator(id_text),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1, "maxLength": limits.ID_LENGTH}),
]
Tag = Annotated[str, Field(min_length=1, max_length=limits.ID_LENGTH)]


class Input(BaseModel):
    """The base of what callers send. It refuses unknown names, NaN and infinity."""

    # An unknown name is most often a typing mistake, which would otherwise lose data in silence.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


OneOrMany = BeforeValidator(lambda value: [value] if isinstance(id_text(value), str | int) else value)
Ids = Annotated[list[Id], Field(max_length=limits.IDS_PER_REQUEST, fail_fast=True), OneOrMany]
Tags = Annotated[list[Tag], Field(max_length=limits.TAGS_PER_ITEM, fail_fast=True), OneOrMany]


def checked_list[Checked: BaseModel](model: type[Checked], rows: Iterable[Any]) -> list[Checked]:
    """Each row as a `model`. A fault names its row."""
    accepted = []
    for position, row in enumerate(rows):
        try:
            accepted.append(checked(model, row))
        except FieldError as error:
            raise FieldError(f"[{position}].{error.field}".rstrip("."), error.cause) from None
    return accepted


def checked[Checked: BaseModel](model: type[Checked], values: Any) -> Checked:
    """The values as a `model`. The first fault is raised as a FieldError."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise first_fault(error) from None
