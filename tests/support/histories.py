"""Random histories of events and tombstones, and what should be left of them."""

from hypothesis import strategies as st

from vicino_core.events import DELETE, ERASE, Event, owner_digest

USERS, ITEMS = ["1", "01", "ü|"], ["1", "a|b", "é"]
# Real arrivals are too large for a Lua number to tell neighbours apart.
FIRST_ARRIVAL = 1_800_000_000 * 10**9 + 2**32 - 10


@st.composite
def histories(draw):
    """Few users, items and times, so that collisions are the rule. Some events come twice."""
    events = []
    for arrival in range(FIRST_ARRIVAL, FIRST_ARRIVAL + draw(st.integers(0, 25))):
        user, item = draw(st.sampled_from(USERS)), draw(st.sampled_from(ITEMS))
        kind = draw(st.sampled_from(["rating"] * 5 + ["view"] * 4 + [DELETE, DELETE, ERASE]))
        timestamp = draw(st.integers(0, 5))
        if kind == ERASE:
            events.append(Event(owner_digest(user), None, "", kind, None, timestamp, arrival))
        else:
            rating = float(draw(st.integers(0, 5))) if kind == "rating" else None
            events.append(Event(user, None, item, kind, rating, timestamp, arrival))
    copies = draw(st.lists(st.sampled_from(events), max_size=4)) if events else []
    return draw(st.permutations(events + copies))


def standing(events):
    """The rules, spelled out: the current events, oldest first."""

    def is_suppressed(event):
        return any(
            other.timestamp >= event.timestamp
            and other.owner == event.owner
            and (other.type == ERASE or (other.type == DELETE and other.item_id == event.item_id))
            for other in events
        )

    ordered = sorted(events, key=lambda event: (event.timestamp, event.arrival))
    latest = {(e.user_id, e.item_id, e.type): e for e in ordered if not is_suppressed(e)}
    return sorted(latest.values(), key=lambda event: (event.timestamp, event.arrival))
