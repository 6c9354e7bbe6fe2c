"""The rule `boost`."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from vicino_core import limits
from vicino_engine.context import RankingContext
from vicino_engine.lists import Ranking
from vicino_engine.rules.base import Rule
from vicino_engine.rules.fields import ConditionText, Objects, Timed
from vicino_engine.rules.reweighing import reweighed


class Boost(Timed):
    """Moves the matching items up the list, or down."""

    where: ConditionText
    by: float = Field(
        ge=0,
        le=1e6,
        description="Divides the item's place: by 2, the 20th competes for 10th. Below 1 it buries.",
    )


class Boosts(Rule):
    """Favours or buries the items for which some conditions hold."""

    boost: Annotated[list[Boost], Field(max_length=limits.RULES_OF_A_KIND), Objects] = Field(
        default_factory=list, description='Such as `[{"where": "margin > 0.4", "by": 2}]`.'
    )

    def rerank(self, ranking: Ranking, context: RankingContext) -> Ranking:
        if not (boosts := [boost for boost in self.boost if boost.holds_at(context.clock())]):
            return ranking
        conditions = tuple([self.condition(boost.where, context) for boost in boosts])
        matches = context.item_index.filter_cache.matches(conditions)
        return reweighed(ranking, context, matches, [boost.by for boost in boosts])

    def conditions(self) -> Iterator[tuple[str, str]]:
        return ((f"boost[{number}].where", boost.where) for number, boost in enumerate(self.boost))
