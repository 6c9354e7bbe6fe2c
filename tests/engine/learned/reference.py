"""The ranker's features in plain NumPy, with dense arrays and none of the kernels' tricks."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from vicino_engine.items.trust import WeighedEvents
from vicino_engine.methods.learned.feature_registry import (
    COMPARED_TRAITS,
    FEATURES,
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
    contexts: np.ndarray
    terms: np.ndarray  # items × terms, whose kinds take turns: title, tags, vector, description
    holder_order: np.ndarray  # the order in which a term lists its items
    events: WeighedEvents  # the recent events that have happened, oldest first
    now: int

    @cached_property
    def activity(self):
        return activity(self)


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
    for view, (fading, tilt) in enumerate([(0.5, 1), (0.85, 0), (0.97, -1), (1.0, 0)]):
        by_place = fading ** np.arange(len(seeds))
        for moment in np.unique(times):
            shares = 2.0 ** (tilt * popularity[times == moment])
            weights[times == moment, view] = by_place[times == moment].sum() * shares / shares.sum()
    weights[times < times.max(initial=0) - HOUR, VIEWS.index("sitting")] /= 2
    weights /= weights.sum(0)
    depths = (np.where(times > 0, 1_000, 20_000) * (weights @ [0.1, 0.4, 0.5, 0])).astype(int).clip(8)
    weights[:, :-1] *= np.interp(seeds["strength"], [-0.25, -1e-9, 0, 0.3], [0, 1, 0, 1])[:, None]
    weights[:, -1] *= seeds["strength"]
    return weights, depths


def appeals(world):
    return np.interp(world.events.strengths, [-0.25, -1e-9, 0, 0.5], [0, 1, 0, 1])


def fresh_links(world, item):
    """What the last 8 trusted owners who chose this item chose in the 8 steps after and before."""
    events, links = world.events, np.zeros(len(world.traits))
    positions = np.flatnonzero((events.item_indices == item) & events.trusted)[-8:]
    for position in positions:
        own = np.flatnonzero(events.owners == events.owners[position])
        for near, weight in (own[own > position][:8], 2), (own[own < position][::-1][:8], 1.5):
            np.add.at(
                links, events.item_indices[near], weight * appeals(world)[near] / (np.arange(len(near)) + 3)
            )
    return links / np.sqrt(len(positions) + 1)


def activity(world):
    """The `trending.` features, and each item's crowd. Time is the events' weight, in whole steps."""
    events, count, size = world.events, *world.factors.shape
    scales, clocks = np.array([*TRENDING_SCALES, TRENDING_SCALES[-1]]), np.cumsum(events.weights, dtype=float)
    levels, crowds, tastes = (
        np.zeros((count, 5)),
        np.zeros((count, size)),
        defaultdict(lambda: np.zeros(size)),
    )
    last, idle, appeal = np.zeros(count), np.full(count, 8_000.0), appeals(world)
    for position, (item, owner, _, strength, weight, trusted, _) in enumerate(zip(*events, strict=True)):
        left, taste = np.exp(-int(clocks[position] - last[item]) / scales), tastes[owner]
        levels[item] = levels[item] * left + weight * np.array([1, 1, 1, 1, np.clip(-4 * strength, 0, 1)])
        crowds[item] *= left[-1] * (1 - 0.02 * weight)
        crowds[item] += appeal[position] * weight * taste / (np.linalg.norm(taste) + 1e-9)
        tastes[owner], last[item] = 0.65 * taste + world.factors[item], clocks[position]
        if trusted and weight >= 0.1:
            idle[item] = clocks[-1] - clocks[position]
    left = np.exp(-(clocks[-1] - last).astype(int)[:, None] / scales)
    crowds *= left[:, -1:]
    crowds /= np.linalg.norm(crowds, axis=1, keepdims=True) + 2
    found = dict(zip(TRENDING_SCALES, log2(0.1 + levels * left).T, strict=False))
    found |= {"idle": log2(30 + idle), "disliked": levels[:, 4] / (levels[:, 3] + 2)}
    return found | {"crowd": np.linalg.norm(crowds, axis=1)}, crowds


def term_links(world, item, depth, with_tags):
    """To all the holders of the item's rare words, and to the first 16 of each of its tags."""
    links = np.zeros(len(world.traits))
    for term in np.flatnonzero(world.terms[item]):
        holders = world.holder_order[world.terms[world.holder_order, term] > 0]
        weight = world.terms[item, term]
        if term % 4 == 1:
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
    for kind, name in enumerate(("title", "tags", "vector", "description")):
        found[name] = world.terms[items, kind::4] @ world.terms[:, kind::4].T
    broad = {"taste": world.factors, "context": world.contexts, "crowd": world.activity[1]}
    return found | {name: world.factors[items] @ vectors.T for name, vectors in broad.items()}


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


