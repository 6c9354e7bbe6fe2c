"""Placements as they are stored: named JSON objects, which the engine reads."""

from collections.abc import Iterable
from typing import NamedTuple

from vicino_core.arrow_rows import schema_of


class PlacementChange(NamedTuple):
    """A placement that was put, or removed. The log's columns come from these fields."""

    name: str
    content: str | None  # a JSON object, or None for a removal
    arrival: int = 0  # last, since a stream entry leaves it out


PLACEMENT_SCHEMA = schema_of(PlacementChange)


class Placements:
    """Each placement's latest change, whatever order the changes came in."""

    def __init__(self) -> None:
        self.latest: dict[str, PlacementChange] = {}

    def apply(self, changes: Iterable[PlacementChange]) -> None:
        for change in changes:
            if change.arrival >= self.latest.get(change.name, change).arrival:
                self.latest[change.name] = change

    def get(self, name: str) -> PlacementChange | None:
        change = self.latest.get(name)
        return change if change and change.content else None

    def names(self) -> list[str]:
        return sorted(filter(self.get, self.latest))
