"""One fold: tables built from the events before a cut, and questions about those after it.

As when serving, the tables grow stale while profiles and trending stay fresh, and new users and items appear.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vicino_batch.auto.knowledge import knowledge_of
from vicino_batch.auto.timeline import Timeline
from vicino_batch.tables.registry import best_first, history_table
from vicino_core.arrays import frozen
from vicino_core.limits import RECENT_EVENTS
from vicino_core.ranking.auto.features import describe
from vicino_core.ranking.auto.pulse import advance, new_pulse
from vicino_core.ranking.auto.seeds import seeds_of
from vicino_core.ranking.auto.shortlist import shortlist
from vicino_core.ranking.auto.signals import TABLE_NAMES, Signals, boosts_of, signals_of, standing_demand
from vicino_core.ranking.pinned import pinned
from vicino_core.ranking.profile import Profiles, condense, one_profile
from vicino_core.ranking.shelf import Shelf
from vicino_core.ranking.steps import Choice, mark_unwanted, new_scratch
from vicino_core.ranking.trending import ranked_likes
from vicino_core.taste import strengths

_TRENDING_UPDATES = 200


class Question(NamedTuple):
    """What did this owner like at this moment?"""

    profile: Profiles
    wanted: np.ndarray
    strengths: np.ndarray
    signals: Signals
    choice: Choice


class Fold:
    def __init__(self, timeline: Timeline, start: int, end: int, earlier: np.ndarray, shelf: Shelf) -> None:
        self.timeline, self._earlier = timeline, earlier
        self.taste, history = timeline.training.taste, timeline.before(start)
        size = timeline.training.settings.table_size
        self.tables = [best_first(history_table(name, history, size, None), size) for name in TABLE_NAMES]
        self._knowledge = knowledge_of(history, self.tables)
        self._standing = standing_demand(self._knowledge["traits"])
        liked = history.opinions.item_indices[history.opinions.strengths > 0]
        self.shelf = shelf.as_of(np.bincount(liked, minlength=history.item_count), history.audiences > 0)
        self._steps = [*map(pinned, (condense, seeds_of, mark_unwanted, shortlist, describe))]
        self._scratch = new_scratch(len(shelf))
        self._stream = timeline.stream(start, end, earlier)
        self._rows = np.flatnonzero((timeline.moments >= start) & (timeline.moments < end))

    def questions(self, with_seen: bool, most: int, part: slice = slice(None)) -> Iterator[Question]:
        """At most `most`, in order of time. `part` is in hundredths of them all."""
        line, shelf, stream = self.timeline, self.shelf, self._stream
        groups = self._groups(with_seen)
        first, last, _ = part.indices(100)
        groups = groups[first * len(groups) // 100 : last * len(groups) // 100]
        sample = np.sort(np.random.default_rng(0).permutation(len(groups))[:most])

        moments, items = line.moments[stream], line.item_indices[stream]
        is_liked = strengths(frozen(line.records.take(stream)), self.taste) > 0
        pulse, updated = new_pulse(items, line.owners[stream], len(shelf)), -np.inf
        allowed, popular = frozen(np.ones(len(shelf), bool)), shelf.filters.passing().popular
        for profile_end, rows in (groups[number] for number in sample):
            if now := int(np.searchsorted(moments, line.moments[rows[0]])):
                advance(pulse, now, moments[now - 1])
            if now > updated + len(stream) / _TRENDING_UPDATES:
                window = slice(max(0, now - RECENT_EVENTS), now)
                trending, updated = ranked_likes(items[window][is_liked[window]][::-1]), now
                boosts = boosts_of(self._standing, trending, len(shelf))
                signals = signals_of(self._knowledge, self.tables, shelf.content(), pulse, boosts)
                choice = Choice(
                    allowed, popular.item_indices[:0], not with_seen, shelf.ties, trending, popular
                )
            profile = one_profile(line.records[line.indptr[line.owners[rows[0]]] : profile_end])
            yield Question(profile, line.item_indices[rows], self._strengths[rows], signals, choice)

    def _groups(self, with_seen: bool) -> list[tuple[int, np.ndarray]]:
        """Per owner and moment: where the profile ends, and the positions of the liked events."""
        line, rows = self.timeline, self._rows
        self._strengths = np.zeros(len(line.moments), np.float32)
        self._strengths[rows] = strengths(frozen(line.records.take(rows)), self.taste)
        is_first = (np.diff(line.owners[rows], prepend=-1) != 0) | (
            np.diff(line.moments[rows], prepend=-1) != 0
        )
        ends = rows[is_first][np.cumsum(is_first) - 1]
        is_new = (self._earlier[rows] < 0) | (self._earlier[rows] >= ends) & (
            self._earlier[self._earlier[rows]] < 0
        )
        asked = (self._strengths[rows] > 0) & (with_seen | is_new)
        rows, (ends, firsts) = rows[asked], np.unique(ends[asked], return_index=True)
        bounds = np.append(firsts, len(rows)).tolist()
        order = np.argsort(line.moments[ends], kind="stable").tolist()
        return [(ends[number], rows[bounds[number] : bounds[number + 1]]) for number in order]

    def examine(self, question: Question) -> tuple[np.ndarray, np.ndarray] | None:
        """The shortlist's features, a row per item, and how much each is wanted. None if none is."""
        signals, choice, scratch = question.signals, question.choice, self._scratch
        condense, seeds_of, mark_unwanted, shortlist, describe = self._steps
        opinions = condense(question.profile.records, self.taste, self.shelf.lookup)
        seeds = seeds_of(opinions, signals)
        mark_unwanted(opinions, choice, scratch.marked, True)
        items = shortlist(opinions, seeds, signals.boosts, choice, scratch)
        mark_unwanted(opinions, choice, scratch.marked, False)
        scratch.scores[question.wanted] = question.strengths
        found = scratch.scores[items]
        scratch.scores[question.wanted] = 0
        return (describe(opinions, seeds, items, signals, scratch.scores), found) if found.any() else None
