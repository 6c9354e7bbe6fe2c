"""The two generated inputs. No other benchmark uses their shapes, and no constant was chosen on them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from implicit.nearest_neighbours import CosineRecommender
from pyarrow import csv
from scipy import sparse

from benchmarks import shapes
from benchmarks.homes import YEAR

DEPARTMENTS, ITEMS_PER_AISLE, HEAVY_USERS, USERS_ASKED = 12, 200, 5, 2_000
_WORDS, _WORDS_PER_TITLE = 30_000, 4


@dataclass(frozen=True)
class Size:
    users: int
    items: int
    profile: int  # ratings of the mean user
    long_profile: int  # of each heavy user
    id_length: int


SIZES = {"small": Size(2_500, 3_000, 25, 1_000, 6), "large": Size(150_000, 1_000_000, 13, 10_000, 64)}


@dataclass(frozen=True)
class Input:
    """A marketplace: every item has a title, a department and an aisle. Users 0 to 4 are the heavy ones."""

    name: str
    folder: Path

    @property
    def size(self) -> Size:
        return SIZES[self.name]

    @property
    def home(self) -> Path:
        return self.folder / "home"

    def id_of(self, kind: str, number: int) -> str:
        digest = hashlib.sha256(f"{kind}{number}".encode()).hexdigest()
        return f"{number:07x}{digest}"[7 - min(7, self.size.id_length) :][: self.size.id_length]

    @cached_property
    def matrix(self) -> sparse.csr_matrix:
        size, popularity = self.size, (np.arange(self.size.items) + 20.0) ** -0.95
        heavy = shapes.generate(
            HEAVY_USERS, popularity, size.long_profile, size.long_profile + 1, 0.1, seed=4
        )
        rest = shapes.generate(size.users - HEAVY_USERS, popularity, 1, size.profile, 1.1, seed=5)
        return sparse.vstack([heavy, rest], "csr")

    @cached_property
    def users(self) -> np.ndarray:
        """Those who are asked about."""
        return np.random.default_rng(0).permutation(np.arange(HEAVY_USERS, self.size.users))[:USERS_ASKED]

    @cached_property
    def items(self) -> np.ndarray:
        """Those that are asked about, drawn as ratings are."""
        return np.random.default_rng(0).choice(self.matrix.indices, USERS_ASKED)

    def files(self) -> tuple[Path, Path]:
        """The ratings and the catalogue, as CSV."""
        ratings, catalogue = self.folder / "ratings.csv", self.folder / "items.csv"
        if not catalogue.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            size, cells, random = self.size, self.matrix.tocoo(), np.random.default_rng(0)
            users = pa.array(self.id_of("user", number) for number in range(size.users))
            items = pa.array(self.id_of("item", number) for number in range(size.items))
            events = {
                "user_id": users.take(cells.row),
                "item_id": items.take(cells.col),
                "rating": cells.data,
            }
            times = 1_600_000_000 + random.integers(YEAR, size=cells.nnz)
            csv.write_csv(pa.table(events | {"timestamp": times}), ratings)
            words = pa.array(f"word{number}" for number in range(_WORDS))
            drawn = (_WORDS ** random.random((_WORDS_PER_TITLE, size.items))).astype(int) - 1
            titles = pc.binary_join_element_wise(*map(words.take, drawn), " ")
            tags = [f"department{n % DEPARTMENTS}|aisle{n // ITEMS_PER_AISLE}" for n in range(size.items)]
            csv.write_csv(pa.table({"item_id": items, "title": titles, "tags": tags}), catalogue)
        return ratings, catalogue

    def fit_peer(self) -> CosineRecommender:
        model = CosineRecommender(K=101)
        model.fit(self.matrix.astype(np.float64), show_progress=False)
        return model

    def saved_peer(self) -> Path:
        if not (saved := self.folder / "implicit.npz").exists():
            self.fit_peer().save(saved)
        return saved
