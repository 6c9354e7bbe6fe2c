"""Swaps a block's most redundant items for others of the pool, while that is worth its cost.

A block of n items whose pairs' likenesses sum to S is worth n / (1 + 2 S / n) items with nothing in common:
its *variety*. Its *value* is the sum of its scores, discounted by place as in NDCG.
"""

import numpy as np

from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_engine.ndcg import discounts
from vicino_engine.pipeline.variety.item_similarity import Pool, measure

LONGEST_BLOCK = 10
_DISCOUNTS = discounts(LONGEST_BLOCK).astype(np.float32)
# At a setting of 0.5: the variety to gain, the share of the value that may go, and the most of that share
# that may go for each share of variety. All three grow with the square of the setting.
_GAIN, _BUDGET, _PRICE = 0.35, 0.058, 0.45


@jit_fastmath
def diversify(
    block: np.ndarray,
    worth: np.ndarray,
    pool: Pool,
    neighbors: Csr,
    diversity: float,
    closeness: np.ndarray,
) -> None:
    """Swap some of a block's items for others of the pool, in place.

    `block` has rising places of the pool, and keeps its first. `worth` is 0 where a place is taken.
    """
    likeness, sums = np.empty((len(block), len(worth)), np.float32), np.zeros(len(worth), np.float32)
    rows, value, sameness = np.arange(len(block)), 0.0, len(block) / 2
    for row, place in enumerate(block):
        measure(pool, place, neighbors, closeness, likeness[row])
        _add(sums, likeness[row], 1)
        value += worth[place] * _DISCOUNTS[row]
    for place in block:
        sameness += sums[place] / 2
    scale, offered = (2 * diversity) ** 2, worth.copy()
    wanted, budget = sameness * (1 - 1 / (1 + scale * _GAIN)), scale * _BUDGET * value
    for place in block:
        offered[place] = 0
    for _ in range(len(block) - 1):
        best, leaving, coming, gained, lost = sameness / (scale * _PRICE * value), 0, 0, 0.0, 0.0
        for rank in range(1, len(block)):
            # Those below the item that leaves move up, and the one that comes takes the last place.
            vacated = worth[block[rank]] * _DISCOUNTS[rank]
            for lower in range(rank + 1, len(block)):
                vacated -= worth[block[lower]] * (_DISCOUNTS[lower - 1] - _DISCOUNTS[lower])
            own, discount = likeness[rows[rank]], _DISCOUNTS[len(block) - 1]
            for other in range(len(worth)):
                gain = sums[block[rank]] - (sums[other] - own[other])
                loss = max(vacated - offered[other] * discount, 1e-6 * value)
                if (min(gain, wanted) > best * loss) & (loss <= budget) & (offered[other] > 0):
                    best, leaving, coming, gained, lost = min(gain, wanted) / loss, rank, other, gain, loss
        if not leaving:
            break
        row, wanted, budget, offered[coming] = rows[leaving], wanted - gained, budget - lost, 0
        _add(sums, likeness[row], -1)
        measure(pool, coming, neighbors, closeness, likeness[row])
        _add(sums, likeness[row], 1)
        _replace(block, rows, leaving, coming)
        if wanted <= 0:
            break


@jit_inner_fastmath
def _add(sums: np.ndarray, values: np.ndarray, sign: int) -> None:
    for place in range(len(sums)):
        sums[place] += np.float32(sign) * values[place]


@jit_inner_fastmath
def _replace(block: np.ndarray, rows: np.ndarray, rank: int, coming: int) -> None:
    """Put another place at this rank of the block, and keep the block and its `rows` in order."""
    block[rank] = coming
    for upper in range(rank, len(block) - 1):
        if block[upper] > block[upper + 1]:
            block[upper], block[upper + 1] = block[upper + 1], block[upper]
            rows[upper], rows[upper + 1] = rows[upper + 1], rows[upper]
