"""An item's audience: the model's users, by how likely they are to want it.

A user scores by their liked items, the newer the more: by how like the item those are, by how close their
factors lie to its own, and by their mere number. Each of the three sums has the mean 1 before it is weighed.
"""

from collections.abc import Callable, Container, Iterator
from itertools import batched, islice

import numpy as np
from pydantic import Field

from vicino_core import limits
from vicino_core.errors import FieldError
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import owner_digest
from vicino_core.inputs import Id, Input
from vicino_core.models.model import FACTORS_ARRAY
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.jit import jit
from vicino_engine.preferences import Preferences
from vicino_engine.results import SimilarUser
from vicino_engine.scorer import Scorer

_WEIGHTS = np.array([0.4, 1.0, 0.3])  # of neighbours, factors and activity
_NEIGHBOURS, _LIKES_FOR_OWN_FACTORS = 100, 3
# An event's age is the share of all events that are newer, so it suits a log of any length.
_AGES = np.linspace(1, 0, 101)
_FADING = read_only(0.3 + 1 / (1 + _AGES / 0.05))


class AudienceOptions(Input):
    """How many users to give, and which."""

    n: int = Field(default=100, ge=1, le=limits.AUDIENCE_LENGTH, description="How many to return.")
    offset: int = Field(default=0, ge=0, le=2**31, description="How many to skip first.")
    exclude_seen: bool = Field(default=True, description="Leave out the users who have had the item.")


class AudienceRequest(AudienceOptions):
    """The users most likely to want an item."""

    item_id: Id


def audience_of(
    scorer: Scorer, request: AudienceRequest, erased: Erasures, merged: Container[str]
) -> Callable[[], list[SimilarUser]]:
    """The work of finding an audience, which another thread may do. Erased and merged users are left out."""
    [item] = scorer.item_index.indices([request.item_id]).tolist()
    if item < 0:
        raise FieldError("item_id", f"neither the catalogue nor any event has {request.item_id!r}")
    model, neighbours, likes = scorer.model, scorer.neighbours_of(item), scorer.item_index.likes[item]
    factors = model.parts["auto"][FACTORS_ARRAY] if scorer.settings.method == "auto" else None
    preferences, gone = scorer.rating_models.preferences, erased.unknown_to_model(model.manifest.last_arrival)

    def in_order() -> Iterator[SimilarUser]:
        values = _item_values(item, likes, *neighbours, factors, len(model.item_ids))
        sample = preferences.timestamps[:: 1 + len(preferences.timestamps) // 100_000]
        times = np.quantile(sample if len(sample) else [0], 1 - _AGES).astype(np.int64)
        sums, is_wanted = _sum_by_user(preferences, values, times, item, request.exclude_seen)
        scores = sums @ (_WEIGHTS / np.maximum(sums.sum(0) / max(len(sums), 1), 1e-30))
        users = np.flatnonzero(is_wanted)
        for some in batched(users[np.argsort(-scores[users], kind="stable")].tolist(), 10_000, strict=False):
            yield from map(
                SimilarUser, model.user_ids.take(some).to_pylist(), scores[[*some]].tolist(), strict=True
            )

    def is_there(user: SimilarUser) -> bool:
        return not (gone or merged) or (
            (owner := owner_digest(user.user_id)) not in gone and owner not in merged
        )

    return lambda: [*islice(filter(is_there, in_order()), request.offset, request.offset + request.n)]


def _item_values(
    item: int, likes: float, others: np.ndarray, scores: np.ndarray, factors: np.ndarray | None, count: int
) -> np.ndarray:
    """Per item of the model, what a like of it adds to each of the three sums."""
    values, scores = np.zeros((count, 3), np.float32), np.where(others < count, scores, 0)
    best = np.argsort(-scores, kind="stable")[: min(_NEIGHBOURS, np.count_nonzero(scores > 0))]
    others, scores = others[best], scores[best]
    values[others, 0], values[:, 2] = scores, 1
    if factors is not None and count:
        # A new item has no factors of its own, so it borrows those of the items with like content.
        taste = (
            factors[item] if item < count and likes >= _LIKES_FOR_OWN_FACTORS else scores**2 @ factors[others]
        )
        values[:, 1] = np.maximum(factors[:count] @ (taste / max(np.linalg.norm(taste), 1e-30)), 0) ** 3
    if item < count:
        values[item, 0] = scores.max(initial=1e-6)
    return values


@jit
def _sum_by_user(
    preferences: Preferences, values: np.ndarray, times: np.ndarray, item: int, exclude_seen: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each user's three sums, and whether the user may be listed. One who turned the item down may not."""
    count = len(preferences.indptr) - 1
    sums, is_wanted = np.zeros((count, values.shape[1])), np.ones(count, np.bool_)
    for user in range(count):
        step = len(times) - 1
        for at in range(preferences.indptr[user], preferences.indptr[user + 1]):
            own, strength = preferences.item_indices[at], preferences.strengths[at]
            if own == item and (exclude_seen or strength < 0):
                is_wanted[user] = False
            # A user's preferences are newest first.
            while step and times[step] > preferences.timestamps[at]:
                step -= 1
            for column in range(values.shape[1]):
                sums[user, column] += max(strength, 0) * _FADING[step] * values[own, column]
    return sums, is_wanted
