"""The columns of events that have no usual name, and yet would change the meaning.

One whose values settle the matter gets its role. For any other, the import stops and names the flag.
"""

import re
from collections.abc import Collection
from itertools import groupby

from vicino_batch.importing.cells import coded_words
from vicino_batch.importing.column_names import (
    ORDER,
    ColumnRoles,
    are_order_lines,
    plain_name,
    positions_named,
)
from vicino_batch.importing.samples import Samples
from vicino_batch.importing.words import CANCELLED, EVENT_TYPES, ORDER_STATES, OTHER_TYPES, TRUTH, plain_word
from vicino_core.errors import VicinoError
from vicino_core.events.event import MICROSECONDS, RATING, now
from vicino_core.events.timestamps import FIRST_COMPACT_DAY, LAST_COMPACT_DAY
from vicino_core.settings.import_options import ImportOptions, flag

# Its cells are ratings only in the rows of that type.
EVENT_VALUE = "(event|feedback)?value"
_LABEL = (
    "label|target|y|votedup|thumbs?(up)?|feedback|interaction|interacted"
    "|(is|was|has|did)?(click(ed)?|liked?|purchased?|buy|bought|converted|conversion|watched|viewed|recommended)"
)
_COUNT = (
    "weight|count|cnt|n|times(bought|viewed|watched|purchased)?|freq(uency)?|hours|playtime(forever)?"
    "|(n|num|total)?(play|listen|view|click|visit|purchase)(s|counts?)"
)
_ID = ".*(id|no|nr|num|number|code|key|idx|uuid|hash|token)"
_NEVER_USERS = (
    ".*(store|shop(?!per)|branch|outlet|location|warehouse|register|till|cashier|employee|staff|seller|vendor|supplier"
    "|region|country|state|city|zip|post|address|street|channel|site|currency|payment|tax|coupon|discount"
    "|promo|campaign|categor|brand|department|aisle|line|row|event|track|ship|total|price|amount|week|day|hour"
    f"|time|date|page|url|agent|browser|referr|source|status|note|{ORDER}).*|id"
)
_NEVER_TIMES = (
    ".*(birth|dob|signup|regist|join|since|release|publi|premiere|launch|expir|cancel|refund|return).*"
)
_NEVER_AMOUNTS = (
    f"{_ID}|.*(price|amount|total|cost|revenue|sales|tax|discount|fee|index|rank|position|order|version|zip"
    "|year|month|week|day|hour|minute|age|size|latitude|longitude|gender|sex|mobile|verified).*"
    r"|lat|lon|lng|(unnamed|indexlevel)\d*|"
)
_ANY_TYPE = {*EVENT_TYPES, *OTHER_TYPES}
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_YEAR_1995 = 788_918_400


