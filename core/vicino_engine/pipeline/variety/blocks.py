"""Re-ranks the top of a list, one block of places after another, so that pages follow on."""

from collections.abc import Sequence

import numpy as np

from vicino_core.events.records import IMPRESSION_CODE, item_keys
from vicino_core.numeric.jit import jit_fastmath
from vicino_engine.context import RankingContext
from vicino_engine.lists import PERSONAL, SOURCE_BITS, Filters, Lists, Ranking, Scratch, new_lists
from vicino_engine.pipeline.variety.diversity import LONGEST_BLOCK, diversify
from vicino_engine.pipeline.variety.item_similarity import SimilarityData, pool_of
from vicino_engine.pipeline.variety.novelty import draw_turns, drawn_count, drawn_place, lot
from vicino_engine.preferences import Profiles

_POOL = 254  # two rounds of the default ranker's candidates
_SHORTEST_BLOCK = 3
_LEAST_WORTH = 0.1  # of an item that comes into a block, against the block's last, at the greatest diversity


def diversified(
    ranking: Ranking, context: RankingContext, n: int, diversity: float, novelty: float
) -> Ranking:
    """The ranking with `diversity` and `novelty` applied.

    Items change places and scores do not, so scores still fall.
    """
    item_index, model = context.item_index, context.model
    sources = SimilarityData(
        model.table("item_knn"), model.parts["audiences"]["axes"], item_index.content().terms
    )
    block_length = min(max(n, _SHORTEST_BLOCK), LONGEST_BLOCK)
    known = sources, item_index.likes, item_index.lookup.keys

    def rank(
        filters: Filters, profiles: Profiles, user_ids: Sequence[str | None], scratch: Scratch, lists: Lists
    ) -> None:
        length = lists.scores.shape[1]
        pools, users = (
            new_lists(len(user_ids), max(length, _POOL)),
            item_keys(name or "" for name in user_ids),
        )
        ranking(filters, profiles, user_ids, scratch, pools)
        _vary(
            pools,
            profiles,
            users,
            *known,
            block_length,
            length,
            float(diversity),
            float(novelty),
            scratch.scores,
        )
        for column, pool in zip(lists, pools, strict=True):
            column[:] = pool[:, :length]

    return rank


@jit_fastmath
def _vary(
    lists: Lists,
    profiles: Profiles,
    users: np.ndarray,
    sources: SimilarityData,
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
            seed += record.key * np.uint64(record.type != IMPRESSION_CODE)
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
                diversify(
                    best,
                    _fitting(worth, origins, best, _LEAST_WORTH / diversity),
                    pool,
                    sources.neighbors,
                    diversity,
                    closeness,
                )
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


@jit_fastmath
def _fitting(worth: np.ndarray, origins: np.ndarray, block: np.ndarray, least: float) -> np.ndarray:
    """`worth`, with 0 for the items that may not come into the block for variety's sake.

    An item that a shared word or one person's path has brought is unlike all the rest, so it would always be
    chosen. An item must share an audience with the profile, unless most of the block's own do not.
    """
    loose, fitting = 0, worth.copy()
    for place in block:
        loose += origins[place] & SOURCE_BITS != PERSONAL
    for place in range(block[-1] + 1, len(worth)):
        is_loose = origins[place] & SOURCE_BITS != PERSONAL and 2 * loose <= len(block)
        if is_loose or worth[place] < least * worth[block[-1]]:
            fitting[place] = 0
    return fitting
