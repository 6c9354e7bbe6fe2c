"""What a business rule is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vicino_core.inputs import Input
from vicino_engine.conditions.parsing import parse
from vicino_engine.conditions.tree import Condition
from vicino_engine.context import RankingContext
from vicino_engine.items.matching import resolved
from vicino_engine.lists import Filters, Ranking


class Objection(NamedTuple):
    """Why a list may not hold an item: a word for programs, and a sentence for people."""

    reason: str
    detail: str


class Rule(Input):
    """Some fields of a request, and what they do to its list. A rule overrides the steps that it needs.

    Every list has the rules, under every method, and HTTP, the command line and Python all get the fields.
    A request that leaves them at their defaults must get each argument back as it was.
    """

    def restrict(self, filters: Filters, context: RankingContext) -> Filters:
        """Narrow the items that the list may hold. This comes before ranking, so the list stays full."""
        return filters

    def restrict_unknown(self, item_ids: Sequence[str]) -> Sequence[str]:
        """Those of a request's own `candidates` that pass, among the ones that Vicino has never met."""
        return item_ids

    def rerank(self, ranking: Ranking, context: RankingContext) -> Ranking:
        """Change the order by merit. `diversity` and `novelty` work on the result."""
        return ranking

    def arrange(self, ranking: Ranking, filters: Filters, context: RankingContext) -> Ranking:
        """Decide the final places. A rule may rank under narrower filters, and so reach every item."""
        return ranking

    def objections(self, item: int, context: RankingContext) -> Iterator[Objection]:
        """Why `restrict` leaves out the item at this index."""
        return iter(())

    def conditions(self) -> Iterator[tuple[str, str]]:
        """The text of each of the rule's conditions, after its place in the request."""
        return iter(())

    def seeds(self, context: RankingContext) -> Sequence[int]:
        """The items that `seed.` stands for in a condition."""
        return ()

    def condition(self, text: str, context: RankingContext) -> Condition:
        """A condition of this request, ready to be matched."""
        return resolved(parse(text), context.item_index.columns, self.seeds(context), context.clock())
