"""Prometheus metrics of a whole server, whichever of its processes is asked.

A request only counts in its own process's memory. Each second, every process adds its counts to the
server's one file, so the totals cover all processes, and do not fall when one dies.

prometheus_client's multiprocess mode would cost each request 3 µs. It also writes through mapped files, and
such a write kills the process once the disk is full.
"""

import asyncio
import socket
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from typing_extensions import TypedDict

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.settings import Settings
from vicino_engine.results import Entry
from vicino_ops.health import Health, check_health
from vicino_serving.state.background import SharedCall

METRICS_FORMAT = 1
_BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_NOT_PERSONAL = {"trending", "popular", "catalogue", "candidates", "none"}
_OVERVIEW_PATHS = {"/v1/model", "/v1/status", "/v1/experiments"}
_GAUGES = {
    "redis_up": "Whether this home's Redis answers.",
    "worker_up": "Whether a worker runs on this home.",
    "nearline_lag_seconds": "The age of the oldest write that no profile has yet.",
    "archive_lag_seconds": "The age of the oldest write that the log lacks.",
    "backlog_entries": "Entries in the event streams.",
    "dead_letters": "Unreadable stream entries that are kept.",
    "redis_memory_bytes": "The memory that Redis uses.",
    "model_age_seconds": "The time since the live model's snapshot.",
    "disk_free_bytes": "Free space on the home's disk.",
}

# By a series' name and labels, joined with spaces.
SeriesTotals = Counter[str]


class Traffic(TypedDict):
    """Totals under /v1, less the overview's own. `durations` has a count per bound, and one for the rest."""

    requests: dict[str, int]
    errors: int
    bounds_seconds: list[float]
    durations: list[int]
    lists: int
    fallbacks: int


class Metrics:
    """Counts this process's requests and lists, and reports the whole server's."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._path = home.run / f"metrics-{socket.gethostname()}-{settings.port}.json"
        # A count per bucket, then that of slower requests, then the sum of the seconds.
        self._requests: dict[tuple[str, int], list[float]] = defaultdict(lambda: [0] * (len(_BOUNDS) + 2))
        self._lists: dict[tuple[str, str, str | None], int] = defaultdict(int)
        self._unsaved: SeriesTotals = Counter()
        self._flushing = asyncio.Lock()
        self.health = SharedCall(partial(check_health, home, settings))

    def count_request(self, route: str, status: int, seconds: float) -> None:
        """Count one request. `route` is the method, a space and the path."""
        counts = self._requests[route, status]
        counts[bisect_left(_BOUNDS, seconds)] += 1
        counts[-1] += seconds

    def count_list(self, entries: Sequence[Entry], method: str, placement: str | None) -> None:
        """Count a list by the source of its first item that is not pinned."""
        source = entries[0]["source"] if entries else "none"
        if source == "pin":
            source = next((entry["source"] for entry in entries if entry["source"] != "pin"), source)
        self._lists[source, method, placement] += 1

    async def exposition(self) -> bytes:
        """The totals and the health, in Prometheus's text format."""
        await self.flush()
        return generate_latest(_Scrape(await asyncio.to_thread(self._read), await self.health()))

    async def traffic(self) -> Traffic:
        """The totals for the console."""
        await self.flush()
        requests: SeriesTotals = Counter()
        errors, durations, lists = 0, [0] * (len(_BOUNDS) + 1), {"true": 0, "false": 0}
        for series, count in (await asyncio.to_thread(self._read)).items():
            match series.split(" "):
                case ["lists", _, is_fallback, *_]:
                    lists[is_fallback] += count
                case [_, _, path, *_] if not path.startswith("/v1/") or path in _OVERVIEW_PATHS:
                    continue
                case ["requests", method, path, status]:
                    requests[f"{method} {path}"] += count
                    errors += count * status.startswith("5")
                case ["bucket", _, _, bucket]:
                    durations[int(bucket)] += count
        return Traffic(
            requests=dict(requests.most_common()),
            errors=errors,
            bounds_seconds=list(_BOUNDS),
            durations=durations,
            lists=sum(lists.values()),
            fallbacks=lists["true"],
        )

    async def flush(self) -> None:
        """Add this process's counts to the server's file."""
        async with self._flushing:
            self._take_counts()
            # On a full disk the counts wait here.
            with suppress(OSError):
                if self._unsaved:
                    await asyncio.to_thread(self._save)

    def _take_counts(self) -> None:
        unsaved: Any = self._unsaved  # a Counter adds floats too
        for (route, status), (*counts, seconds) in self._requests.items():
            unsaved[f"requests {route} {status}"] += sum(counts)
            unsaved[f"seconds {route}"] += seconds
            for bucket, count in enumerate(counts):
                unsaved[f"bucket {route} {bucket}"] += count
        for (source, method, placement), count in self._lists.items():
            is_fallback = source in _NOT_PERSONAL and source != method
            unsaved[f"lists {source} {str(is_fallback).lower()} {placement or ''}".rstrip()] += count
        self._requests.clear()
        self._lists.clear()

    def _save(self) -> None:
        with self._home.lock(Lock.METRICS):
            totals = self._read()
            totals.update(self._unsaved)
            write_json(self._path, totals, METRICS_FORMAT)
            self._unsaved = Counter()

    def _read(self) -> SeriesTotals:
        # Prometheus takes a fresh start in its stride.
        with suppress(FileNotFoundError, VicinoError):
            return Counter(read_json(self._path, METRICS_FORMAT))
        return Counter()


@dataclass
class _Scrape(Collector):
    totals: SeriesTotals
    health: Health

    def collect(self) -> Iterator[Metric]:
        yield from self._counted()
        for name, text in _GAUGES.items():
            if (value := getattr(self.health, name)) is not None:
                yield GaugeMetricFamily(f"vicino_{name}", text, value)
        yield GaugeMetricFamily(
            "vicino_problems", "Those that `vicino status` names.", len(self.health.problems)
        )
        if self.health.model:
            model = GaugeMetricFamily("vicino_model_info", "The live model.", labels=["version"])
            model.add_metric([self.health.model], 1)
            yield model

    def _counted(self) -> list[Metric]:
        route = ["method", "route"]
        requests = CounterMetricFamily("vicino_requests", "Requests answered.", labels=[*route, "status"])
        lists = CounterMetricFamily(
            "vicino_recommendations",
            "Lists, by their first item's source.",
            labels=["source", "fallback", "placement"],
        )
        durations = HistogramMetricFamily("vicino_request_duration_seconds", "Time to answer.", labels=route)
        for series, value in sorted(self.totals.items()):
            name, *labels = series.split(" ")
            if name == "seconds":
                counts = (self.totals[f"bucket {' '.join(labels)} {n}"] for n in range(len(_BOUNDS) + 1))
                buckets = zip([*map(str, _BOUNDS), "+Inf"], accumulate(counts), strict=True)
                durations.add_metric(labels, list(buckets), value)
            elif name != "bucket":
                (requests if name == "requests" else lists).add_metric(labels, value)
        return [requests, durations, lists]
