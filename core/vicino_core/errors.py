"""Errors whose message is meant for the user."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class VicinoError(ValueError):
    """Bad input, or a state that the user can mend. The message names the cause."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without calling `__init__`, which in a subclass may take more than the message."""
        return _with_arguments, (type(self), self.args), vars(self)


def _with_arguments(kind: type[VicinoError], arguments: tuple[Any, ...]) -> VicinoError:
    return kind.__new__(kind, *arguments)


class FieldError(VicinoError):
    """One field of an event, an item or a request is wrong."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}" if field else cause)
        self.field = field
        self.cause = cause


def field_path(location: Iterable[int | str]) -> str:
    """A place in nested input as text: `(2, "rating")` becomes `[2].rating`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def first_fault(error: ValidationError) -> FieldError:
    """Pydantic's report, cut to its first fault and without the input, which may be secret or huge."""
    fault = error.errors(include_url=False, include_input=False)[0]
    cause = "unknown name" if fault["type"] == "extra_forbidden" else fault["msg"]
    return FieldError(field_path(fault["loc"]), cause.removeprefix("Value error, "))


def some_of(names: Sequence[str], shown: int = 3) -> str:
    """A few names for a message: `a, b, c and 5 more`."""
    return ", ".join(names[:shown]) + f" and {len(names) - shown:,} more" * (len(names) > shown)