class UnnamedColumns:
    """Judges the columns that `mapping` has left, and adds to it."""

    def __init__(self, samples: Samples, mapping: ColumnRoles, options: ImportOptions) -> None:
        self.samples, self.names, self.mapping, self.options = samples, samples.sheet.names, mapping, options

    def find_owners(self) -> None:
        """Find the users by their e-mail addresses."""
        others = (p for p in self._left() if not self._is_named(p, _NEVER_USERS))
        self._take("user_column", [p for p in others if self.samples.share(p, _EMAIL.fullmatch) > 0.5])

    def judge(self, event_types: Collection[str]) -> None:
        self._find_types(event_types)
        self._find_cancellations()
        self._find_times()
        self._doubt_users()
        self._find_amounts()

    def _find_types(self, event_types: Collection[str]) -> None:
        def is_type(cell: str) -> bool:
            return cell.lower() in event_types or plain_word(cell) in _ANY_TYPE

        def is_purchase(cell: str) -> bool:
            return EVENT_TYPES.get(plain_word(cell)) == "purchase"

        # Beside ratings such words are a summary, and on order lines they say where the buyer came from.
        samples, ratings = self.samples, self.mapping.get("rating_column")
        if not self.options.event_type and (ratings is None or not all(samples.cells(ratings))):
            found = [position for position in self._left() if samples.share(position, is_type) >= 0.5]
            is_order = are_order_lines(self.names, self.mapping)
            self._take("type_column", [p for p in found if not is_order or samples.share(p, is_purchase)])
        types, values = self.mapping.get("type_column"), self._left(EVENT_VALUE, filled=False)[:1]
        if types is not None and values and self._is_open("rating_column"):
            words = (
                plain_word(word)
                for chunk in self.samples.sheet.chunks()
                for word in filter(None, coded_words(chunk, types)[1])
            )
            if any(EVENT_TYPES.get(word) == RATING for word in words):
                self._take("rating_column", values)

    def _find_cancellations(self) -> None:
        def is_cancelled(cell: str) -> bool:
            return plain_word(cell) in CANCELLED

        def is_state(cell: str) -> bool:
            return plain_word(cell).removeprefix("wc") in ORDER_STATES

        samples = self.samples
        few = [position for position in self._left() if len(set(samples.cells(position))) < 20]
        self._take("status_column", [p for p in few if samples.share(p, is_cancelled)])
        # The first cancelled order may come after the sample.
        self._take("status_column", [p for p in few if samples.share(p, is_state) > 0.5][:1])

    def _find_times(self) -> None:
        others = [p for p in self._left() if not self._is_named(p, _NEVER_TIMES)]
        dates = [p for p in others if self.samples.has_dates(p)]
        self._take("timestamp_column", [p for p in dates if not self._is_attribute(p)])
        numbers = [p for p in others if not self._is_named(p, _ID) and self._could_count_time(p)]
        self._doubt("timestamp_column", dates + numbers, "times")

    def _could_count_time(self, position: int) -> bool:
        numbers = [*filter(None, self.samples.numbers(position))] or [0]
        today = now() / MICROSECONDS + 86_400
        ranges = [(_YEAR_1995 * 1000**power, today * 1000**power) for power in range(4)]
        return any(
            first <= min(numbers) and max(numbers) <= last
            for first, last in (*ranges, (FIRST_COMPACT_DAY, LAST_COMPACT_DAY))
        )

    def _doubt_users(self) -> None:
        samples, sessions = self.samples, self.mapping.get("session_column")
        others = [p for p in self._left() if not self._is_named(p, _NEVER_USERS)]
        if sessions is None:
            return

        def could_be_users(position: int) -> bool:
            """It stays the same through a session, and is no trait of the items or the time."""
            distinct, session_count = (len(set(samples.filled(p))) for p in (position, sessions))
            is_id = self._is_named(position, _ID) or bool(samples.share(position, re.compile(r"\D\d").search))
            is_sorted = len([*groupby(samples.filled(position))]) == distinct < session_count
            return (
                distinct >= (2 if is_id or is_sorted else max(2, session_count / 4))
                and samples.follows(position, sessions, least_repeats=0)
                and not samples.follows(position, self.mapping.get("item_column"))
                and not samples.has_dates(position)
                and all(number.is_integer() for number in samples.numbers(position))
            )

        self._doubt("user_column", [*filter(could_be_users, others)], "user ids")

    def _find_amounts(self) -> None:
        """Find a label, a count or a rating. Without it, every row would count as one view."""
        samples, mapping = self.samples, self.mapping
        if not self._left() or not self._is_open("rating_column"):
            return
        labels = [p for p in self._left(_LABEL) if samples.share(p, lambda c: plain_word(c) in TRUTH) >= 0.5]
        self._take("label_column", [p for p in labels if max(samples.numbers(p), default=0) <= 1])
        if are_order_lines(self.names, mapping) or mapping.keys() & {
            "strength_column",
            "count_column",
            "label_column",
        }:
            return
        amounts = {
            position: numbers
            for position in self._left()
            if set(numbers := samples.numbers(position)) - {1} and not self._is_attribute(position)
        }
        counts = [p for p, numbers in amounts.items() if self._is_named(p, _COUNT) and min(numbers) >= 0]
        self._take(
            "strength_column", [p for p in counts if max(amounts[p]) <= 1 and any(n % 1 for n in amounts[p])]
        )
        self._take("count_column", [p for p in counts if p not in mapping.values()])
        has_types = "type_column" in mapping and not samples.is_empty(mapping["type_column"])
        if self.options.event_type or has_types or mapping.keys() & {"strength_column", "count_column"}:
            return
        truths = [p for p in self._left() if {*map(str.lower, samples.filled(p))} == {"true", "false"}]
        for position in [*amounts, *(p for p in truths if not self._is_attribute(p))]:
            if not self._is_named(position, f"{_NEVER_AMOUNTS}|{_NEVER_TIMES}|{_COUNT}"):
                numbers = amounts.get(position, [0])
                if not self._could_count_time(position):
                    what = "label" if {*numbers} <= {0, 1} else "rating" if max(numbers) <= 10 else "count"
                    raise self._refusal(position, f"{what}s", f"{what}_column", "rating_column")

    def _left(self, pattern: str = ".*", *, filled: bool = True) -> list[int]:
        """The columns without a role that have such a name."""
        found = (p for p in positions_named(self.names, pattern) if p not in self.mapping.values())
        return [position for position in found if not filled or self.samples.filled(position)]

    def _is_named(self, position: int, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, plain_name(self.names[position])))

    def _is_attribute(self, position: int) -> bool:
        """Whether a column describes the items or the users, and not the events."""
        varies = len(set(self.samples.filled(position))) > 1
        keys = (self.mapping.get(role) for role in ("item_column", "user_column"))
        return varies and any(self.samples.follows(position, key) for key in keys)

    def _is_open(self, role: str) -> bool:
        """Whether no flag speaks of a role, and no column or just an empty one has it."""
        is_free = role not in self.mapping or self.samples.is_empty(self.mapping[role])
        return getattr(self.options, role) is None and is_free

    def _take(self, role: str, positions: list[int]) -> None:
        if positions and self._is_open(role):
            if len(positions) > 1:
                raise in_doubt(self.samples, positions, role)
            self.mapping[role] = positions[0]

    def _doubt(self, role: str, positions: list[int], what: str) -> None:
        if positions and self._is_open(role):
            raise self._refusal(positions[0], what, role, role)

    def _refusal(self, position: int, what: str, role: str, dismissed_by: str) -> VicinoError:
        name = self.names[position]
        return VicinoError(
            f"{self.samples.sheet.name}: the column {name!r} may hold {what}. "
            f"Say so with {flag(role)} {name!r}, or give {flag(dismissed_by)} none."
        )


def in_doubt(samples: Samples, positions: list[int], role: str) -> VicinoError:
    sheet = samples.sheet
    names = " and ".join(repr(sheet.names[position]) for position in positions)
    return VicinoError(f"{sheet.name}: the columns {names} fit equally. Choose one with {flag(role)}.")
