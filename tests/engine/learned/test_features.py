"""The compiled features against their NumPy reference, on seeded random catalogues and profiles."""

import numpy as np
import pytest
from scipy import sparse

from tests.engine.learned import reference
from vicino_batch.training.ranker.fitting import logits
from vicino_core.events.rating_scale import Scale
from vicino_core.events.records import RECORD, item_keys, type_code
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.hash_table import lookup_of
from vicino_core.settings import Settings
from vicino_engine.event_weights import event_weights_of
from vicino_engine.items.content import Content
from vicino_engine.items.trust import WeighedEvents
from vicino_engine.lists import NO_SCORED_ITEMS, Filters, new_scratch
from vicino_engine.methods.learned.candidates import CANDIDATE_COUNT, generate_candidates
from vicino_engine.methods.learned.contributions import seed_contributions
from vicino_engine.methods.learned.feature_inputs import feature_inputs_of
from vicino_engine.methods.learned.feature_registry import (
    FEATURE_COUNT,
    FEATURES,
    LINKED_SOURCES,
    PADDING,
    TABLE_NAMES,
    TRAITS,
)
from vicino_engine.methods.learned.features import compute_features
from vicino_engine.methods.learned.network import UNITS, packed
from vicino_engine.methods.learned.profile import profile_of
from vicino_engine.methods.learned.recent_activity import advance, index_activity

ITEMS, TERMS, NOW = 400, 240, 1_700_000_000 * 10**6
KEYS = item_keys(map(str, range(ITEMS)))
LOOKUP, WEIGHTS = lookup_of(KEYS), event_weights_of(Scale(1, 5, 4), Settings())


@pytest.fixture(scope="module")
def world():
    random = np.random.default_rng(0)

    def row():
        length = random.integers(30)
        weights = np.sort(random.random(length, np.float32))[::-1]
        return list(zip(random.choice(ITEMS, length, replace=False), weights, strict=True))

    # From rare words to tags that half of the items have.
    has_term = random.random((ITEMS, TERMS)) < np.geomspace(0.005, 0.5, TERMS)
    has_term &= np.arange(TERMS) % 4 == np.arange(TERMS) // 4 % 4  # a term's number is of one kind only
    return reference.World(
        tables=[[row() for _ in range(ITEMS)] for _ in TABLE_NAMES],
        traits=random.random((ITEMS, len(TRAITS)), np.float32) * 3,
        factors=random.standard_normal((ITEMS, 32), np.float32) / 6,
        contexts=random.standard_normal((ITEMS, 32), np.float32) / 6,
        terms=has_term * random.random((ITEMS, TERMS), np.float32),
        holder_order=random.permutation(ITEMS),
        events=WeighedEvents(
            item_indices=(random.random(3_000) ** 3 * (ITEMS - 50)).astype(np.int32),
            owners=random.integers(150, size=3_000).astype(np.uint64),
            timestamps=np.arange(3_000),
            strengths=random.choice(np.float32([-0.25, -0.1, 0.3, 1]), 3_000),
            weights=random.choice(np.float32([1 / 16, 0.25, 1]), 3_000),
            trusted=random.random(3_000) < 0.8,
            verdicts=np.full(3_000, np.nan, np.float32),
        ),
        now=NOW,
    )


@pytest.fixture(scope="module")
def inputs(world):
    def table(rows):
        items, weights = zip(*(link for row in rows for link in row), strict=True)
        return Csr.of(np.cumsum([0, *map(len, rows)]), items, 2 * np.array(weights), ITEMS)

    holders = sparse.csr_matrix(world.terms[world.holder_order].T)
    content = Content(
        Csr.from_scipy(sparse.csr_matrix(world.terms)),
        Csr.of(holders.indptr, world.holder_order[holders.indices], holders.data, ITEMS),
    )
    # A replay's later events are indexed too, and must not count.
    activity = index_activity(WeighedEvents(*(read_only(np.tile(c, 2)) for c in world.events)), ITEMS, 32)
    advance(activity, read_only(world.factors), len(world.events.weights), NOW)
    arrays = {"scales": np.full(len(TABLE_NAMES), 0.5), "traits": world.traits, "tastes": world.factors}
    arrays["contexts"] = world.contexts
    arrays = {name: read_only(array, np.float32) for name, array in arrays.items()}
    boosts = read_only(np.ones(ITEMS + 1), np.float32)
    return feature_inputs_of(arrays, [*map(table, world.tables)], content, activity, boosts)


