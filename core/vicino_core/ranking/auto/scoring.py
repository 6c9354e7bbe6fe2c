"""The one compiled call: from profiles to lists."""

import numpy as np

from vicino_core.native import kernel
from vicino_core.ranking.auto.features import TASTE_AT, describe
from vicino_core.ranking.auto.seeds import seeds_of
from vicino_core.ranking.auto.shortlist import shortlist
from vicino_core.ranking.auto.signals import Signals
from vicino_core.ranking.lookup import Lookup
from vicino_core.ranking.profile import Profiles, condense
from vicino_core.ranking.steps import PERSONAL, POPULAR, TRENDING, Choice, Lists, Scratch, mark_unwanted
from vicino_core.taste import Taste

_GREATEST_LOGIT = 60.0  # keeps scores inside float32


@kernel
def logits_of(network: np.ndarray, features: np.ndarray) -> np.ndarray:
    """One hidden layer. Row 0 is linear; of the rectified rest, odd rows add and even ones subtract."""
    hidden = np.dot(network, features)
    logits = hidden[0]
    for unit in range(1, len(hidden)):
        sign = np.float32(1 if unit % 2 else -1)
        for column in range(len(logits)):
            logits[column] += sign * max(hidden[unit, column], np.float32(0))
    return logits[1:]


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
        opinions = condense(profiles.records[profiles.starts[row] : profiles.ends[row]], taste, lookup)
        seeds = seeds_of(opinions, signals)
        best, scores, sources = lists.item_indices[row], lists.scores[row], lists.sources[row]
        mark_unwanted(opinions, choice, scratch.marked, True)
        count, ceiling = 0, _GREATEST_LOGIT
        # A long list takes one shortlist after another, so its start does not depend on its length.
        while count < len(best):
            items = shortlist(opinions, seeds, signals.boosts, choice, scratch)
            if not len(items):
                break
            features = describe(opinions, seeds, items, signals, scratch.scores)
            logits, shift = logits_of(network, features), 0.0
            for taken in range(min(len(items), len(best) - count)):
                top = 0
                for place in range(len(items)):
                    if logits[place] >= logits[top] and (
                        logits[place] > logits[top] or choice.ties[items[place]] < choice.ties[items[top]]
                    ):
                        top = place
                shift = shift if taken else min(0.0, ceiling - logits[top])
                ceiling = max(logits[top] + shift, -_GREATEST_LOGIT)
                best[count], scores[count], logits[top] = items[top], np.exp(ceiling), -np.inf
                sources[count] = TRENDING if signals.pulse.latest[items[top]] >= 0 else POPULAR
                for feature in range(TASTE_AT):
                    if features[feature, top + 1] > 0:
                        sources[count] = PERSONAL
                scratch.marked[items[top]] = True
                count += 1
        mark_unwanted(opinions, choice, scratch.marked, False)
        for place in range(len(best)):
            if place < count:
                scratch.marked[best[place]] = False
            else:
                best[place] = -1
