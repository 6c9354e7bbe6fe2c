"""What a caller may ask of a list, the same over HTTP, on the command line and in Python."""

from collections.abc import Sequence
from copy import copy
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from vicino_core import limits
from vicino_core.errors import FieldError
from vicino_core.events.validation import HistoryEvent
from vicino_core.inputs import Id, Ids, Input, OneOrMany, Tag
from vicino_core.settings.declarations import Method
from vicino_core.settings.experiment import Name
from vicino_engine.context import RankingContext
from vicino_engine.lists import POPULAR, TRENDING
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


class Visitor(Input):
    """Whose list it is. With both ids, the user's profile has the session's anonymous events too."""

    user_id: Id | None = None
    session_id: Id | None = Field(default=None, description="A guest, where there is no user.")


SeenTypes = Annotated[bool | Types, BeforeValidator(_as_types)]


class ListRequest(Rules, _Page):
    """What every list takes: which page of it, what to do with seen items, and the business rules."""

    has_seeds: ClassVar[bool] = False
    source: ClassVar[str]  # of its entries, where the kind of list decides that

    exclude_seen: SeenTypes = Field(
        default=True,
        description="Leave out the user's own items, of all event types (true) or of those listed.",
    )
    only_seen: SeenTypes = Field(
        default=False,
        description="Buy again: only the user's own items, of all event types (true) or of those listed.",
    )
    placement: Name | None = Field(default=None, description="The name of stored defaults for these fields.")

    @model_validator(mode="after")
    def _check_seen(self) -> Self:
        if self.only_seen and self.exclude_seen is True and "exclude_seen" in self.model_fields_set:
            raise ValueError("only_seen and exclude_seen leave nothing together")
        return self

    @property
    def length(self) -> int:
        """How many places must be ranked to give the page."""
        return self.offset + self.n

    @property
    def leaves_out_seen(self) -> bool:
        """Whether all of the user's own items stay out."""
        return self.exclude_seen is True and not self.only_seen

    @property
    def picked_tags(self) -> list[str]:
        """The tags in the request's history, where it can have one."""
        return []

    def given(self) -> dict[str, Any]:
        """The fields that are set."""
        return {name: self.__dict__[name] for name in sorted(self.__pydantic_fields_set__)}


class TrendingRequest(ListRequest, Visitor):
    """A list of what the most users have liked lately."""

    source: ClassVar[str] = "trending"

    def fallbacks(self, context: RankingContext) -> tuple[int, ...]:
        return (POPULAR,)


class PopularRequest(ListRequest, Visitor):
    """A list of the most liked items."""

    source: ClassVar[str] = "popular"

    diversity: Diversity = 0

    def fallbacks(self, context: RankingContext) -> tuple[int, ...]:
        return ()


class NewItemsRequest(ListRequest, Visitor):
    """A list of the newest items."""

    source: ClassVar[str] = "new"


SimilarBy = Literal["auto", "audience", "content", "basket"]
Seeds = Annotated[
    list[Id], Field(min_length=1, max_length=limits.SIMILAR_TO_ITEMS, fail_fast=True), OneOrMany
]


class SimilarRequest(ListRequest):
    """A list of the items most like some others."""

    has_seeds: ClassVar[bool] = True

    by: SimilarBy = Field(
        default="auto",
        description="The evidence: the same people, like content, the same baskets, or a blend of all three.",
    )


class SimilarToRequest(SimilarRequest, Visitor):
    """The same, with the items."""

    item_id: Seeds = Field(description="One item, or several, such as a basket.")

    def seeds(self, context: RankingContext) -> Sequence[int]:
        return context.item_index.known(tuple(self.item_id))


class RecommendRequest(ListRequest):
    """A list for a profile."""

    method: Method | None = Field(default=None, description="By default, the model's own.")
    diversity: Diversity = 0
    novelty: float = Field(default=0, ge=0, le=1, description="Trades accuracy for less popular items.")
    explain: bool = Field(
        default=False, description="Add `because`: the profile items that contributed most."
    )
    predict: bool = Field(default=False, description="Add each item's predicted `rating`.")

    def fallbacks(self, context: RankingContext) -> tuple[int, ...]:
        return {"popular": (), "trending": (POPULAR,)}.get(self.method or context.method, (TRENDING, POPULAR))


class ListFields(RecommendRequest, SimilarRequest):
    """The fields of all lists together, for what may stand for any of them."""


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


class WithHistory(Visitor):
    """A visitor with events that count for this request only."""

    history: list[HistoryEntry] = Field(
        default_factory=list,
        max_length=limits.IDS_PER_REQUEST,
        fail_fast=True,
        description="Item ids, events and picked tags, oldest first, for this request only.",
    )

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


class PersonalRequest(WithHistory, RecommendRequest):
    """A list for one user or guest, for a history, or for both."""

    candidates: Ids | None = Field(default=None, description="Rank only these items.")


ListName = Literal["recommendations", "similar-items", "trending", "popular", "new-items"]
LISTS: dict[ListName, type[ListRequest]] = {
    "recommendations": PersonalRequest,
    "similar-items": SimilarToRequest,
    "trending": TrendingRequest,
    "popular": PopularRequest,
    "new-items": NewItemsRequest,
}
_BLANKS = {name: kind.model_construct() for name, kind in LISTS.items()}


class AnyList(ListFields):
    """The kind of a list, with its fields."""

    candidates: Ids | None = Field(default=None, description="Rank only these items.")
    list: ListName = "recommendations"

    @staticmethod
    def request_of(name: ListName, given: dict[str, Any]) -> ListRequest:
        """The request for one kind of list, from checked values. Refuses a field that it does not take."""
        for field in given.keys() - LISTS[name].__pydantic_fields__.keys():
            raise FieldError(field, f"the list {name} does not take it")
        if name == "similar-items" and not given.get("item_id"):
            raise FieldError("item_id", "Field required")
        request = copy(_BLANKS[name])
        vars(request).update(given)
        request.__pydantic_fields_set__.update(given)
        return request
