"""The network's inputs for a shortlist. Training and serving both get them here."""

import numpy as np

from vicino_core.events import MICROSECONDS
from vicino_core.limits import RECENT_EVENTS
from vicino_core.model.model import Table
from vicino_core.ranking.auto.pulse import DECAY
from vicino_core.ranking.auto.seeds import SITTING, Seeds
from vicino_core.ranking.auto.signals import (
    AGAIN_AT,
    COMPARED_TRAITS,
    FEATURE_COUNT,
    FIT_AT,
    LINKED_COUNT,
    PROFILE_AT,
    PULSE_AT,
    PULSE_SCALES,
    TASTE_SIZE,
    TRAITS,
    TRAITS_AT,
    VIEW_COUNT,
    Signals,
    kernel,
    rough_log2,
)

_TERMS_AT = LINKED_COUNT * VIEW_COUNT
TASTE_AT = _TERMS_AT + 2 * VIEW_COUNT
_TERM_CELLS = 2_048
_TRAIT_COUNT, _MINUTE = len(TRAITS), 60 * MICROSECONDS


@kernel
def describe(
    opinions: np.ndarray, seeds: Seeds, items: np.ndarray, signals: Signals, columns: np.ndarray
) -> np.ndarray:
    """FEATURES × (1 + items). Column 0 is a dump: links to all other items land there, which saves a branch.

    `columns` is a zeroed float per item, and is left so.
    """
    features = np.zeros((FEATURE_COUNT, len(items) + 1), np.float32)
    for place, item in enumerate(items):
        columns[item] = place + 1
    if len(seeds.items):
        _add_links(seeds, columns, features)
        _add_terms(seeds.items, seeds.weights, items, signals.content.terms, features)
        _add_tastes(seeds.items, seeds.weights, items, signals.tastes, features)
    # The tenth piece of evidence says less than the first.
    evidence = features.reshape(-1)[: TASTE_AT * features.shape[1]]
    for place in range(len(evidence)):
        evidence[place] = np.copysign(np.sqrt(np.abs(evidence[place])), evidence[place])

    _, levels, latest, moment = signals.pulse
    traits, unmet = signals.traits, len(signals.traits) - 1
    clock = max(moment[1], opinions[0].timestamp if len(opinions) else 0)
    profile = _profile(opinions, traits, clock)
    for place, item in enumerate(items):
        idle = min(moment[0] - latest[item], RECENT_EVENTS) if latest[item] >= 0 else RECENT_EVENTS
        for scale in range(len(PULSE_SCALES)):
            level = levels[item, scale] * DECAY[idle, scale] * np.float32(idle < RECENT_EVENTS)
            features[PULSE_AT + scale, place + 1] = rough_log2(level + np.float32(0.1))
        features[TRAITS_AT - 1, place + 1] = rough_log2(idle + 30)
        for trait in range(_TRAIT_COUNT):
            features[TRAITS_AT + trait, place + 1] = traits[min(item, unmet), trait]
    for column in range(features.shape[1] if len(seeds.items) else 0):
        for trait in range(COMPARED_TRAITS):
            features[FIT_AT + trait, column] = abs(features[TRAITS_AT + trait, column] - profile[trait])
    for number, value in enumerate(profile):
        for column in range(features.shape[1]):
            features[PROFILE_AT + number, column] = value

    for place, opinion in enumerate(opinions):
        own = int(columns[opinion.item]) if opinion.item >= 0 else 0
        if own:
            features[AGAIN_AT, own] = opinion.strength
            features[AGAIN_AT + 1, own] = rough_log2(place + 2)
            features[AGAIN_AT + 2, own] = rough_log2(2 + (clock - opinion.timestamp) / _MINUTE)
    for item in items:
        columns[item] = 0
    return features


@kernel
def _add_links(seeds: Seeds, columns: np.ndarray, features: np.ndarray) -> None:
    width, linked, values = features.shape[1], seeds.linked, seeds.values
    spread = np.zeros((len(seeds.items), LINKED_COUNT * width), np.float32)
    cells = spread.reshape(-1)
    for span in range(len(seeds.bounds) - 1):
        start, end, row = np.uint64(seeds.bounds[span]), np.uint64(seeds.bounds[span + 1]), span * width
        if span % LINKED_COUNT < LINKED_COUNT - 2:
            # A table's row holds an item once. Stores to the dump do not wait for each other; sums would.
            for place in range(start, end):
                cells[np.uint64(row + np.int32(columns[linked[place]]))] = values[place]
        else:
            for place in range(start, end):
                cells[np.uint64(row + np.int32(columns[linked[place]]))] += values[place]
    sums = np.dot(seeds.weights, spread)
    for row in range(_TERMS_AT):
        first = row // VIEW_COUNT * width
        for column in range(width):
            features[row, column] = sums[row % VIEW_COUNT, np.uint64(first + column)]


