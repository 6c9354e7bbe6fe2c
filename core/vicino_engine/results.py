"""What answers are made of."""

from dataclasses import dataclass
from typing import Any, NotRequired

from typing_extensions import TypedDict


class Reason(TypedDict):
    """An item of the profile, and its share of a score."""

    item_id: str
    share: float
    title: str | None


class Entry(TypedDict):
    """One item of a list."""

    item_id: str
    score: float
    source: str
    title: str | None
    fields: NotRequired[dict[str, Any]]
    rule: NotRequired[str | None]
    rating: NotRequired[float]
    because: NotRequired[list[Reason]]


@dataclass(frozen=True)
class Recommendation:
    """One item of a list. `source` says what produced it, so that a fallback is visible."""

    item_id: str
    score: float
    source: str
    title: str | None = None
    fields: dict[str, Any] | None = None
    rating: float | None = None
    because: list[Reason] | None = None
    rule: str | None = None


@dataclass(frozen=True)
class SimilarUser:
    """A user, and their similarity to the one asked about."""

    user_id: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """A predicted rating. `source` is the predictor, or `baseline` where it had too little to go on."""

    item_id: str
    rating: float
    source: str
