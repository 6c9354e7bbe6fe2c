"""A condition on items. Equal conditions are equal tuples, so they serve as keys of a cache."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

# A truth value is the text "true" or "false", since Python would take True for 1.
Value = float | str
Operator = Literal["==", "!=", "<", "<=", ">", ">=", "has"]
MIRRORED: dict[Operator, Operator] = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
ITEM_ID, TITLE, TAGS, AGE = BUILT_IN_NAMES = "item_id", "title", "tags", "age_days"
SEED_PREFIX = "seed."


class Comparison(NamedTuple):
    """Holds for an item if any of its values of `name` stands in this relation to any of the others.

    `!=` holds if the item has a value, and none is equal.
    """

    name: str
    operator: Operator
    others: tuple[Value, ...] | str  # values, or the name of another field


class Junction(NamedTuple):
    """Conditions under `and` or `or`, or one under `not`."""

    word: Literal["and", "or", "not"]
    parts: tuple[Any, ...]


Condition = Comparison | Junction


def all_of(conditions: list[Condition]) -> Condition:
    return conditions[0] if len(conditions) == 1 else Junction("and", tuple(conditions))


def has_tag(tag: str) -> Comparison:
    return Comparison(TAGS, "==", (tag.casefold(),))


def comparisons_in(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in condition.parts:
            yield from comparisons_in(part)


def names_in(condition: Condition) -> Iterator[str]:
    for name, _, others in comparisons_in(condition):
        yield name
        if isinstance(others, str):
            yield others


def rewritten(condition: Condition, change: Callable[[Comparison], Condition]) -> Condition:
    """The condition with `change` applied to each of its comparisons."""
    if isinstance(condition, Comparison):
        return change(condition)
    return Junction(condition.word, tuple([rewritten(part, change) for part in condition.parts]))


def as_value(given: Any) -> Value | None:
    """A JSON value as conditions compare it. None for null, a list or an object."""
    kind = type(given)
    if kind is bool:
        return "true" if given else "false"
    return given if kind is str else float(given) if kind in (int, float) else None