@kernel
def _add_terms(
    seeds: np.ndarray, weights: np.ndarray, items: np.ndarray, terms: Table, features: np.ndarray
) -> None:
    """Cosines of titles and of tags. Where two terms want one cell, the newer seed's keeps it."""
    owners, sums = np.zeros(_TERM_CELLS, np.int32), np.empty((_TERM_CELLS, VIEW_COUNT), np.float32)
    indptr, term_indices, values = terms
    for seed, item in enumerate(seeds):
        for place in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
            cell = np.uint32(term_indices[place] & (_TERM_CELLS - 1))
            if not owners[cell]:
                owners[cell] = term_indices[place] + 1
                for view in range(VIEW_COUNT):
                    sums[cell, view] = 0
            if owners[cell] == term_indices[place] + 1:
                for view in range(VIEW_COUNT):
                    sums[cell, view] += weights[view, seed] * values[place]
    for column, item in enumerate(items):
        for place in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
            cell = np.uint32(term_indices[place] & (_TERM_CELLS - 1))
            if owners[cell] == term_indices[place] + 1:
                row = _TERMS_AT + (term_indices[place] & 1) * VIEW_COUNT
                for view in range(VIEW_COUNT):
                    features[row + view, column + 1] += sums[cell, view] * values[place]


@kernel
def _add_tastes(
    seeds: np.ndarray, weights: np.ndarray, items: np.ndarray, tastes: np.ndarray, features: np.ndarray
) -> None:
    cosines = np.dot(np.dot(weights, _rows(tastes, seeds)), _rows(tastes, items).T)
    for view in range(VIEW_COUNT):
        for place in range(len(items)):
            features[TASTE_AT + view, place + 1] = cosines[view, place]


@kernel
def _rows(tastes: np.ndarray, items: np.ndarray) -> np.ndarray:
    rows = np.empty((len(items), TASTE_SIZE), np.float32)
    for place, item in enumerate(items):
        row = np.uint64(min(item, len(tastes) - 1))
        for axis in range(tastes.shape[1]):
            rows[place, axis] = tastes[row, axis]
    return rows


@kernel
def _profile(opinions: np.ndarray, traits: np.ndarray, clock: int) -> np.ndarray:
    """The `profile.` features. They ignore ratings, so a better rating can only add evidence."""
    profile = np.zeros(FEATURE_COUNT - PROFILE_AT, np.float32)
    newest = opinions[0].timestamp if len(opinions) else clock
    sitting = basket = 0
    pace, total, fading = 0.0, 1e-9, 1.0
    for place, opinion in enumerate(opinions):
        age = newest - opinion.timestamp
        if age > SITTING and fading < 0.01:
            break
        sitting, basket = sitting + (age <= SITTING), basket + (age == 0)
        fading *= 0.85 if place and opinion.timestamp < opinions[place - 1].timestamp else 1.0
        if fading >= 0.01 and opinion.item >= 0:
            pace, total = pace + fading * rough_log2(1 + age / MICROSECONDS), total + fading
            for trait in range(COMPARED_TRAITS):
                profile[trait] += fading * traits[min(opinion.item, len(traits) - 1), trait]
    for trait in range(COMPARED_TRAITS):
        profile[trait] /= total
    profile[COMPARED_TRAITS] = rough_log2(1 + len(opinions))
    profile[COMPARED_TRAITS + 1] = len(opinions) == 0
    profile[COMPARED_TRAITS + 2] = rough_log2(1 + min((clock - newest) / _MINUTE, 1e6))
    profile[COMPARED_TRAITS + 3] = rough_log2(1 + sitting)
    profile[COMPARED_TRAITS + 4] = rough_log2(1 + basket)
    profile[COMPARED_TRAITS + 5] = pace / total
    profile[COMPARED_TRAITS + 6] = 1
    return profile
