"""Refusals, as the caller sees them."""

from typing_extensions import TypedDict


class ErrorBody(TypedDict):
    """`field` is the parameter, header or place in the body that is at fault, where there is one."""

    error: str
    field: str | None


class HttpError(Exception):
    """An answer with an error status, which a route may raise."""

    def __init__(self, status: int, cause: str, field: str | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.body = ErrorBody(error=f"{field}: {cause}" if field else cause, field=field)
