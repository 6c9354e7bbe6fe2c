"""The rules that decide places: `pin`, `promote`, `max_per` and `fill`."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, PlainValidator, field_validator

from vicino_core import limits
from vicino_core.inputs import Id, Tag
from vicino_engine.context import RankingContext
from vicino_engine.lists import POPULAR, TRENDING, Filters, Ranking
from vicino_engine.rules.arranging import Arrangement, Cap, Share
from vicino_engine.rules.base import Rule
from vicino_engine.rules.fields import ConditionText, Mapping, Objects, Timed

Place = Annotated[int, Field(ge=1, le=limits.LIST_OFFSET + limits.LIST_LENGTH)]


class Pin(Timed):
    """An item's place, counted from 1."""

    place: Place


def _checked_pin(value: Any) -> Pin:
    return Pin.model_validate(value if isinstance(value, dict | Pin) else {"place": value})


class Promotion(Timed):
    """Gives a share of the places to the matching items."""

    where: ConditionText
    share: float = Field(gt=0, le=1)


class Places(Rule):
    """Fills a list place by place. Caps always hold; then come pins, promotions and the ranking."""

    pin: Annotated[dict[Id, Annotated[Pin, PlainValidator(_checked_pin, Place | Pin)]], Mapping] = Field(
        default_factory=dict, description='Items and their places, such as `{"SKU1": 1}`.'
    )
    promote: Annotated[list[Promotion], Field(max_length=limits.RULES_OF_A_KIND), Objects] = Field(
        default_factory=list, description='Such as `[{"where": "age_days < 7", "share": 0.2}]`.'
    )
    max_per: Annotated[
        dict[Tag, Annotated[int, Field(ge=1)]], Field(max_length=limits.RULES_OF_A_KIND), Mapping
    ] = Field(default_factory=dict, description='The most items per value of a field: `{"category": 2}`.')
    fill: bool = Field(default=True, description="False leaves out the fallbacks, so the list may be short.")

    @field_validator("pin")
    @classmethod
    def _check_places(cls, pins: dict[str, Pin]) -> dict[str, Pin]:
        always: dict[int, str] = {}
        for item_id, pin in pins.items():
            if pin.starts is None and pin.ends is None and always.setdefault(pin.place, item_id) != item_id:
                raise ValueError(f"{always[pin.place]!r} and {item_id!r} both have place {pin.place}")
        return pins

    def fallbacks(self, context: RankingContext) -> tuple[int, ...]:
        """The sources that only fill this list."""
        return TRENDING, POPULAR

    def arrange(self, ranking: Ranking, filters: Filters, context: RankingContext) -> Ranking:
        if self.fill and not (self.pin or self.promote or self.max_per):
            return ranking
        item_index, now = context.item_index, context.clock()
        shares = [
            Share(one.share, item_index.filter_cache.where(filters, self.condition(one.where, context)))
            for one in self.promote
            if one.holds_at(now)
        ]
        caps = [Cap(item_index.columns[name], most) for name, most in self.max_per.items()]
        pins = self._pins(filters, context) if self.pin else []
        return Arrangement(ranking, pins, shares, caps, () if self.fill else self.fallbacks(context))

    def _pins(self, filters: Filters, context: RankingContext) -> list[tuple[int, int]]:
        """The place and the index of each pinned item that passes the filters, by place."""
        now = context.clock()
        pinned = zip(self.pin.values(), context.item_index.indices(self.pin).tolist(), strict=True)
        passing = [(pin, item) for pin, item in pinned if item >= 0 and filters.allowed[item]]
        # Of two pins for one place, a campaign's goes first.
        passing.sort(key=lambda one: (one[0].place, one[0].starts is None and one[0].ends is None))
        return [(pin.place, item) for pin, item in passing if pin.holds_at(now)]

    def conditions(self) -> Iterator[tuple[str, str]]:
        return ((f"promote[{number}].where", one.where) for number, one in enumerate(self.promote))
