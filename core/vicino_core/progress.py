"""How long steps report to whoever waits for them."""

from collections.abc import Callable

# The step's name, how much is done, and how much there is.
Progress = Callable[[str, float, float], None]


def silent(step: str, done: float, total: float) -> None:
    """Report to nobody."""
