"""How alike the items of a pool are, from 0 to 1: mostly in audience, and a little in tags."""

from typing import NamedTuple

import numpy as np

from vicino_core.numeric.arrays import SIMD_WIDTH
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.intrinsics import count_bits, prefetch
from vicino_core.numeric.jit import jit_fastmath, jit_inner_fastmath
from vicino_core.numeric.simd import load, store, times, times_plus, total
from vicino_engine.items.content import KINDS, TAG

AUDIENCE_FACTORS = 2 * SIMD_WIDTH
_TAG_SHARE = 0.1
_TAG_WORDS = 4  # an item's tags are bits in this many words


class SimilarityData(NamedTuple):
    """What tells how alike two items are: their closest neighbours, their audience factors and their tags.

    The factors give about the cosine of any two popular items.
    """

    neighbors: Csr
    axes: np.ndarray
    terms: Csr


class Pool(NamedTuple):
    """The items that a list is re-ranked from, with their audience factors, and their tags as bits."""

    items: np.ndarray
    axes: np.ndarray
    tags: np.ndarray
    tag_scales: np.ndarray


@jit_fastmath
def pool_of(items: np.ndarray, sources: SimilarityData) -> Pool:
    axes, tags = (
        np.zeros((len(items), AUDIENCE_FACTORS), np.float32),
        np.zeros((len(items), _TAG_WORDS), np.uint64),
    )
    scales, (indptr, terms, _, _) = np.zeros(len(items), np.float32), sources.terms
    for item in items:
        prefetch(terms, np.uint64(indptr[item]))
    for place, item in enumerate(items):
        for at in range(0, AUDIENCE_FACTORS if item < len(sources.axes) else 0, SIMD_WIDTH):
            store(axes, place * AUDIENCE_FACTORS + at, load(sources.axes, item * AUDIENCE_FACTORS + at))
        count = 0
        for at in range(indptr[item], indptr[item + 1]):
            if terms[at] % KINDS == TAG:
                bit = terms[at] // KINDS % (64 * _TAG_WORDS)
                tags[place, bit // 64] |= np.uint64(1) << np.uint64(bit % 64)
                count += 1
        scales[place] = np.sqrt(_TAG_SHARE / count) if count else 0
    return Pool(items, axes, tags, scales)


@jit_inner_fastmath
def measure(pool: Pool, place: int, neighbors: Csr, closeness: np.ndarray, out: np.ndarray) -> None:
    """One item's likeness to each of the pool. `closeness` has a zero per known item, and is left so."""
    items, axes, tags, tag_scales = pool
    item, (indptr, others, values, _) = items[place], neighbors
    start, end = (indptr[item], indptr[item + 1]) if item < len(indptr) - 1 else (0, 0)
    for at in range(start, end):
        closeness[np.uint32(others[at])] = min(values[at], np.float32(1))
    low, high = load(axes, place * AUDIENCE_FACTORS), load(axes, place * AUDIENCE_FACTORS + SIMD_WIDTH)
    for other in range(len(items)):
        at = other * AUDIENCE_FACTORS
        cosine = total(times_plus(low, load(axes, at), times(high, load(axes, at + SIMD_WIDTH))))
        out[other] = np.float32(1 - _TAG_SHARE) * max(
            cosine, closeness[np.uint32(items[other])], np.float32(0)
        )
    for other in range(len(items) if tag_scales[place] else 0):
        shared = 0
        for word in range(_TAG_WORDS):
            shared += count_bits(tags[place, word] & tags[other, word])
        out[other] += np.float32(shared) * tag_scales[place] * tag_scales[other]
    out[place] = 0
    for at in range(start, end):
        closeness[np.uint32(others[at])] = 0
