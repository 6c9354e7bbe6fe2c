"""What a caller may ask of a list, the same over HTTP, on the command line and in Python."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from vicino_core import limits
from vicino_core.events.validation import HistoryEvent
from vicino_core.inputs import Id, Ids, Input, OneOrMany, Tag
from vicino_core.settings.declarations import Method
from vicino_engine.rules.registry import Rules

Length = Annotated[int, Field(ge=1, le=limits.LIST_LENGTH, description="How many to return.")]
Diversity = Annotated[float, Field(ge=0, le=1, description="Trades accuracy for variety inside the list.")]

Types = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=64)]], Field(min_length=1, max_length=64)
]
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def _as_types(value: Any) -> Any:
    """A truth value, or event types: in a list, or in text with commas between them."""
    if isinstance(value, str | list | tuple) and all(isinstance(part, str) for part in value):
        words = (value if isinstance(value, str) else ",".join(value)).lower().replace(" ", "").split(",")
        return _TRUTHS[words[0]] if len(words) == 1 and words[0] in _TRUTHS else words
    return value


class _Page(Input):
    n: Length = 10
    offset: int = Field(default=0, ge=0, le=limits.LIST_OFFSET, description="How many to skip first.")


class ListRequest(Rules, _Page):
    """What every list takes: which page of it, and the business rules."""

    @property
    def length(self) -> int:
        """How many places must be ranked to give the page."""
        return self.offset + self.n


SimilarBy = Literal["auto", "audience", "content", "basket"]


class SimilarRequest(ListRequest):
    """A list of the items most like some others."""

    by: SimilarBy = Field(
        default="auto",
        description="The evidence: the same people, like content, the same baskets, or a blend of all three.",
    )


class SimilarToRequest(SimilarRequest):
    """The same, with the items."""

    item_id: Annotated[
        list[Id],
        Field(
            min_length=1,
            max_length=limits.SIMILAR_TO_ITEMS,
            fail_fast=True,
            description="One item, or several, such as a basket.",
        ),
        OneOrMany,
    ]


class RecommendRequest(ListRequest):
    """A list for a profile."""

    method: Method | None = Field(default=None, description="By default, the model's own.")
    exclude_seen: bool = Field(default=True, description="Leave out the items in the user's profile.")
    only_seen: Annotated[bool | Types, BeforeValidator(_as_types)] = Field(
        default=False,
        description="Buy again: only the user's own items, of all event types (true) or of those listed.",
    )
    diversity: Diversity = 0
    novelty: float = Field(default=0, ge=0, le=1, description="Trades accuracy for less popular items.")
    explain: bool = Field(
        default=False, description="Add `because`: the profile items that contributed most."
    )
    predict: bool = Field(default=False, description="Add each item's predicted `rating`.")

    @model_validator(mode="after")
    def _check_seen(self) -> Self:
        if self.only_seen and self.exclude_seen and "exclude_seen" in self.model_fields_set:
            raise ValueError("only_seen and exclude_seen leave nothing together")
        return self

    @property
    def leaves_out_seen(self) -> bool:
        return self.exclude_seen and not self.only_seen

    @property
    def picked_tags(self) -> list[str]:
        """The tags in the request's history, where it can have one."""
        return []


class PickedTag(Input):
    """A taste that the user picked, as at sign-up."""

    tag: Tag


def _checked_entry(value: Any) -> HistoryEvent | PickedTag:
    """Not a plain union, whose errors would speak of every form."""
    if not isinstance(value, dict):
        return HistoryEvent(item_id=value)
    return PickedTag.model_validate(value) if "tag" in value else HistoryEvent.model_validate(value)


HistoryEntry = Annotated[
    HistoryEvent | PickedTag, PlainValidator(_checked_entry, HistoryEvent | PickedTag | Id)
]


class PersonalRequest(RecommendRequest):
    """A list for one user, for a history, or for both."""

    user_id: Id | None = None
    history: list[HistoryEntry] = Field(
        default_factory=list,
        max_length=limits.IDS_PER_REQUEST,
        fail_fast=True,
        description="Item ids, events and picked tags, oldest first, for this request only.",
    )
    candidates: Ids | None = Field(default=None, description="Rank only these items.")

    @property
    def picked_tags(self) -> list[str]:
        return list(dict.fromkeys(entry.tag for entry in self.history if isinstance(entry, PickedTag)))

    @property
    def history_events(self) -> list[HistoryEvent]:
        return [entry for entry in self.history if not isinstance(entry, PickedTag)]

    @field_validator("history")
    @classmethod
    def _check_tags(cls, history: list[Any]) -> list[Any]:
        if sum(isinstance(entry, PickedTag) for entry in history) > limits.PICKED_TAGS:
            raise ValueError(f"may hold at most {limits.PICKED_TAGS} tags")
        return history
