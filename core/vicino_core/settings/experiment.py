"""An experiment as vicino.toml declares it, and who gets which variant."""

from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator
from xxhash import xxh3_64_intdigest

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,63}$")]


class Variant(BaseModel):
    """One arm of an experiment. Its other keys are fields of a request, such as `method` or `diversity`."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    name: Name
    weight: float = Field(default=1, gt=0, le=1e9, description="Its share of the users, against the others'.")
    model: Name | None = Field(default=None, description="A stored version. By default, the live one.")


class Experiment(BaseModel):
    """An A/B test: its variants, and what counts as a conversion."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: Name
    variants: tuple[Variant, ...] = Field(max_length=20, description="The first is the control.")
    goal: tuple[Annotated[str, StringConstraints(to_lower=True)], ...] = Field(
        default=(), description="The event types that convert. By default, all that show a liking."
    )
    credit: Literal["listed", "any"] = Field(
        default="listed", description="Whether the event's item must have been in the list."
    )
    window_hours: float = Field(
        default=24, gt=0, le=24 * 366, description="How long after a list an event is credited to it."
    )
    smallest_lift: float = Field(
        default=0.1, ge=0.001, description="The relative change worth finding, which sets the users needed."
    )

    @model_validator(mode="before")
    @classmethod
    def _read_json(cls, value: Any) -> Any:
        """Read the JSON form, in which a variable gives the table."""
        return orjson.loads(value) if isinstance(value, str) else value

    @field_validator("goal", mode="before")
    @classmethod
    def _one_or_many(cls, goal: Any) -> Any:
        return [goal] if isinstance(goal, str) else goal

    @field_validator("variants")
    @classmethod
    def _check_names(cls, variants: tuple[Variant, ...]) -> tuple[Variant, ...]:
        if len(variants) < 2:
            raise ValueError("give a control and at least one other variant")
        name, count = Counter(variant.name for variant in variants).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two are called {name}")
        return variants

    @property
    def shares(self) -> list[float]:
        total = sum(variant.weight for variant in self.variants)
        return [variant.weight / total for variant in self.variants]

    @property
    def versions(self) -> set[str]:
        return {variant.model for variant in self.variants if variant.model}


class Assignment:
    """Gives each user a variant by a hash.

    The experiment's name seeds it, so each experiment splits users anew.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._seed = xxh3_64_intdigest(experiment.name.encode())
        self._bounds = [int(share * 2**64) for share in accumulate(experiment.shares[:-1])]

    def variant_index(self, user_id: str) -> int:
        return bisect_right(self._bounds, xxh3_64_intdigest(user_id.encode(), self._seed))
