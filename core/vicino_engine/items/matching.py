"""Which items a condition holds for."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from vicino_core.events.event import DAY, MICROSECONDS
from vicino_core.inputs import id_text
from vicino_core.numeric.bitsets import bits_of, flags_of
from vicino_engine.conditions.tree import (
    AGE,
    BUILT_IN_NAMES,
    ITEM_ID,
    MIRRORED,
    SEED_PREFIX,
    TAGS,
    TITLE,
    Comparison,
    Condition,
    Junction,
    Value,
    all_of,
    comparisons_in,
    rewritten,
)
from vicino_engine.items.columns import PARTS, TITLE_WORDS, Column, Columns, values_in, words_of

_MINUTE = 60 * MICROSECONDS
_RELATIONS = {"==": np.equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def resolved(condition: Condition, columns: Columns, seeds: Sequence[int], now: int) -> Condition:
    """The condition in the columns' own terms: with the seeds' values, times for ages, and folded tags."""
    now += -now % _MINUTE  # so that the result stays the same key for a while

    def resolve(comparison: Comparison) -> Condition:
        name, relation, others = comparison
        if isinstance(others, str) and others.startswith(SEED_PREFIX):
            own = others.removeprefix(SEED_PREFIX)
            if not (others := tuple(v for seed in seeds for v in values_of(own, seed, columns, now))):
                return Comparison(name, "==", ())
            if relation[0] in "<>":  # a number in text has both forms, and is ordered as a number
                others = tuple(value for value in others if type(value) is float) or others
        if name == TITLE and relation == "has" and not isinstance(others, str):
            return Junction("or", (Comparison(TITLE_WORDS, "==", ()), *map(_has_words, others)))
        if relation == "has":
            name, relation = name if isinstance(others, str) else _column_for_has(name), "=="
        if isinstance(others, str):
            return Comparison(name, relation, others)
        if name == AGE:
            return Comparison(
                AGE, MIRRORED[relation], tuple(now - v * DAY for v in others if type(v) is float)
            )
        if name in (ITEM_ID, TAGS):
            others = tuple(str(id_text(v)).casefold() if name == TAGS else str(id_text(v)) for v in others)
        return Comparison(name, relation, others)

    return rewritten(condition, resolve)


def _column_for_has(name: str) -> str:
    return TITLE_WORDS if name == TITLE else name if name in BUILT_IN_NAMES else name + PARTS


def _has_words(text: Value) -> Condition:
    return all_of([Comparison(TITLE_WORDS, "==", (word,)) for word in words_of(str(id_text(text))) or [""]])


def values_of(name: str, item: int, columns: Columns, now: int) -> tuple[Value, ...]:
    """What a name stands for in one item."""
    values: Any = values_in(columns[name].cells[item])
    return tuple((now - start) / DAY for start in values) if name == AGE else values


def columns_for(condition: Condition) -> Iterator[str]:
    """The columns that a condition reads, before it is resolved."""
    for name, relation, others in comparisons_in(condition):
        yield _column_for_has(name) if relation == "has" else name
        if isinstance(others, str):
            yield others.removeprefix(SEED_PREFIX)


def matching(condition: Condition, columns: Columns, count: int) -> np.ndarray:
    """The items for which a resolved condition holds, as bits. Those past `count` mean nothing."""
    if isinstance(condition, Junction):
        parts = (matching(part, columns, count) for part in condition.parts)
        if condition.word == "not":
            return ~next(parts)
        return reduce(operator.iand if condition.word == "and" else operator.ior, parts)
    name, relation, others = condition
    if not isinstance(others, str):
        return columns[name].matching(relation, others, count)
    left, right = (_numbers_in(columns[one], count) for one in (name, others))
    return bits_of((left < right) | (left > right) if relation == "!=" else _RELATIONS[relation](left, right))


def _numbers_in(column: Column, count: int) -> np.ndarray:
    """A number per item, or NaN."""
    numbers = np.full(count, np.nan)
    numbers[column.main[float].items] = column.main[float].values
    if column.changed:
        numbers[list(column.changed)] = np.nan
        numbers[column.newer[float].items] = column.newer[float].values
    return numbers


def holds_for(condition: Condition, item: int, columns: Columns) -> bool:
    count = columns.item_count
    return bool(flags_of(matching(condition, columns, count), count)[item])


def holds_for_unknown(condition: Condition, item_id: str) -> bool:
    """Whether a condition holds for an item of which nothing but its id is known."""
    if isinstance(condition, Junction):
        parts = (holds_for_unknown(part, item_id) for part in condition.parts)
        return (
            not next(parts) if condition.word == "not" else (all if condition.word == "and" else any)(parts)
        )
    name, relation, others = condition
    if name != ITEM_ID or isinstance(others, str):
        return False
    ids = np.array([str(id_text(value)) for value in others], object)
    return (
        item_id not in ids
        if relation == "!="
        else bool(_RELATIONS.get(relation, np.equal)(item_id, ids).any())
    )
