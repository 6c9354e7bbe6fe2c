"""The one compiled call: from profiles to lists."""

import numpy as np

from vicino_core.native import kernel, loop, ordered_bits
from vicino_core.ranking.auto.features import TASTE_AT, describe
from vicino_core.ranking.auto.network import logits_of
from vicino_core.ranking.auto.seeds import seeds_of
from vicino_core.ranking.auto.shortlist import shortlist
from vicino_core.ranking.auto.signals import Signals
from vicino_core.ranking.lookup import Lookup
from vicino_core.ranking.profile import Profiles, condense, weighty
from vicino_core.ranking.steps import PERSONAL, POPULAR, TRENDING, Choice, Lists, Scratch, mark_unwanted
from vicino_core.taste import Taste

_GREATEST_LOGIT = 60.0  # keeps scores inside float32


@kernel
def rank_by_network(
    profiles: Profiles,
    taste: Taste,
    lookup: Lookup,
    signals: Signals,
    network: np.ndarray,
    choice: Choice,
    scratch: Scratch,
    lists: Lists,
) -> None:
    for row in range(len(profiles.starts)):
        seen = condense(profiles.records[profiles.starts[row] : profiles.ends[row]], taste, lookup)
        opinions = weighty(seen)
        seeds = seeds_of(opinions, signals)
        best, scores, sources = lists.item_indices[row], lists.scores[row], lists.sources[row]
        mark_unwanted(seen, choice, scratch.marked, True)
        count, ceiling = 0, _GREATEST_LOGIT
        # A long list takes one shortlist after another, so its start does not depend on its length.
        while count < len(best):
            items = shortlist(opinions, seeds, signals.boosts, choice, scratch)
            if not len(items):
                break
            features = describe(opinions, seeds, items, signals, scratch.scores)
            logits, shift = logits_of(network, features), 0.0
            for taken in range(min(len(items), len(best) - count)):
                top = _best_place(logits, items, choice.ties)
                shift = shift if taken else min(0.0, ceiling - logits[top])
                ceiling = max(logits[top] + shift, -_GREATEST_LOGIT)
                best[count], scores[count], logits[top] = items[top], np.exp(ceiling), -np.inf
                sources[count] = TRENDING if signals.pulse.latest[items[top]] >= 0 else POPULAR
                for feature in range(TASTE_AT):
                    if features[top, feature] > 0:
                        sources[count] = PERSONAL
                scratch.marked[items[top]] = True
                count += 1
        mark_unwanted(seen, choice, scratch.marked, False)
        for place in range(len(best)):
            if place < count:
                scratch.marked[best[place]] = False
            else:
                best[place] = -1


@loop
def _best_place(logits: np.ndarray, items: np.ndarray, ties: np.ndarray) -> int:
    """As integers that order as the floats do, the greatest is found by vector instructions."""
    greatest = np.int32(-(2**31))
    for place in range(len(logits)):
        greatest = max(greatest, ordered_bits(logits[place]))
    top, matches = np.int32(0), np.int32(0)
    for place in range(len(logits)):
        is_best = ordered_bits(logits[place]) == greatest
        top, matches = max(top, np.int32(place * is_best)), np.int32(matches + is_best)
    for place in range(len(logits) if matches > 1 else 0):
        if logits[place] == logits[top] and ties[items[place]] < ties[items[top]]:
            top = np.int32(place)
    return int(top)
