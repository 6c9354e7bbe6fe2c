"""How content, audience and baskets make one likeness, each by the evidence that it has.

An item with a few likes goes by its content, since its audience is as yet an accident. One with many goes by
its audience and its baskets, and content only favours some of the items that those lead to.
"""

from typing import NamedTuple

import numpy as np

_LIKES_FOR_HALF = 6  # with so many, an item's audience counts as much as its content
_LIKES_OF_THE_KNOWN = 10  # with so many, half is believed of what a candidate's factors say
_BASKET_WEIGHT = 0.5  # against 1 for each of the other two tables
# A table has only an item's closest neighbours, and a late sequel is often not among them. So a known
# candidate of like title and content has at least this much audience.
_LEAST_AUDIENCE = 0.25
# What the same content, and the same title, multiply a candidate's audience by. One shared word does little.
_CONTENT_GAIN, _TITLE_GAIN = 6, 8
# Of two candidates with like content, the better liked is the better guess.
_POPULARITY_POWER, _USUAL_LIKES = 0.12, 20


class Likeness(NamedTuple):
    """The evidence for one item's candidates. Each array has a value per candidate."""

    audience: np.ndarray  # the weights in the tables `item_knn`, `walk` and `basket`
    walk: np.ndarray
    basket: np.ndarray
    taste: np.ndarray  # the cosine of the item factors
    content: np.ndarray  # from 0 to 1
    title: np.ndarray  # the cosine, lowered where the shared words are common, such as "American"
    likes: np.ndarray
    own_likes: float  # at least 1


def blended(likeness: Likeness) -> np.ndarray:
    """The candidates' scores."""
    audience, walk, basket, taste, content, title, likes, own_likes = likeness
    by_content = content * ((likes + 1) / _USUAL_LIKES) ** _POPULARITY_POWER
    linked = _relative(np.maximum(audience, 0)) + _relative(walk) + _BASKET_WEIGHT * _relative(basket)
    if not linked.any():
        return by_content
    known, taste = likes / (likes + _LIKES_OF_THE_KNOWN), np.maximum(taste, 0)
    shared = (_relative(linked) + known * taste * taste) * (1 + taste)
    # Against the best of the tables' candidates, which no filter changes.
    shared = np.maximum(shared / shared[linked > 0].max(), _LEAST_AUDIENCE * known * np.sqrt(content * title))
    by_people = shared * (1 + _CONTENT_GAIN * content + _TITLE_GAIN * title * title)
    trust = own_likes**2 / (own_likes**2 + _LIKES_FOR_HALF**2)
    return trust * by_people + (1 - trust) * by_content


def _relative(values: np.ndarray) -> np.ndarray:
    return values / (values.max(initial=0) + np.float32(1e-30))