def history(length, gaps, seed):
    """Records, with repeats and a few items that the model lacks. Without `gaps` it is undated."""
    random, records = np.random.default_rng(seed), np.zeros(length, RECORD)
    records["key"] = np.where(
        random.random(length) < 0.1,
        np.arange(length, dtype=np.uint64),
        KEYS[random.permutation(ITEMS)[:length]],
    )
    records["rating"] = random.choice([1, 3, 4, 5, np.nan, np.nan], length)
    records["type"] = random.choice([type_code("view"), type_code("purchase")], length)
    if gaps:
        records = records.repeat(np.where(np.isnan(records["rating"]), random.integers(1, 12, length), 1))
        records = records[random.permutation(len(records))]
        records["timestamp"] = NOW + (seed - 1) * 10**9 - np.cumsum(random.choice(gaps, len(records))) * 10**6
    records["arrival"] = np.arange(len(records))[::-1]
    return read_only(records)


def read(inputs, records, exclude_seen=True):
    return profile_of(records, WEIGHTS, LOOKUP, inputs, exclude_seen)


def kept_times(records):
    """Per item, newest first, its newest eight distinct timestamps."""
    keys = dict.fromkeys(records["key"].tolist())
    return [np.unique(records["timestamp"][records["key"] == key])[::-1][:8].tolist() for key in keys]


def rows_of(found):
    assert found.keys() == set(FEATURES) - {PADDING}
    return np.stack([found.get(name, np.zeros(ITEMS)) for name in FEATURES], 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gaps", [None, [30], [0, 0, 5, 4_000, 10**6]], ids=["undated", "sitting", "mixed"])
@pytest.mark.parametrize("length", [0, 1, 7, 90, 380])
def test_the_features_are_those_of_the_reference(world, inputs, length, gaps, seed):
    records, scratch = history(length, gaps, seed), np.zeros(ITEMS, np.float32)
    profile, times = read(inputs, records, exclude_seen=not seed), kept_times(records) if seed else None
    items = np.random.default_rng(seed).permutation(ITEMS)[:CANDIDATE_COUNT].astype(np.int32)
    found = compute_features(profile, items, inputs, scratch)
    for name, own, expected in zip(
        FEATURES, found.T, rows_of(reference.features(world, profile.seen, times))[items].T, strict=True
    ):
        np.testing.assert_allclose(own, expected, rtol=1e-3, atol=1e-3, err_msg=name)
    assert not scratch.any()


def test_a_contribution_is_the_fall_without_that_seed(world, inputs):
    profile, items = read(inputs, history(7, [30], 0)), np.arange(40, dtype=np.int32)
    network = np.random.default_rng(0).standard_normal((1 + UNITS, FEATURE_COUNT), np.float32) / 8
    falls = seed_contributions(profile, items, inputs, packed(network), np.zeros(ITEMS, np.float32))
    whole, *others = (
        logits(network, rows_of(reference.features(world, profile.seen, None, without_seed))[items])
        for without_seed in (None, *range(len(profile.seeds.items)))
    )
    np.testing.assert_allclose(falls, whole - np.array(others), atol=0.01)
    assert np.abs(falls).max() > 0.1


def test_the_candidates_are_the_best_linked_items_that_pass(world, inputs):
    profile, allowed = read(inputs, history(7, [30], 1)), np.arange(ITEMS) % 5 > 0
    chosen = reference.seeds(profile.preferences)
    weights, depths = reference.seed_weights(world, chosen)
    links = reference.evidence(world, chosen, depths)
    links["terms"] **= 0.5
    scores = allowed * sum(weights @ [0.2, 1, 1, 0] @ links[s.name] * s.pull for s in LINKED_SOURCES)
    nothing, ties = NO_SCORED_ITEMS, read_only(np.arange(ITEMS))
    filters = Filters(read_only(allowed), nothing.item_indices, True, ties, nothing, nothing)
    items = generate_candidates(profile, inputs.boosts, filters, new_scratch(ITEMS))
    assert (len(set(items.tolist())), allowed[items].all()) == (100, True)
    # Scores are told apart to an eighth of an octave.
    assert 1.126 * scores[items].min() >= np.delete(scores, items).max() > 0
