"""Short codes for the catalogue's vectors, from their projections on fixed random directions.

Close vectors have like codes. The codes need no index and no build, so a new item has its own at once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np

from vicino_core.catalogue.changes import VECTOR_TYPE
from vicino_core.catalogue.items import Item

DIRECTIONS = 256
_BLOCK = 16  # directions, of which the one that a vector follows most gives it a cell
# Coarse cells measure likeness. Where several are joined, they hold few enough items to find candidates in.
_JOINED = (
    *((block,) for block in range(DIRECTIONS // _BLOCK)),
    (0, 1),
    (2, 3),
    (4, 5),
    (6, 7, 8),
    (9, 10, 11),
)
_VECTORS_AT_ONCE, _SAMPLED_VECTORS = 8_192, 10_000
NO_CENTRE = np.zeros(0, np.float32)


def unit_rows(vectors: Sequence[bytes]) -> np.ndarray:
    """Packed vectors of one length as the rows of a matrix, each of length 1 or all zeros."""
    rows = np.frombuffer(b"".join(vectors), VECTOR_TYPE).reshape(len(vectors), -1)
    return rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + np.float32(1e-30))


def centre_of(items: Iterable[Item]) -> np.ndarray:
    """The mean of the vectors that have the usual length. Many models put all their vectors near one."""
    sample = [*islice(filter(None, (item.vector for item in items)), _SAMPLED_VECTORS)]
    if not sample:
        return NO_CENTRE
    usual = np.bincount([*map(len, sample)]).argmax()
    rows = unit_rows([vector for vector in sample if len(vector) == usual])
    return rows.sum(0) / np.float32(len(rows) + 1)  # never quite on any of them


class Projector:
    """Projects vectors, after moving those of its centre's length away from that."""

    def __init__(self, centre: np.ndarray) -> None:
        self._centre = centre

    def usual_cosine(self, unit: np.ndarray) -> float:
        """The mean cosine of a unit vector with all the others."""
        return float(unit @ self._centre) if len(self._centre) == len(unit) else 0.0

    def project(self, vectors: Sequence[bytes | None]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some vectors of one length at a time: their positions, and a row of projections for each."""
        by_length = defaultdict(list)
        for position, vector in enumerate(vectors):
            if vector:
                by_length[len(vector)].append(position)
        for positions in by_length.values():
            for first in range(0, len(positions), _VECTORS_AT_ONCE):
                some = positions[first : first + _VECTORS_AT_ONCE]
                rows = unit_rows([vectors[position] or b"" for position in some])
                is_real = rows.any(1)  # a vector of zeros stands for a missing one
                rows -= self._centre if len(self._centre) == rows.shape[1] else 0
                if is_real.any():
                    yield np.array(some)[is_real], (rows @ _directions(rows.shape[1]))[is_real]


@lru_cache(maxsize=8)
def _directions(length: int) -> np.ndarray:
    return np.random.default_rng(length).standard_normal((length, DIRECTIONS), np.float32)


def sketches_of(projected: np.ndarray) -> np.ndarray:
    """A bit per direction, in 64-bit words. The bits that differ between two vectors measure their angle."""
    return np.packbits(projected > 0, axis=1).view(np.uint64)


def cells_of(projected: np.ndarray, salt: int) -> np.ndarray:
    """Per vector, the numbers of its cells, which are below 2^32 (cross-polytope hashing)."""
    blocks = projected.reshape(len(projected), -1, _BLOCK)
    axes = np.abs(blocks).argmax(2)
    codes = 2 * axes + (np.take_along_axis(blocks, axes[..., None], 2)[..., 0] > 0)
    joined = [codes[:, list(some)] @ (2 * _BLOCK) ** np.arange(len(some)) for some in _JOINED]
    return (np.stack(joined, 1) * len(_JOINED) + np.arange(len(_JOINED)) + (salt << 20)) % 2**32
