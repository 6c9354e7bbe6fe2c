"""A comparison as one HTML page, with no script and nothing to fetch, for readers outside the field."""

from datetime import UTC, datetime
from importlib.resources import files
from itertools import groupby
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa

from vicino_batch.evaluation.compare import BASELINES
from vicino_core.events.snapshot import Snapshot
from vicino_engine.long_tail import long_tail

Row = dict[str, Any]
_SIMPLE = {*BASELINES, "baseline"}


def render_report(results: pa.Table, events: pa.Table, n: int, sources: list[str]) -> str:
    """The HTML page for the `results` that `compare` gave for these `events`."""
    sections = []
    for (split, task), group in groupby(results.to_pylist(), lambda row: (row["split"], row["task"])):
        rows = sorted(group, key=lambda row: -row["ndcg"] if task == "ranking" else row["rmse"])
        finding = _ranking_finding(rows, n) if task == "ranking" else _rating_finding(rows)
        sections.append({"split": split, "task": task, "rows": rows, "finding": finding})

    snapshot = Snapshot.of(events)
    counts = np.bincount(snapshot.item_indices[snapshot.current])
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["number"] = _number
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    return template.render(
        sections=sections,
        n=n,
        simple=_SIMPLE,
        sources=sources,
        made=datetime.now(UTC),
        totals={"events": int(counts.sum()), "users": len(snapshot.user_ids), "items": len(counts)},
        tail=long_tail(counts),
    )


def _number(value: float | None, form: str) -> str:
    return format(value, form) if value is not None and np.isfinite(value) else "–"


def _ranking_finding(rows: list[Row], n: int) -> str:
    best, simple = rows[0], next(row for row in rows if row["method"] in _SIMPLE)
    found = f"its top {n} held {best['recall']:.1%} of the items that users went on to like"
    if not best["ndcg"]:
        return "No method's lists held an item that users went on to like."
    if best is simple:
        return f"No personal method beat the {best['method']} list, which is the same for everyone: {found}."
    times = f"{best['ndcg'] / simple['ndcg']:.2f} times that of" if simple["ndcg"] else "above that of"
    return (
        f"The method {best['method']} made the best lists: {found}. Its score is {times} {simple['method']}, "
        f"the best list that is the same for everyone. {_certainty(best['ndcg_low'] > simple['ndcg_high'])}"
    )


def _rating_finding(rows: list[Row]) -> str:
    best, simple = rows[0], next(row for row in rows if row["method"] in _SIMPLE)
    missed = f"it missed the real rating by {best['mae']:.2f} on average"
    if best["rmse"] >= simple["rmse"]:
        return f"No predictor beat the baseline, which only averages each user and each item: {missed}."
    return (
        f"The predictor {best['method']} came closest: {missed}. Its error is "
        f"{1 - best['rmse'] / simple['rmse']:.1%} below that of the baseline, which only averages each user "
        f"and each item. {_certainty(best['rmse_high'] < simple['rmse_low'])}"
    )


def _certainty(intervals_are_apart: bool) -> str:
    if intervals_are_apart:
        return "The gap is too wide to be chance."
    return "Their intervals overlap, so treat the gap with care."