def habit_features(preferences, times, clock, is_known):
    """The `again.` features by item, and the number of baskets."""
    moments = np.unique([time for own in compress(times, is_known) for time in own])[::-1]
    basket_of = dict(zip(moments, np.cumsum(-np.diff(moments, prepend=moments[:1]) > HOUR), strict=True))
    rows = {}
    for place, (preference, own) in compress(enumerate(zip(preferences, times, strict=True)), is_known):
        baskets, firsts = np.unique([basket_of[time] for time in own], return_index=True)
        visits = np.array(own)[firsts]
        rows[preference["item"]] = {
            "strength": preference["strength"],
            "place": log2(2 + place),
            "time": log2(2 + (clock - own[0]) / MINUTE),
            "count": log2(len(baskets)),
            "lately": np.sqrt(np.sum(0.75**baskets)),
            "always": np.sqrt(np.sum(0.97**baskets)),
            "season": np.sqrt(np.sum(0.5 ** ((times[0][0] - visits) / (60 * 24 * HOUR)))),
            "baskets": log2(1 + baskets[0]),
            "span": log2(1 + baskets[-1]),
            "gap": log2(1 + (visits[0] - visits[:2][-1]) / MINUTE),
            "usual_gap": log2(1 + (own[0] - own[-1]) / max(len(baskets) - 1, 1) / MINUTE),
        }
    return rows, max(basket_of.values(), default=-1) + 1


def features(world, seen, times=None, without_seed=None):
    """By name, a value per item. `seen` are preferences, and `times` their timestamps, newest first."""
    is_evidence = ~seen["rejected"]
    preferences, count = seen[is_evidence], len(world.traits)
    chosen, found = (
        seeds(preferences),
        {name: np.zeros(count) for name in FEATURES if name.startswith("again.")},
    )
    weights, depths = seed_weights(world, chosen)
    for source, links in evidence(world, chosen, depths).items():
        is_broad, own = source in ("taste", "context", "crowd"), weights.copy()
        if without_seed is not None and not is_broad:
            own[without_seed] = 0
        for view, sums in zip(VIEWS, own.T @ links, strict=True):
            found[f"{source}.{view}"] = sums if is_broad else np.sign(sums) * np.sqrt(np.abs(sums))
    found |= {f"trending.{name}": values for name, values in world.activity[0].items()}

    clock = preferences["timestamp"].max(initial=world.now)
    profile = profile_features(world, preferences, clock) | {"baskets": 0, "repeats": 0}
    if times is not None and len(preferences):
        is_known = preferences["item"] >= 0
        rows, baskets = habit_features(preferences, [*compress(times, is_evidence)], clock, is_known)
        profile |= {
            "baskets": log2(1 + baskets),
            "repeats": sum(r["count"] > 0 for r in rows.values()) / len(preferences),
        }
        for item, row in rows.items():
            for name, value in row.items():
                found[f"again.{name}"][item] = value
    found |= {f"profile.{name}": np.full(count, value) for name, value in profile.items()}
    found |= {f"item.{name}": column for name, column in zip(TRAITS, world.traits.T, strict=True)}
    for name in COMPARED_TRAITS:
        found[f"fit.{name}"] = np.abs(found[f"item.{name}"] - profile[name]) * (len(preferences) > 0)
    return found
