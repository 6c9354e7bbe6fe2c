"""Random histories of guests, logins and merges, and who should have which event after them."""

from collections import Counter

from hypothesis import assume
from hypothesis import strategies as st

from tests.support.histories import SECOND
from vicino_core.events.event import DELETE, ERASE, MERGE, Event, owner_digest
from vicino_core.limits import REPEATS_KEPT

USERS, SESSIONS, ITEMS = ["ann", "bob", "cy", "di"], ["s", "t", "ann"], ["x", "y", "z"]


@st.composite
def login_histories(draw):
    """Events in the order in which they happened. Users merge only down the alphabet, so never in a ring."""
    events, users, sessions, items = [], *map(st.sampled_from, (USERS, SESSIONS, ITEMS))
    kinds = ["guest"] * 6 + ["both"] * 3 + ["user"] * 2 + ["merge", "delete", "erase", "impression"]
    for step in range(draw(st.integers(0, 18))):
        kind, user, session, item = draw(st.sampled_from(kinds)), draw(users), draw(sessions), draw(items)
        times = SECOND + 1 + step, 1_000 * (SECOND + 1 + step)
        either = draw(st.sampled_from([(user, None), (None, session)]))
        if kind == "merge" and user != USERS[-1]:
            into = draw(st.sampled_from(USERS[USERS.index(user) + 1 :]))
            events.append(Event(into, None, owner_digest(user), MERGE, None, *times))
        elif kind == "delete":
            events.append(Event(*either, item, DELETE, None, *times))
        elif kind == "erase":
            events.append(Event(owner_digest(*either), None, "", ERASE, None, *times))
        elif kind == "impression":
            events.append(Event(user, session, item, "impression", None, *times))
        elif kind != "merge":
            ids = None if kind == "guest" else user, None if kind == "user" else session
            events.append(Event(*ids, item, draw(st.sampled_from(["view", "cart"])), None, *times))
    assume(max(Counter((event.item_id, event.type) for event in events).values(), default=0) <= REPEATS_KEPT)
    return events


def held_after(events):
    """Plays the events one by one. Gives the arrivals of the events that each user without a parent has."""
    own, claims = {}, {}  # by digest: an owner's events, and who has claimed the owner, first to last

    def family(owner):
        return [owner, *(one for child, by in claims.items() if by[:1] == [owner] for one in family(child))]

    for event in events:
        if event.type == MERGE or (event.user_id and event.session_id):
            claims.setdefault(event.child, []).append(event.owner)
        if event.type == ERASE:
            erased = family(event.owner)
            own = {owner: held for owner, held in own.items() if owner not in erased}
            claims = {
                child: [one for one in by if one not in erased]
                for child, by in claims.items()
                if child not in erased
            }
        elif event.type not in (MERGE, DELETE, "impression"):
            own.setdefault(event.owner, []).append(event)

    def held_by(owner):
        given = [one for child, by in claims.items() if by[:1] == [owner] for one in held_by(child)]
        return [one for one in own.get(owner, []) + given if not is_suppressed(one, owner)]

    def is_suppressed(event, owner):
        later = (other for other in events if other.owner == owner and other.timestamp > event.timestamp)
        return any(
            one.type == ERASE or (one.type == DELETE and one.item_id == event.item_id) for one in later
        )

    roots = [user for user in USERS if not claims.get(owner_digest(user))]
    return {user: sorted(one.arrival for one in held_by(owner_digest(user))) for user in roots}


def is_clear_cut(events):
    """Whether no rival claim meets an erasure or a merge, and no erasure a second one.

    There, what Redis holds until the next restore may depend on the order of delivery.
    """
    claims = {(e.child, e.owner) for e in events if e.type == MERGE or (e.user_id and e.session_id)}
    has_rivals = len(claims) > len({child for child, _ in claims})
    erasures = sum(event.type == ERASE for event in events)
    return erasures + any(event.type == MERGE for event in events) == 0 if has_rivals else erasures <= 1
