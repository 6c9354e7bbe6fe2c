"""All that the ranker's features are made from, besides the profile."""

from typing import Any, NamedTuple

import numpy as np

from vicino_core.models.model import FACTORS_ARRAY, Arrays
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_inline
from vicino_engine.items.content import Content
from vicino_engine.lists import ScoredItems
from vicino_engine.methods.learned.recent_activity import RecentActivity


class FeatureInputs(NamedTuple):
    """The model's tables and item arrays, the catalogue's terms and the recent activity."""

    tables: tuple[Csr, ...]  # by TABLE_NAMES; rows are best first
    scales: np.ndarray  # what brings each table's best weights to about 1
    traits: np.ndarray  # a row per modelled item, and a last one for all others
    factors: np.ndarray  # likewise; unit vectors that are close for items with like audiences
    contexts: np.ndarray  # likewise, or one row of zeros; the mean taste of owners just before they chose it
    content: Content
    activity: RecentActivity
    boosts: np.ndarray  # per item, what its evidence is multiplied by in candidate generation


def feature_inputs_of(
    part: Arrays, tables: list[Csr], content: Content, activity: RecentActivity, boosts: np.ndarray
) -> FeatureInputs:
    """The inputs, from a model's part `auto` and from what changes while it is served."""
    activity = RecentActivity(*map(read_only, activity))
    arrays = part["scales"], part["traits"], part[FACTORS_ARRAY], part["contexts"]
    return FeatureInputs(tuple(tables), *arrays, content, activity, boosts)


def standing_demand(traits: np.ndarray) -> np.ndarray:
    """How much each modelled item is wanted by its popularity alone, and then a value for all others."""
    return np.float32(0.3) + np.float32(0.003) * np.exp2(traits[:, 0])


def boosts_of(standing: np.ndarray, trending: ScoredItems, item_count: int) -> np.ndarray:
    """Per item, the factor by which popularity and trending favour it in candidate generation."""
    demand = np.pad(standing, (0, item_count + 1 - len(standing)), "edge")
    demand[trending.item_indices] += trending.scores
    return read_only(np.sqrt(np.sqrt(demand, out=demand), out=demand))


@jit_inline
def rough_log2(value: Any) -> np.float32:
    """log2 to within 0.09, from the float's own bits. The network needs the shape, not the digits."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)
