"""One fold: tables built from the events before a cut, and queries about those after it.

As when serving, the tables grow stale while profiles and trending stay fresh, and new users and items appear.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vicino_batch.tables.registry import best_first, interaction_table
from vicino_batch.training.ranker.item_arrays import item_arrays_of
from vicino_batch.training.ranker.liking import liking_arrays
from vicino_batch.training.ranker.timeline import Timeline
from vicino_core.limits import RECENT_EVENTS
from vicino_core.models.model import FACTORS_ARRAY
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.jit import typed_once
from vicino_engine.event_weights import strengths
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.items.trending import ranked_likes
from vicino_engine.lists import Filters, new_scratch
from vicino_engine.methods.learned.feature_inputs import (
    FeatureInputs,
    boosts_of,
    feature_inputs_of,
    standing_demand,
)
from vicino_engine.methods.learned.feature_registry import TABLE_NAMES
from vicino_engine.methods.learned.liking import Liking, liking_of
from vicino_engine.methods.learned.recent_activity import advance, index_activity
from vicino_engine.methods.learned.scoring import first_candidates
from vicino_engine.preferences import Profiles, one_profile

_TRENDING_UPDATES = 200


class Query(NamedTuple):
    """An owner's profile at one moment, the items that they then liked, and what a server knew by then."""

    profile: Profiles
    wanted: np.ndarray
    strengths: np.ndarray
    inputs: FeatureInputs
    filters: Filters


class Examined(NamedTuple):
    """A query's candidates."""

    features: np.ndarray
    strengths: np.ndarray  # of those that the user chose, and 0 for the rest
    size: int  # how many items the user chose, among the candidates or not


class ReplayFold:
    """Replays the events between two cuts, against tables from the events before the first."""

    def __init__(
        self, timeline: Timeline, start: int, end: int, earlier: np.ndarray, item_index: ItemIndex
    ) -> None:
        self.timeline, self._earlier = timeline, earlier
        self.event_weights, interactions = timeline.training.event_weights, timeline.before(start)
        size = timeline.training.settings.table_size
        self.tables = [
            best_first(interaction_table(name, interactions, size, None), size) for name in TABLE_NAMES
        ]
        self._item_arrays = item_arrays_of(interactions, self.tables)
        self._standing = standing_demand(self._item_arrays["traits"])
        liked = interactions.preferences.item_indices[interactions.preferences.strengths > 0]
        self.item_index = item_index.as_of(
            np.bincount(liked, minlength=interactions.item_count), interactions.audiences > 0
        )
        self._first_candidates = typed_once(first_candidates)
        self._scratch = new_scratch(len(item_index))
        self._stream = timeline.stream(start, end, earlier)
        self._rows = np.flatnonzero((timeline.moments >= start) & (timeline.moments < end))
        self._start = start

    @cached_property
    def liking(self) -> Liking:
        """Only validation needs it, so most folds never fit one."""
        return liking_of(liking_arrays(self.timeline.before(self._start), self.event_weights))

    def queries(self, with_seen: bool, most: int, part: slice = slice(None)) -> Iterator[Query]:
        """At most `most` queries, in order of time.

        `part` is a range of them all, in hundredths.
        """
        line, item_index, stream = self.timeline, self.item_index, self._stream
        groups = self._groups(with_seen)
        first, last, _ = part.indices(100)
        groups = groups[first * len(groups) // 100 : last * len(groups) // 100]
        sample = np.sort(np.random.default_rng(0).permutation(len(groups))[:most])

        moments, factors = stream.timestamps, self._item_arrays[FACTORS_ARRAY]
        activity, updated = index_activity(stream, len(item_index), factors.shape[1]), -np.inf
        allowed, popular = (
            read_only(np.ones(len(item_index), bool)),
            item_index.filter_cache.passing().popular,
        )
        for profile_end, rows in (groups[number] for number in sample):
            if now := int(np.searchsorted(moments, line.moments[rows[0]])):
                advance(activity, factors, now, moments[now - 1])
            if now > updated + len(moments) / _TRENDING_UPDATES:
                window = slice(max(0, now - RECENT_EVENTS), now)
                trending, updated = ranked_likes(stream.part(window)), now
                boosts = boosts_of(self._standing, trending, len(item_index))
                inputs = feature_inputs_of(
                    self._item_arrays, self.tables, item_index.content(), activity, boosts
                )
                filters = Filters(
                    allowed, popular.item_indices[:0], not with_seen, item_index.ties, trending, popular
                )
            profile = one_profile(line.records[line.indptr[line.owners[rows[0]]] : profile_end])
            yield Query(profile, line.item_indices[rows], self._strengths[rows], inputs, filters)

    def _groups(self, with_seen: bool) -> list[tuple[int, np.ndarray]]:
        """Per owner and moment: where the profile ends, and the positions of the events to ask about."""
        line, rows = self.timeline, self._rows
        self._strengths = np.zeros(len(line.moments), np.float32)
        self._strengths[rows] = strengths(read_only(line.records.take(rows)), self.event_weights)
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

    def examine(self, query: Query) -> Examined | None:
        """The query's candidates, or None if the user chose none of them."""
        known, scores = (self.event_weights, self.item_index.lookup), self._scratch.scores
        items, features = self._first_candidates(
            query.profile.records, *known, query.inputs, query.filters, self._scratch
        )
        scores[query.wanted] = query.strengths
        found = scores[items]
        scores[query.wanted] = 0
        return Examined(features, found, len(query.wanted)) if found.any() else None
