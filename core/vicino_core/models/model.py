"""A model: a manifest, two id vocabularies, and named groups of arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from vicino_core.events.rating_scale import Scale
from vicino_core.home.layout import ITEM_KNN_FILE
from vicino_core.numeric.csr import Csr
from vicino_core.settings import Settings, make_settings
from vicino_core.settings.declarations import RECIPE

Arrays = Mapping[str, np.ndarray]

# Names that models are stored under.
TABLE_PREFIX = "table-"
PREFERENCES_PART = "opinions"
FACTORS_ARRAY = "tastes"  # of the part `auto`
# The rest of the recipe may be overridden when a model is served.
_FIXED_AT_BUILD = ("predictor", "knn", "table_size", "method")


class Manifest(BaseModel):
    """What a model version was built from and with, and the checksums of its files."""

    version: str
    recipe: dict[str, Any]
    scale: Scale | None  # as observed; None where no event has a rating
    rated: bool  # whether most (user, item) pairs have a rating
    events: int
    users: int
    items: int
    last_arrival: int  # the model knows nothing that entered later
    imports: list[str] = []
    features: list[str] = []  # the names of the ranker's inputs, in the order of its weights
    notes: dict[str, Any] = {}  # what was learned and measured, for people to read
    checksums: dict[str, str] = {}

    @property
    def given_table(self) -> str | None:
        """The checksum of the `item_knn` table, if it is the user's own."""
        return self.checksums.get(ITEM_KNN_FILE) if "given_table" in self.notes else None


@dataclass(frozen=True)
class Model:
    """A trained model: its ids, and its arrays by part, such as `items`, `auto` or a table."""

    manifest: Manifest
    item_ids: pa.Array
    user_ids: pa.Array
    parts: Mapping[str, Arrays]  # read-only arrays; in the library a part is trained when first read

    def table(self, name: str) -> Csr:
        """An item-to-item table: a row of neighbours per item."""
        part = self.parts[TABLE_PREFIX + name]
        return Csr.of(part["indptr"], part["item_indices"], part["values"], len(self.item_ids))

    def overrides(self, settings: Settings) -> dict[str, Any]:
        """The settings that someone has given since this model was built. An earlier recipe is stale."""
        is_stale = settings.origin is not None and self.manifest.version > settings.origin.newest_version
        return {key: value for key, value in settings.given().items() if not (is_stale and key in RECIPE)}

    def settings(self, overrides: Settings) -> Settings:
        """The settings that this model was built with, under those that someone has set since."""
        given = {key: value for key, value in self.overrides(overrides).items() if key not in _FIXED_AT_BUILD}
        return make_settings(self.manifest.recipe | given)

    @cached_property
    def user_indices(self) -> dict[str, int]:
        return {user_id: index for index, user_id in enumerate(self.user_ids.to_pylist())}


def table_arrays(table: Csr) -> Arrays:
    """A table as the part of a model that `Model.table` reads."""
    return {"indptr": table.indptr, "item_indices": table.indices.view(np.int32), "values": table.values}
