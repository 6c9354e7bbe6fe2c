"""Fills a list one place after another, from its pins, its promotions and its ranking, within its caps.

Nothing here depends on the length that is asked for, so pages neither repeat nor skip.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import ior
from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.bitsets import flags_of
from vicino_engine.conditions.tree import Value
from vicino_engine.items.columns import Column
from vicino_engine.lists import PINNED, PROMOTED, SOURCE_BITS, Filters, Lists, Ranking, Scratch, new_lists
from vicino_engine.preferences import Profiles

# A ranking is read in stages, which double up to a limit. Each stage ranks only the items that
# could still be placed, so a cap that rejects most of the top costs one more ranking, and not a long one.
FIRST_STAGE, _LONGEST_STAGE = 40, 320

# An item's index, its score and its source.
Place = tuple[int, float, int]


class Share(NamedTuple):
    """A promotion: its share of the places, and the list's filters with its condition added."""

    share: float
    filters: Filters


class Cap(NamedTuple):
    """The most items that may have one value of a field."""

    column: Column
    most: int


class _Taken:
    """The items of one list, and how many have each capped value."""

    def __init__(self, caps: list[Cap]) -> None:
        self.items: set[int] = set()
        self.full: list[tuple[Column, Value]] = []  # the values that have reached their cap, in that order
        self._caps = [(cap.column.cells, cap.most, dict[Value, int](), cap.column) for cap in caps]

    def take(self, item: int) -> bool:
        """Count the item in, unless it is in already or a cap forbids it."""
        if item in self.items:
            return False
        for cells, most, counts, _ in self._caps:
            for value in cell if isinstance(cell := cells[item], tuple) else (cell,):
                if counts.get(value) == most:
                    return False
        for cells, most, counts, column in self._caps:
            for value in cell if isinstance(cell := cells[item], tuple) else (cell,):
                counts[value] = held = counts.get(value, 0) + 1
                if held == most:
                    self.full.append((column, value))
        self.items.add(item)
        return True

    def narrow(self, filters: Filters, known: int) -> Filters:
        """The filters without the items that a cap forbids by now. They lack the first `known` of `full`."""
        count = len(filters.allowed)
        if len(self.full) > known:
            bits = (column.matching("==", [value], count) for column, value in self.full[known:])
            filters = filters.only(flags_of(~reduce(ior, bits), count))
            filters = filters._replace(
                excluded=read_only(filters.excluded[filters.allowed[filters.excluded]])
            )
        return filters


@dataclass
class Arrangement:
    """A ranking under the rules that decide places."""

    ranking: Ranking
    pins: list[tuple[int, int]]  # places and items, by place
    shares: list[Share]
    caps: list[Cap]
    dropped: tuple[int, ...]  # the sources that may not fill the list

    def __call__(
        self,
        filters: Filters,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        scratch: Scratch,
        lists: Lists,
    ) -> None:
        length, (items, scores, sources) = lists.scores.shape[1], lists
        # Without these, no item is passed over, so one stage is enough.
        depth = FIRST_STAGE if self.caps or self.dropped else length + len(self.pins)
        pins = [pin for pin in self.pins if pin[1] not in filters.excluded]
        every = [filters, *(one.filters._replace(excluded=filters.excluded) for one in self.shares)]
        stages = []
        for own in every:
            self.ranking(own, profiles, user_ids, scratch, stage := new_lists(len(user_ids), depth))
            stages.append([column.tolist() for column in stage])
        for row in range(len(user_ids)):
            taken, whose = _Taken(self.caps), (profiles, user_ids, scratch, row)
            streams = [
                self._stream([column[row] for column in stage], own, whose, taken, is_main=own is filters)
                for own, stage in zip(every, stages, strict=True)
            ]
            own_pins = [pin for pin in pins if pin[1] not in profiles.excluded[row : row + 1]]
            best_item, best_score, _ = (column[row][0] for column in stages[0])
            places = self._places(streams, own_pins, taken, length, best_score if best_item >= 0 else 0)
            if count := len(places):
                items[row, :count], scores[row, :count], sources[row, :count] = zip(*places, strict=True)
            if count < length:
                items[row, count:] = -1

    def _places(
        self,
        streams: list[Iterator[Place]],
        pins: list[tuple[int, int]],
        taken: _Taken,
        length: int,
        top: float,
    ) -> list[Place]:
        """One list. A pinned or promoted item has the score of the place above it, so scores still fall."""
        # Pins are counted first, so that no item above one uses up its cap.
        pins = [pin for pin in pins if taken.take(pin[1])][::-1]
        places: list[Place] = []
        given, score = [0] * len(self.shares), top
        while len(places) < length:
            is_pinned = pins and pins[-1][0] <= len(places) + 1
            if not is_pinned and given and (promoted := self._promoted(streams[1:], given, len(places) + 1)):
                places.append((promoted[0], score, promoted[2] & SOURCE_BITS | PROMOTED))
            elif not is_pinned and (ranked := next(streams[0], None)):
                places.append((ranked[0], score := min(score, ranked[1]), ranked[2]))
            elif pins:
                places.append((pins.pop()[1], score, PINNED))
            else:
                break
        return places

    def _promoted(self, streams: list[Iterator[Place]], given: list[int], place: int) -> Place | None:
        """The next item of the promotion that is owed most, if any is owed half a place."""
        owed = [
            round(share.share * place - count, 9) for share, count in zip(self.shares, given, strict=True)
        ]
        for number in sorted(range(len(owed)), key=owed.__getitem__, reverse=True):
            if owed[number] >= 0.5 and (found := next(streams[number], None)):
                given[number] += 1
                return found
        return None

    def _stream(
        self,
        stage: list[list],
        filters: Filters,
        whose: tuple[Profiles, Sequence[str | None], Scratch, int],
        taken: _Taken,
        is_main: bool,
    ) -> Iterator[Place]:
        """One profile's ranked items that may still be placed. Each is taken as it is given."""
        dropped, (profiles, user_ids, scratch, row) = self.dropped if is_main else (), whose
        known = 0
        while True:
            has_any = False
            for place in zip(*stage, strict=True):
                if place[0] < 0:
                    return
                if place[2] & SOURCE_BITS not in dropped:
                    has_any = True
                    if taken.take(place[0]):
                        yield place
            # The default ranker mixes fallbacks with the rest, so a short run of them is not the end.
            if not has_any and len(stage[0]) > FIRST_STAGE:
                return
            filters, known = taken.narrow(filters.without(np.array(stage[0])), known), len(taken.full)
            lists = new_lists(1, min(2 * len(stage[0]), _LONGEST_STAGE))
            self.ranking(filters, profiles.rows(row), user_ids[row : row + 1], scratch, lists)
            stage = [column[0].tolist() for column in lists]
