"""What is measured, and how it is printed."""

import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple


class Row(NamedTuple):
    feature: str
    seconds: float
    yardstick: str
    yardstick_seconds: float


def seconds_of(work: Callable[[], object], budget: float = 2.0) -> float:
    """The median of up to five runs: as many as the budget has room for."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def print_table(title: str, rows_by_input: dict[str, Iterable[Row]]) -> None:
    columns = [list(rows) for rows in rows_by_input.values()]
    print(f"\n| {title} | beside | " + " | ".join(f"{name} | ratio" for name in rows_by_input) + " |")
    print("|---|---|" + "--:|--:|" * len(columns))
    for rows in zip(*columns, strict=True):
        cells = (f"{_duration(row.seconds)} | {row.seconds / row.yardstick_seconds:.2f}" for row in rows)
        print(f"| {rows[0].feature} | {rows[0].yardstick} | {' | '.join(cells)} |", flush=True)


def _duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.2 else f"{seconds:.2f} s"
