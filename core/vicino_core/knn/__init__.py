"""Textbook neighbourhood methods: the similarities, and the search for neighbours on either axis."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vicino_core.knn.users import UserNeighbors

__all__ = ["UserNeighbors"]


def __getattr__(name: str) -> Any:
    # Imported late, so that reading the settings does not load Numba.
    if name != "UserNeighbors":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from vicino_core.knn.users import UserNeighbors

    return UserNeighbors
