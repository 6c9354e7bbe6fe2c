"""The network's inputs for a shortlist. Training and serving both get them here."""

import numpy as np

from vicino_core.events import MICROSECONDS
from vicino_core.limits import RECENT_EVENTS
from vicino_core.model.model import Table
from vicino_core.native import inner, kernel, loop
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
    TABLE_NAMES,
    TASTE_SIZE,
    TRAITS,
    TRAITS_AT,
    VIEW_COUNT,
    Signals,
    rough_log2,
)

_TERMS_AT = LINKED_COUNT * VIEW_COUNT
TASTE_AT = _TERMS_AT + 2 * VIEW_COUNT
_NEGLIGIBLE = 1e-5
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
        _add_links(seeds, columns, np.zeros(len(items) + 1, np.float32), features)
        _add_terms(seeds.items, seeds.weights, items, signals.content.terms, features)
        _add_tastes(seeds.items, seeds.weights, items, signals.tastes, features)
    # The tenth piece of evidence says less than the first.
    evidence = features.reshape(-1)[: TASTE_AT * features.shape[1]]
    for place in range(len(evidence)):
        evidence[place] = np.copysign(np.sqrt(np.abs(evidence[place])), evidence[place])
    _add_facts(opinions, items, signals, columns, np.zeros(FEATURE_COUNT - PROFILE_AT, np.float32), features)
    for item in items:
        columns[item] = 0
    return features


@loop
def _add_facts(
    opinions: np.ndarray,
    items: np.ndarray,
    signals: Signals,
    columns: np.ndarray,
    profile: np.ndarray,
    features: np.ndarray,
) -> None:
    """The features that are not evidence: of the items, of the profile, and of how they fit."""
    _, levels, latest, moment = signals.pulse
    traits, unmet = signals.traits, len(signals.traits) - 1
    clock = max(moment[1], opinions[0].timestamp if len(opinions) else 0)
    _profile(opinions, traits, clock, profile)
    for place, item in enumerate(items):
        idle = min(moment[0] - latest[item], RECENT_EVENTS) if latest[item] >= 0 else RECENT_EVENTS
        for scale in range(len(PULSE_SCALES)):
            level = levels[item, scale] * DECAY[idle, scale] * np.float32(idle < RECENT_EVENTS)
            features[PULSE_AT + scale, place + 1] = rough_log2(level + np.float32(0.1))
        features[TRAITS_AT - 1, place + 1] = rough_log2(idle + 30)
        for trait in range(_TRAIT_COUNT):
            features[TRAITS_AT + trait, place + 1] = traits[min(item, unmet), trait]
    for trait in range(COMPARED_TRAITS if len(opinions) else 0):
        usual = profile[trait]
        for column in range(features.shape[1]):
            features[FIT_AT + trait, column] = abs(features[TRAITS_AT + trait, column] - usual)
    for number, value in enumerate(profile):
        for column in range(features.shape[1]):
            features[PROFILE_AT + number, column] = value

    for place, opinion in enumerate(opinions):
        own = int(columns[opinion.item]) if opinion.item >= 0 else 0
        if own:
            features[AGAIN_AT, own] = opinion.strength
            features[AGAIN_AT + 1, own] = rough_log2(place + 2)
            features[AGAIN_AT + 2, own] = rough_log2(2 + (clock - opinion.timestamp) / _MINUTE)


@loop
def _add_links(seeds: Seeds, columns: np.ndarray, cells: np.ndarray, features: np.ndarray) -> None:
    """Spread a seed's links over `cells`, one per column, so that adding them to a view is vectorised."""
    _, weights, bounds, linked, values = seeds
    for span in range(len(bounds) - 1):
        start, end = np.uint64(bounds[span]), np.uint64(bounds[span + 1])
        seed, source = divmod(span, LINKED_COUNT)
        if start == end:
            continue
        if source < len(TABLE_NAMES):
            # A table's row holds an item once. Stores to the dump do not wait for each other; sums would.
            for place in range(start, end):
                cells[np.uint32(np.int32(columns[linked[place]]))] = values[place]
        else:
            for place in range(start, end):
                cells[np.uint32(np.int32(columns[linked[place]]))] += values[place]
        # One title that is much alike, such as a sequel's, says more than many that share a word.
        for column in range(len(cells) if source == LINKED_COUNT - 1 else 0):
            cells[column] *= cells[column]
        for view in range(VIEW_COUNT):
            row, weight = np.uint64(source * VIEW_COUNT + view), weights[view, seed]
            for column in range(len(cells) if abs(weight) > _NEGLIGIBLE else 0):
                features[row, column] += weight * cells[column]
        for column in range(len(cells)):
            cells[column] = 0


@inner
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


@inner
def _add_tastes(
    seeds: np.ndarray, weights: np.ndarray, items: np.ndarray, tastes: np.ndarray, features: np.ndarray
) -> None:
    cosines = np.dot(np.dot(weights, _rows(tastes, seeds)), _rows(tastes, items).T)
    for view in range(VIEW_COUNT):
        for place in range(len(items)):
            features[TASTE_AT + view, place + 1] = cosines[view, place]


@inner
def _rows(tastes: np.ndarray, items: np.ndarray) -> np.ndarray:
    rows = np.empty((len(items), TASTE_SIZE), np.float32)
    for place, item in enumerate(items):
        row = np.uint64(min(item, len(tastes) - 1))
        for axis in range(tastes.shape[1]):
            rows[place, axis] = tastes[row, axis]
    return rows


@loop
def _profile(opinions: np.ndarray, traits: np.ndarray, clock: int, profile: np.ndarray) -> None:
    """The `profile.` features. They ignore ratings, so a better rating can only add evidence."""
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
