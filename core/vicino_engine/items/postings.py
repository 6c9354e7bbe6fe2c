"""An inverted index of one field: its values in order, each with an item that has it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.bitsets import flip_bits, members_of, no_bits, set_bits, size_of
from vicino_core.numeric.jit import jit
from vicino_engine.conditions.tree import Operator, Value

_CHECKPOINTS, _LEAST_STEP = 32, 1_024


class Postings(NamedTuple):
    """The numbers of a field, or its texts. A comparison picks one run of them.

    The items of a long run come from two stored sets: the first so many items, XOR the first so many more.
    Only the entries between each end of the run and its nearest checkpoint are read.
    """

    values: np.ndarray  # rising; float64, or objects that are text
    items: np.ndarray
    checkpoints: np.ndarray  # row r has the XOR of the bits of the first r × `step` items
    step: int

    @classmethod
    def of(cls, values: Sequence[Value], items: Sequence[int], kind: type) -> Self:
        array = np.array(values, float if kind is float else object)
        order = np.argsort(array) if kind is float else pc.sort_indices(pa.array(values, pa.large_string()))
        return cls._of_sorted(array[order], np.array(items, np.int32)[order])

    @classmethod
    def _of_sorted(cls, values: np.ndarray, items: np.ndarray) -> Self:
        items, step = read_only(items), max(len(items) // _CHECKPOINTS, _LEAST_STEP)
        checkpoints = np.tile(
            no_bits(items.max(initial=0) * (len(items) > step)), (len(items) // step + 1, 1)
        )
        _mark_checkpoints(items[: len(items) * (len(items) > step)], step, checkpoints)
        return cls(values, items, read_only(checkpoints), step)

    def replacing(self, is_replaced: np.ndarray, newer: Self) -> Self:
        """These postings without those of the flagged items, and with the `newer` ones."""
        kept = ~is_replaced[self.items]
        values, items = self.values[kept], self.items[kept]
        places = np.searchsorted(values, newer.values)
        return self._of_sorted(np.insert(values, places, newer.values), np.insert(items, places, newer.items))

    def add_matches(self, operator: Operator, value: Value, bits: np.ndarray, has_lists: bool) -> None:
        """Set the bits of the items that have a value in this relation to `value`."""
        values, is_below = self.values, operator in ("<", "<=")
        start = 0 if is_below else (bisect_right if operator == ">" else bisect_left)(values, value)
        end = len(values)
        if is_below or operator == "==":
            end = (bisect_left if operator == "<" else bisect_right)(values, value, start)
        # An item that stands twice in a run would cancel itself out.
        self.add_run(start, end, bits, has_lists and operator != "==")

    def add_run(self, start: int, end: int, bits: np.ndarray, has_repeats: bool) -> None:
        if start < end:
            _add_run(self.items, self.checkpoints, self.step, start, end, has_repeats, bits)


def warm_bitsets() -> None:
    """Load the compiled steps that only some conditions and catalogues reach."""
    Postings.of([0.0], [0], float).add_run(0, 1, bits := no_bits(1), has_repeats=False)
    members_of(bits, size_of(bits))


@jit
def _mark_checkpoints(items: np.ndarray, step: int, checkpoints: np.ndarray) -> None:
    for row in range(1, len(items) // step + 1):
        for word in range(checkpoints.shape[1]):
            checkpoints[row, word] = checkpoints[row - 1, word]
        flip_bits(checkpoints[row], items[(row - 1) * step : row * step])


@jit
def _add_run(
    items: np.ndarray,
    checkpoints: np.ndarray,
    step: int,
    start: int,
    end: int,
    has_repeats: bool,
    bits: np.ndarray,
) -> None:
    if has_repeats or end - start <= step:
        set_bits(bits, items[start:end])
        return
    run = np.zeros(checkpoints.shape[1], np.uint64)
    for bound in (start, end):
        row = min((bound + step // 2) // step, len(checkpoints) - 1)
        for word in range(len(run) if row else 0):
            run[word] ^= checkpoints[row, word]
        flip_bits(run, items[min(bound, row * step) : max(bound, row * step)])
    for word in range(len(run)):
        bits[word] |= run[word]
