"""Ridge regression of each item on its strongest neighbours: credit goes to those that add something.

The regression needs the neighbours' products with each other. Where audiences are large, exact ones cost too
much, so they come from a sketch: the owners are summed, with random signs, into fewer buckets. The products
with the item itself are always exact.
"""

import numpy as np
from scipy import sparse

from vicino_batch.tables.kernel import top_k_product
from vicino_batch.training.interactions import Interactions
from vicino_core.numeric.jit import jit_fastmath
from vicino_core.numeric.threads import core_count, in_threads

_OWNER_POWER = -0.5
_PENALTY, _PENALTY_POWER = 24.0, 0.5  # an item's penalty grows with its audience
_FAME_POWER = 0.15  # of two equally close neighbours, the more popular has more users to tell about
_LEAST_BUCKETS, _AFFORDABLE_AUDIENCE = 512, 200
_SWEEPS = 3
_ROWS_PER_TASK = 1_024


def ridge_table(interactions: Interactions, size: int, rows: np.ndarray | None) -> sparse.csr_matrix:
    """The weights that lead to the items in `rows`, at most `size` to each. An item may lead to many more."""
    owner_weights = (interactions.lengths + 1.0) ** _OWNER_POWER
    owner_weights /= (owner_weights @ interactions.lengths + 1e-9) / (interactions.lengths.sum() + 1e-9)
    weighted = interactions.scaled_interest(np.sqrt(owner_weights), np.ones(interactions.item_count))
    squares = np.bincount(weighted.indices, weighted.data**2, interactions.item_count)
    diagonal = squares + _PENALTY * (squares + 4) ** _PENALTY_POWER
    # The regression is solved with every item scaled to a diagonal of 1.
    lean = diagonal**_FAME_POWER
    table = top_k_product(
        weighted, size, source_scale=diagonal**-0.5, target_scale=diagonal**-0.5 * lean, rows=rows
    )
    table.data /= lean[table.indices]

    explained = (squares / diagonal).astype(np.float32)
    sketch = _sketch(weighted, _bucket_count(interactions), explained)
    columns = sketch.indptr.astype(np.uint64), sketch.indices.astype(np.uint32), sketch.data
    indptr, indices = table.indptr.astype(np.int64), table.indices.astype(np.int32)

    def solve(first: int) -> None:
        fitted = np.zeros(sketch.shape[1], np.float32)
        _regress(
            indptr[first : first + _ROWS_PER_TASK + 1],
            indices,
            table.data,
            columns,
            explained,
            fitted,
            _SWEEPS,
        )

    list(in_threads(solve, range(0, interactions.item_count, _ROWS_PER_TASK), core_count()))
    roots = np.sqrt(diagonal)
    table.data *= np.repeat(roots, np.diff(indptr)) / roots[table.indices]
    table.eliminate_zeros()
    return table.T.tocsr()


def _bucket_count(interactions: Interactions) -> int:
    """How many buckets the sketch has: one per owner if that is affordable.

    A neighbour costs its audience, or the buckets if they are fewer.
    """
    count, audiences = max(len(interactions.starts), 1), interactions.audiences
    while (
        count >= 2 * _LEAST_BUCKETS
        and audiences @ audiences.clip(0, count) > _AFFORDABLE_AUDIENCE * audiences.sum()
    ):
        count //= 2
    return count


def _sketch(weighted: sparse.csr_matrix, bucket_count: int, squares: np.ndarray) -> sparse.csr_matrix:
    """Items × buckets, each row scaled to the given sum of squares."""
    owners = np.arange(weighted.shape[0])
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(owners))
    buckets = sparse.csr_matrix((signs, (owners % bucket_count, owners)), (bucket_count, len(owners)))
    sketch = (buckets @ weighted).T.tocsr()
    scale = np.sqrt(squares / np.maximum(np.asarray(sketch.power(2).sum(1)).ravel(), 1e-12))
    sketch.data *= np.repeat(scale, np.diff(sketch.indptr))
    return sketch


@jit_fastmath
def _regress(
    indptr: np.ndarray,
    neighbors: np.ndarray,
    values: np.ndarray,
    sketch: tuple[np.ndarray, np.ndarray, np.ndarray],
    explained: np.ndarray,
    fitted: np.ndarray,
    sweeps: int,
) -> None:
    """Replace each row's products by its non-negative coefficients, found by coordinate descent."""
    bounds, buckets, entries = sketch
    for row in range(len(indptr) - 1):
        start, count = indptr[row], indptr[row + 1] - indptr[row]
        weights = np.zeros(count, np.float32)
        for _ in range(sweeps):
            for place in range(count):
                neighbor = neighbors[start + place]
                overlap = np.float32(0)
                for at in range(bounds[neighbor], bounds[neighbor + 1]):
                    overlap += fitted[buckets[at]] * entries[at]
                best = max(
                    np.float32(0), values[start + place] - overlap + explained[neighbor] * weights[place]
                )
                change = best - weights[place]
                if change != 0:
                    weights[place] = best
                    for at in range(bounds[neighbor], bounds[neighbor + 1]):
                        fitted[buckets[at]] += change * entries[at]
        for place in range(count):
            values[start + place], neighbor = weights[place], neighbors[start + place]
            for at in range(bounds[neighbor], bounds[neighbor + 1]):
                fitted[buckets[at]] = 0
