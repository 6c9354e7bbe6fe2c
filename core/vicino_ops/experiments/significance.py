"""What the counts say. Users are the unit throughout, since one user's lists are not independent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from vicino_ops.experiments.result_types import Interval, Outcome

ALPHA, POWER = 0.05, 0.8
# Results are read again and again, and a 5% test at every look would raise far more than 5% false alarms.
# So until the planned number of users, only overwhelming evidence counts (the Haybittle-Peto rule).
EARLY_ALPHA = 0.001
SPLIT_ALPHA = 0.001
_LEAST_EXPECTED = 10  # in each cell, for the χ² approximation to hold far out in the tail


class Group(NamedTuple):
    """A variant's users, and how many of them converted."""

    converted: int
    users: int


class Comparison(NamedTuple):
    """How a variant did against the control."""

    outcome: Outcome
    lift: Interval | None = None
    p_value: float | None = None
    progress: float = 0.0  # the share of the planned users that there are


def conversion(group: Group) -> Interval | None:
    """The share who converted, with its Wilson interval."""
    if not group.users:
        return None
    low, high = stats.binomtest(*group).proportion_ci(1 - ALPHA, "wilson")
    return Interval(value=group.converted / group.users, low=float(low), high=float(high))


def mean_count(counts: np.ndarray) -> Interval | None:
    """The mean of a count per user, with its t interval."""
    if len(counts) < 2:
        return None
    mean, margin = float(counts.mean()), float(stats.t.isf(ALPHA / 2, len(counts) - 1) * stats.sem(counts))
    return Interval(value=mean, low=max(mean - margin, 0.0), high=mean + margin)


def split_p_value(users: Sequence[int], shares: Sequence[float]) -> float | None:
    """How likely the weights are to give a split at least this uneven."""
    expected = sum(users) * np.array(shares)
    return float(stats.chisquare(users, expected).pvalue) if expected.min() >= _LEAST_EXPECTED else None


def compare_groups(control: Group, other: Group, smallest_lift: float, comparisons: int) -> Comparison:
    """Test one variant against the control. All the `comparisons` share the 5% between them (Bonferroni)."""
    table = np.array([[group.converted, group.users - group.converted] for group in (control, other)])
    if not table.sum(0).all() or not table.sum(1).all():
        return Comparison("too early")
    alpha, rate = ALPHA / comparisons, table[:, 0].sum() / table.sum()
    error = math.sqrt(rate * (1 - rate) * (1 / control.users + 1 / other.users))
    progress = float(rate * smallest_lift / error / (stats.norm.isf(alpha / 2) + stats.norm.ppf(POWER))) ** 2
    test = stats.chi2_contingency(table, correction=False)
    progress = min(progress, float(test.expected_freq.min()) / _LEAST_EXPECTED)
    lift, p_value = _lift(control, other, alpha), float(test.pvalue)

    outcome: Outcome = "no difference" if progress >= 1 else "too early"
    is_clear = p_value < (alpha if progress >= 1 else EARLY_ALPHA / comparisons)
    spans_zero = lift is not None and lift["low"] <= 0 <= lift["high"]
    if is_clear and not spans_zero and test.expected_freq.min() >= _LEAST_EXPECTED:
        outcome = "better" if other.converted / other.users > rate else "worse"
    return Comparison(outcome, lift, p_value, progress)


def _lift(control: Group, other: Group, alpha: float) -> Interval | None:
    if not control.converted or not other.converted:
        return None
    ratio = stats.contingency.relative_risk(*other, *control)
    low, high = ratio.confidence_interval(1 - alpha)
    return Interval(value=float(ratio.relative_risk - 1), low=float(low - 1), high=float(high - 1))
