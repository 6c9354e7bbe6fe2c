"""All that the default ranker knows of items, and the features that it makes of that."""

from typing import Any, NamedTuple

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.model.model import Arrays, Table
from vicino_core.native import inlined
from vicino_core.ranking.content import Content
from vicino_core.ranking.ranked import Ranked

TABLE_NAMES = ("walk", "ridge", "next")
# Sources of evidence. The linked ones lead from a profile's item to others, and so also find the shortlist.
LINKED_SOURCES = (*TABLE_NAMES, "fresh", "terms")
SOURCES = (*LINKED_SOURCES, "title", "tags", "taste")
# Each source is summed over these weightings of the profile.
VIEWS = ("last", "sitting", "lately", "liked")
# The first few are also compared with those of the profile's newest items.
TRAITS = ("popularity", "quality", "stage", "era", "age", "repeats", "unmet")
COMPARED_TRAITS = 5
PULSE_SCALES = (40, 300, 1_500, 4_000)  # in events
CONTEXT = ("length", "empty", "absence", "sitting", "basket", "pace")

FEATURES = (
    *(f"{source}.{view}" for source in SOURCES for view in VIEWS),
    *(f"trending.{scale}" for scale in (*PULSE_SCALES, "idle")),
    *(f"item.{trait}" for trait in TRAITS),
    *(f"fit.{trait}" for trait in TRAITS[:COMPARED_TRAITS]),
    *(f"again.{name}" for name in ("strength", "place", "time")),
    *(f"profile.{name}" for name in (*TRAITS[:COMPARED_TRAITS], *CONTEXT, "bias")),
)
FEATURE_COUNT, VIEW_COUNT, LINKED_COUNT = len(FEATURES), len(VIEWS), len(LINKED_SOURCES)
PULSE_AT, TRAITS_AT, FIT_AT, AGAIN_AT, PROFILE_AT = map(
    FEATURES.index,
    ("trending.40", "item.popularity", "fit.popularity", "again.strength", "profile.popularity"),
)


class Pulse(NamedTuple):
    """Everyone's events, oldest first, and each item's decayed counts over those that have happened."""

    events: np.ndarray
    levels: np.ndarray  # events × PULSE_SCALES: the item's counts just after the event
    latest: np.ndarray  # per item, the position of its latest event, or -1
    moment: np.ndarray  # how many of the events have happened, and the newest one's timestamp


class Signals(NamedTuple):
    tables: tuple[Table, ...]  # by TABLE_NAMES; rows are best first
    scales: np.ndarray  # what brings each table's best weights to about 1
    traits: np.ndarray  # a row per modelled item, and a last one for all others
    tastes: np.ndarray  # likewise; unit vectors that are close for items with like audiences
    content: Content
    pulse: Pulse
    boosts: np.ndarray  # per item, what its evidence is multiplied by when the shortlist is drawn


def signals_of(
    part: Arrays, tables: list[Table], content: Content, pulse: Pulse, boosts: np.ndarray
) -> Signals:
    read_only = Pulse(*map(frozen, pulse))
    return Signals(tuple(tables), part["scales"], part["traits"], part["tastes"], content, read_only, boosts)


def standing_demand(traits: np.ndarray) -> np.ndarray:
    """Per modelled item, and then for all others."""
    return np.float32(0.3) + np.float32(0.003) * np.exp2(traits[:, 0])


def boosts_of(standing: np.ndarray, trending: Ranked, item_count: int) -> np.ndarray:
    demand = np.pad(standing, (0, item_count + 1 - len(standing)), "edge")
    demand[trending.item_indices] += trending.scores
    return frozen(np.sqrt(np.sqrt(demand, out=demand), out=demand))


@inlined
def rough_log2(value: Any) -> np.float32:
    """Within 0.09 of log2, from the float's own bits. The network needs the shape, not the digits."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)
