"""Random histories of events and tombstones, and what should be left of them."""

from collections import defaultdict

from hypothesis import strategies as st

from vicino_core.events.event import DELETE, ERASE, Event, owner_digest
from vicino_core.limits import REPEATS_KEPT

USERS, ITEMS = ["1", "01", "ü|"], ["1", "a|b", "é"]
# Real arrivals are too large for a Lua number to tell neighbours apart.
FIRST_ARRIVAL = 1_800_000_000 * 10**9 + 2**32 - 10
# A whole second, in microseconds. It lies ahead, so that Redis lets nothing about it expire.
SECOND = 4_000_000_000 * 10**6
TIMES_AROUND_IT = [SECOND + shift for shift in (-1, 0, 0, 0, 0, 1, 3, 6, 999_999, 10**6)]
PAUSES = [1, 1, 999, 1_000, 1_000, 2_000, 3_000, 10**9 - 5_000, 10**9]  # in nanoseconds


@st.composite
def histories(draw, prompt=True):
    """Few users, items and times, so that collisions are the rule. Some events come twice.

    With `prompt`, half of the histories are of one user, and happen within a whole second and just after it.
    """
    is_prompt = prompt and draw(st.booleans())
    events, arrival = [], SECOND * 1_000 if is_prompt else FIRST_ARRIVAL
    users, items = (USERS[:1], ITEMS[:2]) if is_prompt else (USERS, ITEMS)
    kinds, length = ["rating"] * 5 + ["view"] * 4 + [DELETE, DELETE, ERASE], draw(st.integers(0, 25))
    times = st.sampled_from(TIMES_AROUND_IT) if is_prompt else st.integers(0, 5)
    if draw(st.booleans()):  # one habit, with more repeats than a profile keeps
        users, items, kinds, length = users[:1], items[:1], ["view"] * 12 + [DELETE], length + 12
        times = (
            st.integers(-3, 16).map(lambda shift: SECOND + max(shift, 0)) if is_prompt else st.integers(0, 30)
        )
    for _ in range(length):
        arrival += draw(st.sampled_from(PAUSES)) if is_prompt else 1
        user, item = draw(st.sampled_from(users)), draw(st.sampled_from(items))
        kind = draw(st.sampled_from(kinds))
        timestamp = draw(times)
        if kind == ERASE:
            events.append(Event(owner_digest(user), None, "", kind, None, timestamp, arrival))
        else:
            rating = float(draw(st.integers(0, 5))) if kind == "rating" else None
            session = draw(st.sampled_from([None, "a", "b"])) if kind == "view" else None
            strength = draw(st.sampled_from([None, 0.0, 0.37, 1.0])) if kind == "view" else None
            events.append(Event(user, session, item, kind, rating, timestamp, arrival, strength))
    copies = draw(st.lists(st.sampled_from(events), max_size=4)) if events else []
    return draw(st.permutations(events + copies))


def is_suppressed(event, events):
    """A tombstone is its own suppressor. An event of a whole second happened when it promptly arrived."""
    happened, arrived = event.timestamp, event.arrival // 1_000
    is_whole_second = happened > 0 and happened % 10**6 == 0 and event.type not in (DELETE, ERASE)
    if is_whole_second and happened < arrived < happened + 2 * 10**6:
        happened = min(arrived, happened + 999_999)
    return any(
        other.timestamp >= happened
        and other.owner == event.owner
        and (other.type == ERASE or (other.type == DELETE and other.item_id == event.item_id))
        for other in events
    )


def standing(events):
    """The rules, spelled out: the current events, oldest first."""
    ordered = sorted(events, key=lambda event: (event.timestamp, event.arrival))
    latest = {(e.user_id, e.item_id, e.type): e for e in ordered if not is_suppressed(e, events)}
    return sorted(latest.values(), key=lambda event: (event.timestamp, event.arrival))


def baskets(events):
    """What each session held at each time."""
    kept = (e for e in events if e.session_id is not None and not is_suppressed(e, events))
    return sorted({(e.user_id, e.session_id, e.item_id, e.timestamp) for e in kept})


def kept_in_profiles(events):
    """The current events and their repeats, oldest first: the winners of the newest few times."""
    ordered = sorted(events, key=lambda event: (event.timestamp, event.arrival))
    by_time = defaultdict(dict)
    for event in ordered:
        if not is_suppressed(event, events):
            by_time[event.user_id, event.item_id, event.type][event.timestamp] = event
    kept = {event for times in by_time.values() for event in [*times.values()][-REPEATS_KEPT:]}
    return sorted(kept, key=lambda event: (event.timestamp, event.arrival))
