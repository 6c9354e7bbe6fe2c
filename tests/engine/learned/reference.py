"""The ranker's features in plain NumPy, with dense arrays and none of the kernels' tricks."""

from dataclasses import dataclass

import numpy as np

from vicino_core.limits import RECENT_EVENTS
from vicino_engine.methods.learned.feature_registry import (
    COMPARED_TRAITS,
    TABLE_NAMES,
    TRAITS,
    TRENDING_SCALES,
    VIEWS,
)

MINUTE, HOUR = 60e6, 3_600e6


@dataclass
class World:
    """What the kernels read, densely. `tables` are lists of (item, weight) per item, best first."""

    tables: list
    traits: np.ndarray  # items × TRAITS
    factors: np.ndarray
    terms: np.ndarray  # items × terms; odd terms are tags
    holder_order: np.ndarray  # the order in which a term lists its items
    event_items: np.ndarray  # the recent events that have happened, oldest first
    event_owners: np.ndarray
    now: int


def log2(values):
    """Exact at powers of two, and straight between them."""
    mantissa, exponent = np.frexp(values)
    return exponent + 2 * mantissa - 2


def seeds(preferences):
    """The 64 newest known items, and up to 300 with those that are as new as the last of them."""
    known = preferences[preferences["item"] >= 0]
    return known[known["timestamp"] >= known["timestamp"][:64].min(initial=2**62)][:300]


def seed_weights(world, seeds):
    """Seeds × views, and how many links each seed reads from a table."""
    times, popularity = seeds["timestamp"], world.traits[seeds["item"], 0]
    weights = np.empty((len(seeds), len(VIEWS)))
    for view, (fading, tilt) in enumerate([(0.5, 1), (0.85, 0), (0.97, -1), (0.98, 0)]):
        by_place = fading ** np.arange(len(seeds))
        for moment in np.unique(times):
            shares = 2.0 ** (tilt * popularity[times == moment])
            weights[times == moment, view] = by_place[times == moment].sum() * shares / shares.sum()
    weights[times < times.max(initial=0) - HOUR, VIEWS.index("sitting")] /= 2
    weights /= weights.sum(0)
    depths = (np.where(times > 0, 1_000, 20_000) * (weights @ [0.1, 0.4, 0.5, 0])).astype(int).clip(8)
    weights[:, :-1] *= np.clip(1 + 4 * seeds["strength"], 0, 1)[:, None]
    weights[:, -1] *= seeds["strength"]
    return weights, depths


def fresh_links(world, item):
    """What the last 8 who chose this item chose in the 8 steps after and before."""
    links, positions = np.zeros(len(world.traits)), np.flatnonzero(world.event_items == item)[-8:]
    for position in positions:
        own = np.flatnonzero(world.event_owners == world.event_owners[position])
        for near, weight in (own[own > position][:8], 2), (own[own < position][::-1][:8], 1.5):
            np.add.at(links, world.event_items[near], weight / (np.arange(len(near)) + 3))
    return links / np.sqrt(len(positions) + 1)


def term_links(world, item, depth, with_tags):
    """To all the holders of the item's rare words, and to the first 16 of each of its tags."""
    links = np.zeros(len(world.traits))
    for term in np.flatnonzero(world.terms[item]):
        holders = world.holder_order[world.terms[world.holder_order, term] > 0]
        weight = world.terms[item, term]
        if term % 2:
            weight, holders = weight * min(1, 16 / len(holders)) ** 0.5, holders[: 16 * with_tags]
        elif len(holders) > min(depth, 160):
            continue
        links[holders] += weight * world.terms[holders, term]
    return links


def evidence(world, seeds, depths):
    """By source, seeds × items: how closely each item goes with each seed."""
    items = seeds["item"]
    found = {name: np.zeros((len(items), len(world.traits))) for name in (*TABLE_NAMES, "fresh", "terms")}
    for seed, (item, depth) in enumerate(zip(items, depths, strict=True)):
        for name, table in zip(TABLE_NAMES, world.tables, strict=True):
            for neighbor, weight in table[item][:depth]:
                found[name][seed, neighbor] = weight
        found["fresh"][seed] = fresh_links(world, item) * (seed < 8)
        found["terms"][seed] = term_links(world, item, depth, seed < 4) ** 2
    words, tags = world.terms[:, ::2], world.terms[:, 1::2]
    cosines = {"title": words, "tags": tags, "taste": world.factors}
    return found | {name: vectors[items] @ vectors.T for name, vectors in cosines.items()}


def profile_features(world, preferences, clock):
    times = preferences["timestamp"]
    ages = times.max(initial=0) - times
    fading = 0.85 ** np.cumsum(np.diff(times, prepend=times[:1]) < 0)
    weights = np.where((fading >= 0.01) & (preferences["item"] >= 0), fading, 0)
    weights /= weights.sum() + 1e-9
    traits = dict(zip(COMPARED_TRAITS, weights @ world.traits[preferences["item"]], strict=False))
    return traits | {
        "length": log2(1 + len(times)),
        "empty": len(times) == 0,
        "absence": log2(1 + min((clock - times[0]) / MINUTE, 1e6)) if len(times) else 0,
        "sitting": log2(1 + np.sum(ages <= HOUR)),
        "basket": log2(1 + np.sum(ages == 0)),
        "pace": weights @ log2(1 + ages / 1e6),
        "bias": 1,
    }


def features(world, preferences, without_seed=None):
    """By name, a value per item. `preferences` are newest first."""
    count, chosen, found = len(world.traits), seeds(preferences), {}
    weights, depths = seed_weights(world, chosen)
    if without_seed is not None:
        weights[without_seed] = 0
    for source, links in evidence(world, chosen, depths).items():
        for view, sums in zip(VIEWS, weights.T @ links, strict=True):
            found[f"{source}.{view}"] = sums if source == "taste" else np.sign(sums) * np.sqrt(np.abs(sums))

    since = np.arange(len(world.event_items), 0, -1)
    for scale in TRENDING_SCALES:
        found[f"trending.{scale}"] = log2(0.1 + np.bincount(world.event_items, np.exp(-since / scale), count))
    idle = np.full(count, RECENT_EVENTS)
    np.minimum.at(idle, world.event_items, since)
    found["trending.idle"] = log2(30 + idle)

    clock = preferences["timestamp"].max(initial=world.now)
    profile = profile_features(world, preferences, clock)
    found |= {f"profile.{name}": np.full(count, value) for name, value in profile.items()}
    found |= {f"item.{name}": column for name, column in zip(TRAITS, world.traits.T, strict=True)}
    for name in COMPARED_TRAITS:
        found[f"fit.{name}"] = np.abs(found[f"item.{name}"] - profile[name]) * (len(preferences) > 0)

    again = {
        "strength": preferences["strength"],
        "place": log2(2 + np.arange(len(preferences))),
        "time": log2(2 + (clock - preferences["timestamp"]) / MINUTE),
    }
    is_known = preferences["item"] >= 0
    for name, values in again.items():
        found[f"again.{name}"] = np.bincount(preferences["item"][is_known], values[is_known], count)
    return found
