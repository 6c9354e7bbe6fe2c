"""Every business rule. A new one is a file beside this one, and a line among the bases of `Rules`."""

from collections.abc import Sequence

from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, RankingFor
from vicino_engine.rules.base import Rule
from vicino_engine.rules.exclusion import Exclusion
from vicino_engine.rules.tags import TagFilter


class Rules(
    TagFilter,
    Exclusion,
):
    """The fields of all the rules. Each step is that of every rule, in the order above."""

    def restrict(self, filters: Filters, context: RankingContext) -> Filters:
        for rule in _RULES:
            filters = rule.restrict(self, filters, context)
        return filters

    def restrict_unknown(self, item_ids: Sequence[str]) -> Sequence[str]:
        for rule in _RULES:
            item_ids = rule.restrict_unknown(self, item_ids)
        return item_ids

    def rerank(self, ranking_for: RankingFor, context: RankingContext) -> RankingFor:
        for rule in _RULES:
            ranking_for = rule.rerank(self, ranking_for, context)
        return ranking_for


_RULES: tuple[type[Rule], ...] = Rules.__bases__
