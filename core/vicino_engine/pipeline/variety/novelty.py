"""Gives some of a block's places to little-known items of the pool.

They are drawn by lot, as the rarest would be the same few for everyone. The lots follow from the user and the
profile, so the same request gets the same list.
"""

import numpy as np

from vicino_core.numeric.jit import jit_inner_fastmath

_SHARE = 0.6  # of the places, at a setting of 1
_PRIOR_LIKES, _FAME_POWER = 3, 1.25
_SPREAD = 0.75  # the drawn items lie evenly in this lower share of the block


@jit_inner_fastmath
def lot(seed: np.uint64, key: np.uint64) -> float:
    """A number in (0, 1) that looks random, and follows from the seed and the key: the finaliser of
    SplitMix64.
    """
    bits = seed + key
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.float64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2**52


@jit_inner_fastmath
def draw_turns(
    items: np.ndarray, likes: np.ndarray, keys: np.ndarray, seed: np.uint64, turns: np.ndarray
) -> None:
    """Give each item a random wait.

    In that order, items come up with a chance that falls with their likes.
    """
    for place, item in enumerate(items):
        turns[place] = -np.log(lot(seed, keys[item])) * (_PRIOR_LIKES + likes[item]) ** _FAME_POWER


@jit_inner_fastmath
def drawn_count(length: int, novelty: float, chance: float) -> int:
    """How many of a block's places are drawn by lot.

    `chance` rounds it, and the first place is never drawn.
    """
    return min(int(_SHARE * novelty * length + chance), length - 1) if novelty else 0


@jit_inner_fastmath
def drawn_place(number: int, count: int, length: int) -> int:
    """The place of the drawn item that is `number`-th from the block's end."""
    return length - 1 - int(number * max(1.0, _SPREAD * length / count))
