"""Sets of indices as bits in uint64 words. Those of a million items fit the processor's cache."""

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.intrinsics import count_bits
from vicino_core.numeric.jit import jit, jit_inner, jit_noalloc

_ONE = np.uint64(1)


def no_bits(count: int) -> np.ndarray:
    """The empty set, with room for indices below `count`."""
    return np.zeros(count // 64 + 1, np.uint64)


def bits_of(flags: np.ndarray) -> np.ndarray:
    bits, packed = no_bits(len(flags)), np.packbits(flags, bitorder="little")
    bits.view(np.uint8)[: len(packed)] = packed
    return bits


def flags_of(bits: np.ndarray, count: int) -> np.ndarray:
    return read_only(np.unpackbits(bits.view(np.uint8), count=count, bitorder="little").view(bool))


@jit_inner
def has_bit(bits: np.ndarray, index: int) -> bool:
    return bool(bits[np.uint32(index) >> 6] >> np.uint64(index & 63) & _ONE)


@jit_inner
def flip_bits(bits: np.ndarray, indices: np.ndarray) -> None:
    for index in indices:
        bits[np.uint32(index) >> 6] ^= _ONE << np.uint64(index & 63)


@jit_inner
def set_bits(bits: np.ndarray, indices: np.ndarray) -> None:
    for index in indices:
        bits[np.uint32(index) >> 6] |= _ONE << np.uint64(index & 63)


@jit_noalloc
def size_of(bits: np.ndarray) -> int:
    count = 0
    for word in range(len(bits)):
        count += count_bits(bits[word])
    return count


@jit
def members_of(bits: np.ndarray, size: int) -> np.ndarray:
    """The indices in a set of this size, rising."""
    members, count = np.empty(size, np.int32), 0
    for number, word in enumerate(bits):
        while word:
            members[count] = 64 * number + count_bits(~word & (word - _ONE))
            word, count = word & (word - _ONE), count + 1
    return members
