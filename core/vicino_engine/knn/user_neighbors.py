"""The users of a snapshot who are nearest to a live profile."""

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr
from vicino_engine.knn.search import Search
from vicino_engine.knn.space import Queries, Space, fill_similarities


class UserNeighbors(Search):
    """Searches the users at request time.

    A table of them would cost Σ(item popularity²), and soon be stale.
    """

    def _space_with(self, sizes: np.ndarray | None) -> Space:
        overall, items = self.statistics
        return Space.of(self.by_item, self.stored_users, items, overall, self.knn, sizes)

    def nearest(
        self, item_indices: np.ndarray, values: np.ndarray, own_index: int, n: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to n user indices and their similarities, best first, and the lower index first in a tie.

        `own_index` is the user's row in the snapshot, which is left out, or -1.
        """
        profile = Csr.of([0, len(item_indices)], item_indices, values, self.by_user.column_count)
        query = Queries.of(*self.statistics.live(profile), np.array([own_index]), self.knn)
        row = np.empty((1, self.by_user.row_count))
        fill_similarities(self.space, query, read_only([0], np.int64), self.space.new_sums(), row)
        users = np.flatnonzero(row[0] != 0)
        similarities = row[0, users]
        if 0 < n < len(users):
            reach = similarities >= np.partition(similarities, -n)[-n]
            users, similarities = users[reach], similarities[reach]
        best = np.argsort(-similarities, kind="stable")[: max(n, 0)]
        return users[best], similarities[best]
