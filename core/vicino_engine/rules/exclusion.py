"""The rule `exclude`."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from vicino_core.inputs import Ids
from vicino_engine.context import RankingContext
from vicino_engine.rules.base import Objection, Rule


class Exclusion(Rule):
    """Leaves out the items that the caller names. The scorer does that for each call, outside its plans."""

    exclude: Ids = Field(default_factory=list, description="Items to leave out.")

    def restrict_unknown(self, item_ids: Sequence[str]) -> Sequence[str]:
        excluded = set(self.exclude)
        return [item_id for item_id in item_ids if item_id not in excluded]

    def objections(self, item: int, context: RankingContext) -> Iterator[Objection]:
        if context.item_index.item_ids[item] in self.exclude:
            yield Objection("exclude", "The request excludes it.")
