"""What a business rule is."""

from collections.abc import Sequence

from vicino_core.inputs import Input
from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, RankingFor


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

    def rerank(self, ranking_for: RankingFor, context: RankingContext) -> RankingFor:
        """Change the order. A rule may rank under several filters, and so reach the whole catalogue."""
        return ranking_for
