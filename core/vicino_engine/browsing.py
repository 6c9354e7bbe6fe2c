"""Pages through the catalogue in order of id, hidden items too."""

import numpy as np
from pydantic import Field

from vicino_core.inputs import Id
from vicino_core.numeric.bitsets import flags_of
from vicino_engine.conditions.tree import ITEM_ID, Comparison, Condition, Junction, all_of
from vicino_engine.context import RankingContext
from vicino_engine.items.columns import STATE
from vicino_engine.items.matching import matching
from vicino_engine.rules.where import Where

BROWSED_COLUMNS = ITEM_ID, STATE


class ItemFilter(Where):
    """Which of the known items to give."""

    available: bool | None = None
    blocked: bool | None = None
    after: Id | None = Field(default=None, description="Only ids that sort after this one: the next page.")

    def passing(self, context: RankingContext) -> np.ndarray:
        """A flag per item."""
        conditions: list[Condition] = [self.condition(text, context) for text in self.where]
        for state, wanted in ("known", True), ("available", self.available), ("blocked", self.blocked):
            has: Condition = Comparison(STATE, "==", (state,))
            conditions += [] if wanted is None else [has if wanted else Junction("not", (has,))]
        if self.after is not None:
            conditions.append(Comparison(ITEM_ID, ">", (self.after,)))
        count = len(context.item_index)
        return flags_of(matching(all_of(conditions), context.item_index.columns, count), count)


def in_order_of_id(context: RankingContext, passing: np.ndarray) -> np.ndarray:
    """The indices of the flagged items."""
    items = context.item_index.columns[ITEM_ID].folded().main[str].items
    return items[passing[items]]
