"""Ranks many profiles on every core."""

from collections.abc import Sequence

from vicino_core.numeric.threads import core_count, in_threads
from vicino_engine.lists import FilteredRanking, Lists, Scratch, new_scratch
from vicino_engine.preferences import Profiles

PROFILES_PER_TASK = 256


def rank_in_threads(
    ranking: FilteredRanking,
    profiles: Profiles,
    user_ids: Sequence[str | None],
    item_count: int,
    lists: Lists,
) -> None:
    """Run a ranking for all the profiles, a run of them at a time on each core."""
    # Threads draw from one iterator, so a run of long profiles holds up only one of them.
    tasks = iter(range(0, len(user_ids), PROFILES_PER_TASK))

    def work(scratch: Scratch) -> None:
        for first in tasks:
            rows = slice(first, first + PROFILES_PER_TASK)
            some = profiles.rows(first, PROFILES_PER_TASK)
            ranking(some, user_ids[rows], scratch, lists.rows(first, PROFILES_PER_TASK))

    scratches = [new_scratch(item_count) for _ in range(core_count())]
    list(in_threads(work, scratches, len(scratches)))
