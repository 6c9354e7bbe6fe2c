"""Errors whose message is meant for the user."""


class VicinoError(ValueError):
    """Bad input, or a state that the user can mend. The message names the cause."""


class FieldError(VicinoError):
    """One field of an event, an item or a request is wrong."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause
