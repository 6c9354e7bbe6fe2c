"""Ridge regression of each item on its strongest neighbours: credit goes to those that add something.

The regression needs the neighbours' products with each other. Exact ones would cost as much as the ratings
for every item, so they come from a sketch, in which the owners are summed with random signs into a fixed
number of buckets. The products with the item itself are exact.
"""

import numpy as np
from scipy import sparse

from vicino_batch.history import History
from vicino_batch.kernel import top_k_product
from vicino_core.knn.native import core_count, in_threads
from vicino_core.ranking.auto.signals import kernel

_OWNER_POWER = -0.5
_PENALTY, _PENALTY_POWER = 6.0, 0.5  # an item's penalty grows with its audience
_TARGET_POWER = 0.3
_BUCKETS, _SWEEPS = 512, 4
_ROWS_PER_TASK = 1_024


def ridge_table(history: History, size: int, rows: np.ndarray | None) -> sparse.csr_matrix:
    owner_weights = (history.lengths + 1.0) ** _OWNER_POWER
    owner_weights /= (owner_weights @ history.lengths + 1e-9) / (history.lengths.sum() + 1e-9)
    weighted = history.scaled_interest(np.sqrt(owner_weights), np.ones(history.item_count))
    squares = np.bincount(weighted.indices, weighted.data**2, history.item_count)
    diagonal = squares + _PENALTY * (squares + 4) ** _PENALTY_POWER
    # With every item scaled to a diagonal of 1, the weight from i to j is that from j to i.
    lean = diagonal**_TARGET_POWER
    table = top_k_product(
        weighted, size, source_scale=diagonal**-0.5, target_scale=diagonal**-0.5 * lean, rows=rows
    )
    table.data /= lean[table.indices]

    sketch = _sketch(weighted)
    lengths = np.einsum("ij,ij->i", sketch, sketch)
    explained = (squares / diagonal).astype(np.float32)
    sketch *= np.sqrt(explained / np.maximum(lengths, 1e-12))[:, None]
    indptr, indices = table.indptr.astype(np.int64), table.indices.astype(np.int32)

    def solve(first: int) -> None:
        _regress(indptr[first : first + _ROWS_PER_TASK + 1], indices, table.data, sketch, explained)

    list(in_threads(solve, range(0, history.item_count, _ROWS_PER_TASK), core_count()))
    table.data *= lean[table.indices] / np.repeat(lean, np.diff(indptr))
    table.eliminate_zeros()
    return table


def _sketch(weighted: sparse.csr_matrix) -> np.ndarray:
    """Items × buckets. It is exact while there are no more owners than buckets."""
    owners = np.arange(weighted.shape[0])
    random = np.random.default_rng(0)
    signs = random.choice(np.array([-1, 1], np.float32), len(owners))
    buckets = sparse.csr_matrix(
        (signs, (random.permutation(owners) % _BUCKETS, owners)), (_BUCKETS, len(owners))
    )
    return (buckets @ weighted).T.toarray(order="C")


@kernel
def _regress(
    indptr: np.ndarray, neighbors: np.ndarray, values: np.ndarray, sketch: np.ndarray, explained: np.ndarray
) -> None:
    """Replace each row's products by its non-negative coefficients, found by coordinate descent."""
    for row in range(len(indptr) - 1):
        start, count = indptr[row], indptr[row + 1] - indptr[row]
        fitted, weights = np.zeros(sketch.shape[1], np.float32), np.zeros(count, np.float32)
        for _ in range(_SWEEPS):
            for place in range(count):
                neighbor = neighbors[start + place]
                overlap = np.float32(0)
                for bucket in range(len(fitted)):
                    overlap += fitted[bucket] * sketch[neighbor, bucket]
                best = max(
                    np.float32(0), values[start + place] - overlap + explained[neighbor] * weights[place]
                )
                change = best - weights[place]
                if change != 0:
                    weights[place] = best
                    for bucket in range(len(fitted)):
                        fitted[bucket] += change * sketch[neighbor, bucket]
        for place in range(count):
            values[start + place] = weights[place]
