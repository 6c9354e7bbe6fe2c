"""Chooses a list again from its own top, one block of places after another, so that pages follow on."""

from collections.abc import Sequence

import numpy as np

from vicino_core.native import kernel
from vicino_core.ranking.auto.shortlist import SHORTLIST
from vicino_core.ranking.profile import Profiles
from vicino_core.ranking.ranker import Ranking
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import Lists, Scratch, new_lists
from vicino_core.ranking.variety.diversity import LONGEST_BLOCK, diversify
from vicino_core.ranking.variety.likeness import Sources, pool_of
from vicino_core.ranking.variety.novelty import draw_turns, drawn_count, drawn_place, lot
from vicino_core.records import item_keys
from vicino_core.requests import RecommendRequest

_POOL = 2 * SHORTLIST
_SHORTEST_BLOCK = 3


def varied(ranking: Ranking, scene: Scene, request: RecommendRequest) -> Ranking:
    """Items change places and scores do not, so that scores still fall."""
    shelf, model, length = scene.shelf, scene.model, request.offset + request.n
    sources = Sources(model.table("item_knn"), model.parts["audiences"]["axes"], shelf.content().terms)
    block_length = min(max(request.n, _SHORTEST_BLOCK), LONGEST_BLOCK)
    known = sources, shelf.likes, shelf.lookup.keys
    settings = block_length, length, float(request.diversity), float(request.novelty)

    def rank(profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists) -> None:
        pools, users = (
            new_lists(len(user_ids), max(length, _POOL)),
            item_keys(name or "" for name in user_ids),
        )
        ranking(profiles, user_ids, scratch, pools)
        _vary(pools, profiles, users, *known, *settings, scratch.scores)
        for column, pool in zip(lists, pools, strict=True):
            column[:] = pool[:, :length]

    return rank


@kernel
def _vary(
    lists: Lists,
    profiles: Profiles,
    users: np.ndarray,
    sources: Sources,
    likes: np.ndarray,
    keys: np.ndarray,
    block_length: int,
    length: int,
    diversity: float,
    novelty: float,
    closeness: np.ndarray,
) -> None:
    for row, seed in enumerate(users):
        for record in profiles.records[profiles.starts[row] : profiles.ends[row]]:
            seed += record.key
        # A fallback without a score stays where it is, below the items that have one.
        size = 0
        while size < _POOL and lists.item_indices[row, size] >= 0 and lists.scores[row, size] > 0:
            size += 1
        items, origins = lists.item_indices[row, :size].copy(), lists.sources[row, :size].copy()
        worth, turns = lists.scores[row, :size].copy(), np.empty(size)
        pool = pool_of(items[: size if diversity else 0], sources)
        draw_turns(items[: size if novelty else 0], likes, keys, seed, turns)

        for first in range(0, min(size, length), block_length):
            count = min(block_length, size - first)
            drawn = drawn_count(count, novelty, lot(seed, np.uint64(first)))
            block, best = np.full(count, -1), np.empty(count - drawn, np.int64)
            place = 0
            for rank in range(len(best)):
                while not worth[place]:
                    place += 1
                best[rank], place = place, place + 1
            if diversity:
                diversify(best, worth, pool, sources.neighbors, diversity, closeness)
            for place in best:
                worth[place] = 0
            for number in range(drawn):
                soonest = -1
                for place in range(size):
                    if worth[place] and (soonest < 0 or turns[place] < turns[soonest]):
                        soonest = place
                block[drawn_place(number, drawn, count)], worth[soonest] = soonest, 0
            kept = 0
            for rank in range(count):
                if block[rank] < 0:
                    block[rank], kept = best[kept], kept + 1
                lists.item_indices[row, first + rank] = items[block[rank]]
                lists.sources[row, first + rank] = origins[block[rank]]
