"""The rule `where`."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from vicino_engine.conditions.parsing import parse
from vicino_engine.conditions.tree import SEED_PREFIX, all_of, names_in
from vicino_engine.context import RankingContext
from vicino_engine.items.matching import holds_for, holds_for_unknown, values_of
from vicino_engine.lists import Filters
from vicino_engine.rules.base import Objection, Rule
from vicino_engine.rules.fields import ConditionTexts


class Where(Rule):
    """Keeps the items for which some conditions hold."""

    where: ConditionTexts = Field(
        default_factory=list,
        description='Only items for which this holds, such as `price < 20 and tags has "Bags"`.',
    )

    def restrict(self, filters: Filters, context: RankingContext) -> Filters:
        if not self.where:
            return filters
        condition = all_of([self.condition(text, context) for text in self.where])
        return context.item_index.filter_cache.where(filters, condition)

    def restrict_unknown(self, item_ids: Sequence[str]) -> Sequence[str]:
        return [name for name in item_ids if all(holds_for_unknown(parse(text), name) for text in self.where)]

    def objections(self, item: int, context: RankingContext) -> Iterator[Objection]:
        for text in self.where:
            if not holds_for(self.condition(text, context), item, context.item_index.columns):
                names = dict.fromkeys(n for n in names_in(parse(text)) if not n.startswith(SEED_PREFIX))
                facts = "; ".join(_fact(name, item, context) for name in names)
                yield Objection("where", f"It fails `{text}`: {facts}.")

    def conditions(self) -> Iterator[tuple[str, str]]:
        return (("where", text) for text in self.where)


def _fact(name: str, item: int, context: RankingContext) -> str:
    values = values_of(name, item, context.item_index.columns, context.clock())
    shown = ", ".join(f'"{value}"' if isinstance(value, str) else f"{value:.10g}" for value in values)
    return f"its {name} is {shown}" if values else f"it has no {name}"
