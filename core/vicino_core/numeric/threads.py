"""Spreading work over the cores. Compiled code releases the GIL, so threads are enough."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Generator[Result]:
    """Results in the order of the tasks. If the caller stops, as on Ctrl-C, waiting tasks never start."""
    if threads == 1 or len(tasks) <= 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, tasks)


def even_spans(costs: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Cut the positions of `costs` into at most `count` spans of about equal cost."""
    if len(costs) == 0:
        return []
    running = np.cumsum(costs)
    cuts = np.searchsorted(running, np.arange(1, count) * (running[-1] / count))
    edges = np.unique(np.concatenate([[0], cuts, [len(costs)]])).tolist()
    return list(pairwise(edges))
