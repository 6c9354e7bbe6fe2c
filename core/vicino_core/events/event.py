"""What an event is: one row of the log, and one element of a stream entry."""

import hashlib
import threading
import time
from typing import Annotated, NamedTuple

from pydantic import Field

from vicino_core.limits import RATING_MAGNITUDE

MICROSECONDS = 1_000_000
DAY = 86_400 * MICROSECONDS
RATING, VIEW = "rating", "view"
IMPRESSION = "impression"  # the item was shown, which is no evidence and no part of a profile
# An event that is dated to a whole second is *prompt* if it arrives in that second or the next.
PROMPT_MICROSECONDS = 2 * MICROSECONDS

# Tombstones are events of reserved types, so they are stored and ordered like any other.
DELETE = "$delete"
ERASE = "$erase"
# So is a claim that no event makes: that of `user_id` on `session_id`, or on the digest in `item_id`.
MERGE = "$merge"
RESERVED_TYPES = DELETE, ERASE, MERGE


Timestamp = Annotated[int, Field(ge=0, lt=2**53)]  # Unix microseconds
Arrival = Annotated[int, Field(ge=0, lt=2**63)]  # Unix nanoseconds at entry


class Event(NamedTuple):
    """One thing that an owner did with an item.

    The log's columns and the checks of stream entries come from these fields. A new one goes last, with the
    default None, which is what it has in the events that were stored before.
    """

    user_id: str | None  # in an erasure, the owner's digest: the id itself must not outlive the owner
    session_id: str | None
    item_id: str  # empty in an erasure
    type: Annotated[str, Field(pattern=r"^(\$delete|\$erase|\$merge|\w[^|]*)$")]
    rating: Annotated[float, Field(ge=-RATING_MAGNITUDE, le=RATING_MAGNITUDE)] | None
    timestamp: Timestamp  # 0 is undated
    arrival: Arrival
    strength: Annotated[float, Field(ge=0, le=1)] | None = None  # scales the type's weight

    @property
    def owner(self) -> str:
        """The digest that names the profile which this event belongs to."""
        return self.user_id or "" if self.type == ERASE else owner_digest(self.user_id, self.session_id)

    @property
    def child(self) -> str:
        """The digest of whom a claim is on."""
        return self.item_id if self.session_id is None else owner_digest(None, self.session_id)


def owner_digest(user_id: str | None, session_id: str | None = None) -> str:
    """The hash that stands for a user, or a session without one, in Redis keys and in erasures."""
    name = f"s:{session_id}" if user_id is None else f"u:{user_id}"
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def moment_of(timestamp: int, arrival: int) -> int:
    """When an event happened, as against a tombstone.

    A whole second does not say whether the event came before or after a deletion in that second. The arrival
    of a prompt event does. Any other event counts from the start of its second, so a late copy stays deleted.
    """
    delay = arrival // 1_000 - timestamp
    if timestamp > 0 and 0 < delay < PROMPT_MICROSECONDS and timestamp % MICROSECONDS == 0:
        return timestamp + min(delay, MICROSECONDS - 1)
    return timestamp


def now() -> int:
    return time.time_ns() // 1_000


_arrival_lock = threading.Lock()
_next_arrival = 0


def stamp_arrivals(count: int) -> int:
    """Reserve `count` rising arrival numbers, and return the first."""
    global _next_arrival
    with _arrival_lock:
        first = max(time.time_ns(), _next_arrival)
        _next_arrival = first + count
    return first


def claim_of(user_id: str, session_id: str, timestamp: int, arrival: int) -> Event:
    """The claim that an event with both ids makes."""
    return Event(user_id, session_id, "", MERGE, None, moment_of(timestamp, arrival), arrival)


def merger(into_user_id: str, user_id: str | None, session_id: str | None = None) -> Event:
    """The event that gives a user's events, or a session's, to another user."""
    child = "" if user_id is None else owner_digest(user_id)
    return Event(into_user_id, None if child else session_id, child, MERGE, None, now(), stamp_arrivals(1))


def deletion(user_id: str | None, item_id: str, session_id: str | None = None) -> Event:
    return Event(user_id, None if user_id else session_id, item_id, DELETE, None, now(), stamp_arrivals(1))


def erasure(user_id: str | None, session_id: str | None = None) -> Event:
    return Event(owner_digest(user_id, session_id), None, "", ERASE, None, now(), stamp_arrivals(1))
