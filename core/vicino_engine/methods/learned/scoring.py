"""The default method in one compiled call: from profiles to candidates, features, scores and lists."""

import numpy as np

from vicino_core.numeric.hash_table import Lookup
from vicino_core.numeric.intrinsics import ordered_bits
from vicino_core.numeric.jit import jit_fastmath, jit_inline, jit_inner_fastmath
from vicino_engine.event_weights import EventWeights
from vicino_engine.lists import LOOSE, PERSONAL, POPULAR, TRENDING, Filters, Lists, Scratch
from vicino_engine.methods.learned.candidates import generate_candidates
from vicino_engine.methods.learned.feature_inputs import FeatureInputs
from vicino_engine.methods.learned.feature_registry import FACTORS_AT, NEXT_AT
from vicino_engine.methods.learned.features import compute_features
from vicino_engine.methods.learned.liking import Liking, favour_liked, fetch_liking, user_vector
from vicino_engine.methods.learned.network import Network, logits_of
from vicino_engine.methods.learned.profile import Profile, profile_of
from vicino_engine.methods.learned.rejections import repel
from vicino_engine.pipeline.top_n import mark_excluded, mark_unwanted
from vicino_engine.preferences import Profiles

_GREATEST_LOGIT = 60.0  # keeps scores inside float32


@jit_fastmath
def rank_by_network(
    profiles: Profiles,
    event_weights: EventWeights,
    lookup: Lookup,
    inputs: FeatureInputs,
    network: Network,
    liking: Liking,
    filters: Filters,
    scratch: Scratch,
    lists: Lists,
) -> None:
    """Write each profile's list: its candidates, in the order of the network's scores."""
    for row in range(len(profiles.starts)):
        records = profiles.records[profiles.starts[row] : profiles.ends[row]]
        profile = profile_of(records, event_weights, lookup, inputs, filters.exclude_seen)
        mark_unwanted(profile.seen, filters, scratch.marked, True)
        mark_excluded(profiles, row, scratch.marked, True)
        best, scores, sources = lists.item_indices[row], lists.scores[row], lists.sources[row]
        user, count, ceiling = user_vector(profile.seen, event_weights, liking), 0, _GREATEST_LOGIT
        # A long list takes one round of candidates after another, so its start is the same at any length.
        while count < len(best):
            items, features = _next_candidates(profile, inputs, filters, scratch)
            if not len(items):
                break
            fetch_liking(liking, items)
            logits, shift = logits_of(network, features), 0.0
            favour_liked(user, liking, inputs.activity, items, logits)
            repel(profile.seen, inputs.tables[0], items, scratch.scores, logits)
            for taken in range(min(len(items), len(best) - count)):
                top = _best_place(logits, items, filters.ties)
                shift = shift if taken else min(0.0, ceiling - logits[top])
                ceiling = max(logits[top] + shift, -_GREATEST_LOGIT)
                best[count], scores[count], logits[top] = items[top], np.exp(ceiling), -np.inf
                sources[count] = TRENDING if inputs.activity.latest[items[top]] >= 0 else POPULAR
                for feature in range(FACTORS_AT):
                    if features[top, feature] > 0:
                        sources[count] = PERSONAL if feature < NEXT_AT else LOOSE
                        break
                scratch.marked[items[top]] = True
                count += 1
        mark_unwanted(profile.seen, filters, scratch.marked, False)
        mark_excluded(profiles, row, scratch.marked, False)
        for place in range(len(best)):
            if place < count:
                scratch.marked[best[place]] = False
            else:
                best[place] = -1


@jit_fastmath
def first_candidates(
    records: np.ndarray,
    event_weights: EventWeights,
    lookup: Lookup,
    inputs: FeatureInputs,
    filters: Filters,
    scratch: Scratch,
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates that `rank_by_network` scores first for a profile, and their features: for training."""
    profile = profile_of(records, event_weights, lookup, inputs, filters.exclude_seen)
    mark_unwanted(profile.seen, filters, scratch.marked, True)
    items, features = _next_candidates(profile, inputs, filters, scratch)
    mark_unwanted(profile.seen, filters, scratch.marked, False)
    return items, features


@jit_inline
def _next_candidates(
    profile: Profile, inputs: FeatureInputs, filters: Filters, scratch: Scratch
) -> tuple[np.ndarray, np.ndarray]:
    """A round of candidates among the unmarked items, and a row of features for each."""
    items = generate_candidates(profile, inputs.boosts, filters, scratch)
    return items, compute_features(profile, items, inputs, scratch.scores)


@jit_inner_fastmath
def _best_place(logits: np.ndarray, items: np.ndarray, ties: np.ndarray) -> int:
    """The place of the greatest logit.

    They are compared as integers, which vector instructions do fastest.
    """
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
