"""Every ranking method, by the name that the `method` setting takes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from vicino_core.models.model import TABLE_PREFIX
from vicino_engine.context import RankingContext
from vicino_engine.methods.base import Ranker
from vicino_engine.methods.learned.ranker import LearnedRanker
from vicino_engine.methods.neighborhood import TableRanker, UserRanker


class RankingMethod(NamedTuple):
    """How a method's ranker is made, and the part of the model without which it cannot run."""

    make: Callable[[RankingContext], Ranker]
    part: str


def _by_table(name: str) -> RankingMethod:
    return RankingMethod(partial(TableRanker, name), TABLE_PREFIX + name)


RANKERS = {
    "auto": RankingMethod(LearnedRanker, "auto"),
    "item_knn": _by_table("item_knn"),
    "user_knn": RankingMethod(UserRanker, "user_neighbors"),
    "walk": _by_table("walk"),
    "ridge": _by_table("ridge"),
    "trending": RankingMethod(Ranker, "items"),
    "popular": RankingMethod(Ranker, "items"),
}
