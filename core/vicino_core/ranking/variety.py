"""`diversity` and `novelty`: the top of any list, chosen again with a price on sameness and on fame."""

import numpy as np

from vicino_core.model.model import Table
from vicino_core.ranking.auto.shortlist import SHORTLIST
from vicino_core.ranking.auto.signals import kernel
from vicino_core.ranking.content import TAG
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Lists, Scratch

POOL = SHORTLIST  # whatever the length asked for, so that pages follow on from each other
# At a setting of 1, in units of log(score): for each twin above an item, and for e times as many likes.
_SAMENESS_PRICE, _FAME_PRICE = 1.0, 1.0
_TAG_SHARE = 0.4


def vary(
    scene: Scene, pools: Lists, length: int, diversity: float, novelty: float, scratch: Scratch
) -> Lists:
    """The first `length` places of lists that have at least POOL."""
    neighbors, terms = scene.model.table("item_knn"), scene.shelf.content().terms
    prices = _SAMENESS_PRICE * diversity, _FAME_PRICE * novelty
    _vary(pools, length, neighbors, terms, scene.model.parts["items"]["likes"], *prices, scratch.scores)
    return Lists(*(column[:, :length] for column in pools))


@kernel
def _vary(
    lists: Lists,
    length: int,
    neighbors: Table,
    terms: Table,
    likes: np.ndarray,
    sameness_price: float,
    fame_price: float,
    closeness: np.ndarray,
) -> None:
    for row in range(len(lists.scores)):
        items, scores, sources = lists.item_indices[row], lists.scores[row], lists.sources[row]
        # A fallback without a score stays where it is, below the items that have one.
        worth, size = np.empty(POOL), 0
        while size < POOL and items[size] >= 0 and scores[size] > 0:
            fame = np.log(3 + (likes[items[size]] if items[size] < len(likes) else 0)) - np.log(3)
            worth[size], size = np.log(scores[size]) - fame_price * fame, size + 1
        for place in range(min(size, length)):
            best = place
            for other in range(place + 1, size):
                best = other if worth[other] > worth[best] else best
            for other in range(best, place, -1):
                items[other], items[other - 1] = items[other - 1], items[other]
                sources[other], sources[other - 1] = sources[other - 1], sources[other]
                worth[other], worth[other - 1] = worth[other - 1], worth[other]
            scores[place] = np.exp(worth[place])
            if sameness_price:
                _charge(
                    items[place],
                    items[place + 1 : size],
                    worth[place + 1 :],
                    sameness_price,
                    neighbors,
                    terms,
                    closeness,
                )
        for place in range(max(size, 1), length):
            scores[place] = min(scores[place], scores[place - 1])


@kernel
def _charge(
    item: int,
    others: np.ndarray,
    worth: np.ndarray,
    price: float,
    neighbors: Table,
    terms: Table,
    closeness: np.ndarray,
) -> None:
    """Lower the worth of the `others` by their likeness to the item, in audience and in tags."""
    start, end = (
        (neighbors.indptr[item], neighbors.indptr[item + 1]) if item < len(neighbors.indptr) - 1 else (0, 0)
    )
    for place in range(start, end):
        closeness[neighbors.item_indices[place]] = min(max(neighbors.values[place], 0), 1)
    for number, other in enumerate(others):
        shared = 0.0
        for mine in range(terms.indptr[item], terms.indptr[item + 1]):
            if terms.item_indices[mine] % 2 == TAG:
                for theirs in range(terms.indptr[other], terms.indptr[other + 1]):
                    is_same = terms.item_indices[mine] == terms.item_indices[theirs]
                    shared += is_same * terms.values[mine] * terms.values[theirs]
        worth[number] -= price * ((1 - _TAG_SHARE) * closeness[other] + _TAG_SHARE * shared)
    for place in range(start, end):
        closeness[neighbors.item_indices[place]] = 0
