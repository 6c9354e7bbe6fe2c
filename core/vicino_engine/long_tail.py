"""How unevenly attention is spread over the items."""

import numpy as np
from typing_extensions import TypedDict

HEAD_SHARE = 0.2
_POINTS = 120


class LongTail(TypedDict):
    """Items' counts by popularity rank, and the share that the top fifth of the items hold."""

    ranks: list[int]
    counts: list[int]
    head_items: int
    head_share: float


def long_tail(counts: np.ndarray) -> LongTail:
    """The curve of these counts, sampled most densely at the top, where it is steep."""
    falling = np.sort(counts)[::-1]
    head = int(HEAD_SHARE * len(falling))
    spaced = np.geomspace(1, len(falling), _POINTS).round() if len(falling) else np.zeros(0)
    ranks = np.union1d(spaced, [head] if head else []).astype(np.int64)
    return LongTail(
        ranks=ranks.tolist(),
        counts=falling[ranks - 1].tolist(),
        head_items=head,
        head_share=float(falling[:head].sum() / max(falling.sum(), 1)),
    )
