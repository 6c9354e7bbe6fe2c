"""What an experiment's results are made of."""

from typing import Any, Literal

from typing_extensions import TypedDict

Outcome = Literal["control", "too early", "better", "worse", "no difference", "split is off"]


class Interval(TypedDict):
    """An estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


class VariantResult(TypedDict):
    """One variant's figures.

    `conversion` is the share of users with a credited event, and `lift` its change from the control's.
    """

    name: str
    share: float
    settings: dict[str, Any]
    users: int
    lists: int
    converted: int
    conversion: Interval | None
    items_per_user: Interval | None
    lift: Interval | None
    p_value: float | None
    outcome: Outcome


class ExperimentResult(TypedDict):
    """One experiment's figures and their summary.

    `first` and `last` are the Unix times of exposures. `users_needed` is given while it is too early.
    """

    name: str
    declared: bool
    placements: list[str]  # those in which it is running
    first: float | None
    last: float | None
    crediting: str
    variants: list[VariantResult]
    split_p_value: float | None
    split_is_off: bool
    too_early: bool
    users_needed: int | None
    summary: str
