"""What a caller may ask of a list, the same over HTTP, on the command line and in Python."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from vicino_core import limits
from vicino_core.events.validation import HistoryEvent
from vicino_core.inputs import Id, Ids, Input
from vicino_core.settings.declarations import Method
from vicino_engine.rules.registry import Rules

Length = Annotated[int, Field(ge=1, le=limits.LIST_LENGTH, description="How many to return.")]
Diversity = Annotated[float, Field(ge=0, le=1, description="Trades accuracy for variety inside the list.")]


class _Page(Input):
    n: Length = 10
    offset: int = Field(default=0, ge=0, le=limits.LIST_OFFSET, description="How many to skip first.")


class ListRequest(Rules, _Page):
    """What every list takes: which page of it, and the business rules."""

    @property
    def length(self) -> int:
        """How many places must be ranked to give the page."""
        return self.offset + self.n


class RecommendRequest(ListRequest):
    """A list for a profile."""

    method: Method | None = Field(default=None, description="By default, the model's own.")
    exclude_seen: bool = Field(default=True, description="Leave out the items in the user's profile.")
    diversity: Diversity = 0
    novelty: float = Field(default=0, ge=0, le=1, description="Trades accuracy for less popular items.")
    explain: bool = Field(
        default=False, description="Add `because`: the profile items that contributed most."
    )
    predict: bool = Field(default=False, description="Add each item's predicted `rating`.")


def _as_event(value: Any) -> Any:
    return value if isinstance(value, dict) else {"item_id": value}


class PersonalRequest(RecommendRequest):
    """A list for one user, for a history, or for both."""

    user_id: Id | None = None
    history: list[Annotated[HistoryEvent, BeforeValidator(_as_event, HistoryEvent | Id)]] = Field(
        default_factory=list,
        max_length=limits.IDS_PER_REQUEST,
        fail_fast=True,
        description="Item ids or events, oldest first, added to the profile for this request only.",
    )
    candidates: Ids | None = Field(default=None, description="Rank only these items.")
