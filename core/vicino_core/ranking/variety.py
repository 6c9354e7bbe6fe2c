"""`diversity` and `novelty`: the top of any list, chosen again with a price on sameness and on fame."""

import numpy as np

from vicino_core.model.model import Table
from vicino_core.native import kernel, loop
from vicino_core.ranking.auto.shortlist import SHORTLIST
from vicino_core.ranking.content import TAG
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Lists, Scratch

# At a setting of 1, in units of log(score): for each twin above an item, and for e times as many likes.
_SAMENESS_PRICE, _FAME_PRICE = 2.3, 6.0
_TAG_SHARE = 0.2
_FULL_PRICE_AT = 10  # fame's price rises up to here: a guess low in a list costs far less than one at its top
_BEYOND_THE_TABLE = 0.75  # the likeness of an item that a row lacks, as a share of the row's weakest


def pool_size(novelty: float) -> int:
    """How many places are chosen again. The length asked for has no say, so that pages follow on."""
    return 2 * SHORTLIST if novelty else SHORTLIST


def vary(
    scene: Scene, pools: Lists, length: int, diversity: float, novelty: float, scratch: Scratch
) -> Lists:
    """The first `length` places of lists that have at least `pool_size`."""
    neighbors, terms = scene.model.table("item_knn"), scene.shelf.content().terms
    prices = _SAMENESS_PRICE * diversity, _FAME_PRICE * novelty
    _vary(
        pools,
        pool_size(novelty),
        length,
        neighbors,
        terms,
        scene.shelf.likes,
        *prices,
        scratch.scores,
    )
    return Lists(*(column[:, :length] for column in pools))


@kernel
def _vary(
    lists: Lists,
    pool: int,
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
        worth, fame, size = np.empty(pool), np.empty(pool), 0
        while size < pool and items[size] >= 0 and scores[size] > 0:
            worth[size] = np.log(scores[size])
            fame[size] = np.log(1 + (likes[items[size]] if items[size] < len(likes) else 0) / 3)
            size += 1
        for place in range(min(size, length)):
            best, price = place, fame_price * min(1.0, (place + 1) / _FULL_PRICE_AT) ** 3
            for other in range(place + 1, size):
                if worth[other] - price * fame[other] > worth[best] - price * fame[best]:
                    best = other
            for other in range(best, place, -1):
                items[other], items[other - 1] = items[other - 1], items[other]
                sources[other], sources[other - 1] = sources[other - 1], sources[other]
                worth[other], worth[other - 1] = worth[other - 1], worth[other]
                fame[other], fame[other - 1] = fame[other - 1], fame[other]
            scores[place] = np.exp(max(worth[place] - price * fame[place], -80.0))
            if sameness_price:
                _charge(
                    items[place],
                    items[place + 1 : size],
                    worth[place + 1 :],
                    fame[place:],
                    sameness_price,
                    neighbors,
                    terms,
                    closeness,
                )
        for place in range(max(size, 1), length):
            scores[place] = min(scores[place], scores[place - 1])


@loop
def _charge(
    item: int,
    others: np.ndarray,
    worth: np.ndarray,
    fame: np.ndarray,
    price: float,
    neighbors: Table,
    terms: Table,
    closeness: np.ndarray,
) -> None:
    """Lower the worth of the `others` by their likeness to the item, in audience and in tags.

    `fame` starts with the item's own.
    """
    start, end = (
        (neighbors.indptr[item], neighbors.indptr[item + 1]) if item < len(neighbors.indptr) - 1 else (0, 0)
    )
    weakest = 1.0 if end > start else 0.0
    for place in range(start, end):
        likeness = min(max(neighbors.values[place], 1e-9), 1.0)
        closeness[neighbors.item_indices[place]], weakest = likeness, min(weakest, likeness)
    for number, other in enumerate(others):
        shared = 0.0
        for mine in range(terms.indptr[item], terms.indptr[item + 1]):
            if terms.item_indices[mine] % 2 == TAG:
                for theirs in range(terms.indptr[other], terms.indptr[other + 1]):
                    is_same = terms.item_indices[mine] == terms.item_indices[theirs]
                    shared += is_same * terms.values[mine] * terms.values[theirs]
        likeness = closeness[other]
        if likeness == 0:
            # A much smaller audience cannot overlap much.
            likeness = _BEYOND_THE_TABLE * weakest * np.exp(min(0.0, fame[number + 1] - fame[0]) / 2)
        worth[number] -= price * ((1 - _TAG_SHARE) * likeness + _TAG_SHARE * shared)
    for place in range(start, end):
        closeness[neighbors.item_indices[place]] = 0
