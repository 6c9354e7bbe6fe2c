"""What the users who are most like this one gave the item."""

import numpy as np

from vicino_engine.knn.averaging import StoredRows
from vicino_engine.knn.user_neighbors import UserNeighbors
from vicino_engine.predictors.baseline import OnStatistics
from vicino_engine.predictors.contract import Pairs
from vicino_engine.ratings import Ratings


class UserKnn(UserNeighbors, OnStatistics):
    """The live profile is compared with the snapshot's users; the k nearest who rated the item decide."""

    def predict(
        self, profiles: Ratings, user_indices: np.ndarray, pairs: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        users, items = self.parties(profiles, pairs.rows, pairs.item_indices)
        return self.estimate(
            users, items, user_indices, self.stored_users, StoredRows.none(profiles.matrix.row_count)
        )
