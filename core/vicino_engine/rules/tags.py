"""The rules `tag` and `not_tag`."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from vicino_core.inputs import Tags
from vicino_engine.conditions.tree import Condition, Junction, all_of, has_tag
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters
from vicino_engine.rules.base import Objection, Rule


class TagFilter(Rule):
    """Keeps the items that have some tags, and lack others."""

    tag: Tags = Field(default_factory=list, description="Only items that have all these tags.")
    not_tag: Tags = Field(default_factory=list, description="Only items that have none of these tags.")

    def restrict(self, filters: Filters, context: RankingContext) -> Filters:
        if not self.tag and not self.not_tag:
            return filters
        lacks: list[Condition] = [Junction("not", (has_tag(tag),)) for tag in self.not_tag]
        return context.item_index.filter_cache.where(filters, all_of([*map(has_tag, self.tag), *lacks]))

    def restrict_unknown(self, item_ids: Sequence[str]) -> Sequence[str]:
        return [] if self.tag else item_ids

    def objections(self, item: int, context: RankingContext) -> Iterator[Objection]:
        own = {tag.casefold() for tag in context.item_index.items[item].tags}
        yield from (Objection("tag", f"It lacks the tag {t}.") for t in self.tag if t.casefold() not in own)
        yield from (Objection("not_tag", f"It has the tag {t}.") for t in self.not_tag if t.casefold() in own)
