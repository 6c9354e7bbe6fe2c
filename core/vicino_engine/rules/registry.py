"""Every business rule. A new one is a file beside this one, and a line among the bases of `Rules`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, Ranking
from vicino_engine.rules.base import Objection, Rule
from vicino_engine.rules.boost import Boosts
from vicino_engine.rules.exclusion import Exclusion
from vicino_engine.rules.places import Places
from vicino_engine.rules.tags import TagFilter
from vicino_engine.rules.where import Where


class Rules(
    Where,
    TagFilter,
    Exclusion,
    Boosts,
    Places,
):
    """The fields of all the rules. Each step is that of every rule that is given, in the order above."""

    def restrict(self, filters: Filters, context: RankingContext) -> Filters:
        for rule in self._given():
            filters = rule.restrict(self, filters, context)
        return filters

    def restrict_unknown(self, item_ids: Sequence[str]) -> Sequence[str]:
        for rule in self._given():
            item_ids = rule.restrict_unknown(self, item_ids)
        return item_ids

    def rerank(self, ranking: Ranking, context: RankingContext) -> Ranking:
        for rule in self._given():
            ranking = rule.rerank(self, ranking, context)
        return ranking

    def arrange(self, ranking: Ranking, filters: Filters, context: RankingContext) -> Ranking:
        for rule in self._given():
            ranking = rule.arrange(self, ranking, filters, context)
        return ranking

    def objections(self, item: int, context: RankingContext) -> Iterator[Objection]:
        return (one for rule in self._given() for one in rule.objections(self, item, context))

    def conditions(self) -> Iterator[tuple[str, str]]:
        return (one for rule in self._given() for one in rule.conditions(self))

    @property
    def has_rules(self) -> bool:
        """Whether any rule but `exclude` is given."""
        return not _PLANNED_FIELDS.isdisjoint(self.__pydantic_fields_set__)

    def _given(self) -> tuple[type[Rule], ...]:
        return _rules_with(_FIELDS.intersection(self.__pydantic_fields_set__))


_FIELDS = frozenset(Rules.model_fields)
_PLANNED_FIELDS = _FIELDS - {"exclude"}


@lru_cache(maxsize=1_024)
def _rules_with(fields: frozenset[str]) -> tuple[type[Rule], ...]:
    rules: tuple[type[Rule], ...] = Rules.__bases__
    return tuple(rule for rule in rules if not fields.isdisjoint(rule.model_fields))
