"""The rules `tag` and `not_tag`."""

from collections.abc import Sequence

from pydantic import Field

from vicino_core.inputs import Tags
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters
from vicino_engine.rules.base import Rule


class TagFilter(Rule):
    """Keeps the items that have some tags, and lack others."""

    tag: Tags = Field(default_factory=list, description="Only items that have all these tags.")
    not_tag: Tags = Field(default_factory=list, description="Only items that have none of these tags.")

    def restrict(self, filters: Filters, context: RankingContext) -> Filters:
        if not self.tag and not self.not_tag:
            return filters
        return context.item_index.filter_cache.with_tags(filters, self.tag, self.not_tag)

    def restrict_unknown(self, item_ids: Sequence[str]) -> Sequence[str]:
        return [] if self.tag else item_ids
