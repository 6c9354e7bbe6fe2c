"""Keeps what the scorer makes of a request's options, which a site sends again and again."""

import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

import orjson

from vicino_engine.context import RankingContext
from vicino_engine.lists import Filters, Ranking
from vicino_engine.requests import ListRequest

# A plan also depends on the time, through ages, impressions, and the starts and ends of rules.
_KEPT_SECONDS = 0.2
_OF_ONE_CALL = frozenset({"user_id", "session_id", "track", "exclude"})


def options_of(request: ListRequest) -> Hashable:
    """A key that is equal for requests which differ only in whose list it is, and in what they exclude."""
    values = vars(request)
    options = {name: values[name] for name in request.__pydantic_fields_set__ - _OF_ONE_CALL}
    return type(request), orjson.dumps(options, vars, orjson.OPT_SORT_KEYS)


class Plan(NamedTuple):
    """How a request's lists are ranked, and which items they may hold."""

    ranking: Ranking
    filters: Filters


class Plans:
    """The plans that were asked for twice since the context last changed."""

    def __init__(self, context: RankingContext) -> None:
        self._context, self._until = context, 0.0
        self._kept: dict[Hashable, Plan | None] = {}
        self._made_for: object = None

    def get(self, request: ListRequest, variant: Hashable, make: Callable[[], Plan]) -> Plan:
        context, values = self._context, vars(request)
        if values.get("history"):
            return make()
        item_index, moment = context.item_index, time.monotonic()
        state = context.trending, context.method, item_index.changes, item_index.revision
        if state != self._made_for or moment > self._until:
            self._kept, self._made_for, self._until = {}, state, moment + _KEPT_SECONDS
        key = options_of(request), variant
        if (plan := self._kept.get(key)) is None:
            plan = make()
            # A filter holds a flag per item, so one that never comes again is not held on to.
            self._kept[key] = plan if key in self._kept else None
        return plan
