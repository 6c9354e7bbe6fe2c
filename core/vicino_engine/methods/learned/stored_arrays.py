"""Reads a stored ranker by the names of its features, so that it outlives additions to the registry."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vicino_core.errors import VicinoError
from vicino_core.models.model import FACTORS_ARRAY, Arrays, Model
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import EMPTY_MATRIX, Csr
from vicino_engine.methods.learned.feature_registry import FEATURES, PADDING, TABLE_NAMES, TRAITS

# Models from before manifests named their features.
_FORMAT_1_FEATURES = [
    f"{signal}.{name}"
    for signals, names in (
        ("walk ridge next fresh terms title tags taste", "last sitting lately liked"),
        ("trending", "40 300 1500 4000 idle"),
        ("item", "popularity quality stage era age repeats unmet"),
        ("fit", "popularity quality stage era age"),
        ("again", "strength place time"),
        ("profile", "popularity quality stage era age length empty absence sitting basket pace bias"),
    )
    for signal in signals.split()
    for name in names.split()
]


class StoredRanker(NamedTuple):
    """A model's part `auto` and its tables, in the order of today's registry."""

    arrays: Arrays
    tables: list[Csr]

    @classmethod
    def of(cls, model: Model) -> StoredRanker:
        """What the model lacks is zero: a feature's weight, a trait's values, a table's links."""
        part, names = model.parts["auto"], model.manifest.features or _FORMAT_1_FEATURES
        if unknown := set(names) - {*FEATURES, PADDING}:
            raise VicinoError(
                f"Model {model.manifest.version} has the feature {min(unknown)}, which this release lacks. "
                "Upgrade Vicino, or run `vicino build`."
            )
        signals = list(dict.fromkeys(name.partition(".")[0] for name in names))
        traits = [name.removeprefix("item.") for name in names if name.startswith("item.")]
        arrays = {
            "contexts": read_only(np.zeros_like(part[FACTORS_ARRAY][:1])),
            **part,
            "scales": _by_name(part["scales"], signals[: len(part["scales"])], TABLE_NAMES),
            "traits": _by_name(part["traits"], traits, TRAITS),
            **{key: _by_name(part[key], names, FEATURES) for key in ("network", "network_with_seen")},
        }
        return cls(arrays, [model.table(name) if name in signals else EMPTY_MATRIX for name in TABLE_NAMES])


def _by_name(array: np.ndarray, stored: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """With its last axis, which goes by the `stored` names, going by the `wanted` ones."""
    if tuple(stored) == tuple(wanted):
        return array
    columns = [stored.index(name) if name in stored else len(stored) for name in wanted]
    return read_only(np.concatenate([array, np.zeros_like(array[..., :1])], axis=-1)[..., columns])
