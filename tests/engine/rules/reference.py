"""Conditions and rules in plain Python, over a whole ranking. It shares no code with Vicino."""

import json
import operator
from collections import Counter
from fractions import Fraction

from hypothesis import strategies as st

BRANDS, COUNTRIES, TAGS = ["Acme", "acme", 'The "Q"', "Zed"], ["FR", "DE", "IT"], ["Red", "Sale", "Wool"]
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}


def random_item(random, item_id):
    fields = {
        "price": random.choice([random.randint(1, 30), random.randint(1, 30) + 0.5, "on request"]),
        "cost": random.randint(1, 30),
        "brand": random.choice(BRANDS),
        "countries": random.sample(COUNTRIES, random.randint(0, 3)),
        "sizes": random.sample(range(10), random.randint(0, 3)),
        "sale": random.random() < 0.3,
    }
    return {
        "item_id": item_id,
        "tags": random.sample(TAGS, random.randint(0, 2)),
        "fields": {name: value for name, value in fields.items() if random.random() < 0.9},
        "available": random.random() < 0.95,
        "blocked": random.random() < 0.05,
    }


comparisons = st.one_of(
    st.tuples(st.sampled_from(["price", "sizes"]), st.sampled_from([*RELATIONS, "!="]), st.integers(0, 31)),
    st.tuples(st.just("brand"), st.sampled_from([*RELATIONS, "!="]), st.sampled_from(BRANDS)),
    st.tuples(st.just("brand"), st.just("in"), st.lists(st.sampled_from(BRANDS), max_size=3)),
    st.tuples(st.just("countries"), st.just("has"), st.sampled_from(COUNTRIES)),
    st.tuples(st.just("tags"), st.just("has"), st.sampled_from([*TAGS, "wool"])),
    st.tuples(st.just("sale"), st.sampled_from(["==", "!="]), st.booleans()),
    st.just(("price", ">", {"field": "cost"})),
)
conditions = st.recursive(
    comparisons,
    lambda inner: st.tuples(st.just("not"), inner) | st.tuples(st.sampled_from(["and", "or"]), inner, inner),
    max_leaves=4,
)


def text_of(condition):
    match condition:
        case "not", inner:
            return f"not ({text_of(inner)})"
        case "and" | "or" as word, left, right:
            return f"({text_of(left)}) {word} ({text_of(right)})"
        case name, relation, {"field": other}:
            return f"{name} {relation} {other}"
        case name, relation, value:
            return f"{name} {relation} {json.dumps(value)}"


def values_of(item, name):
    if name == "tags":
        return [tag.lower() for tag in item["tags"]]
    value = item["fields"].get(name, [])
    return value if isinstance(value, list) else [value]


def holds(condition, item):
    match condition:
        case "not", inner:
            return not holds(inner, item)
        case "and" | "or" as word, *parts:
            return (all if word == "and" else any)(holds(part, item) for part in parts)
        case name, relation, {"field": other}:
            return any(holds((name, relation, value), item) for value in values_of(item, other))
        case name, "has", value:
            return (value.lower() if name == "tags" else value) in values_of(item, name)
        case name, "in", listed:
            return any(value in listed for value in values_of(item, name))
        case name, "!=", value:
            return bool(values_of(item, name)) and value not in values_of(item, name)
        case name, relation, value:
            alike = (own for own in values_of(item, name) if isinstance(own, str) == isinstance(value, str))
            return any(RELATIONS[relation](own, value) for own in alike)


def passes(item, where, exclude):
    is_there = item["available"] and not item["blocked"] and item["item_id"] not in exclude
    return is_there and (where is None or holds(where, item))


def boosted(ranking, boosts):
    """By place ÷ gain, each with the rule that lifted it."""
    gains = [1.0] * len(ranking)
    for condition, by in boosts:
        gains = [
            gain * (by if holds(condition, item) else 1) for gain, item in zip(gains, ranking, strict=True)
        ]
    order = sorted(range(len(ranking)), key=lambda place: (place + 1) / gains[place])
    return [(ranking[place], "boost" if gains[place] > 1 else None) for place in order]


def arranged(ranking, pins, promotions, caps, boosts, stage):
    """The whole list, as (item id, rule). `pins` are (place, item), and `promotions` (condition, share).

    Under caps a ranking is read in stages. Each has twice the places of the one before, and ranks anew the
    items that could still be placed.
    """
    taken, counts = set(), Counter()

    def fits(item):
        return all(
            counts[name, value] < most for name, most in caps.items() for value in values_of(item, name)
        )

    def take(item):
        if item["item_id"] in taken or not fits(item):
            return False
        taken.add(item["item_id"])
        counts.update((name, value) for name in caps for value in values_of(item, name))
        return True

    def stream(left):
        length = stage if caps else len(left)
        while left:
            top = boosted(left, boosts)[:length]
            yield from ((item["item_id"], rule) for item, rule in top if take(item))
            read = {item["item_id"] for item, _ in top}
            left, length = [item for item in left if item["item_id"] not in read and fits(item)], 2 * length

    pins = [(place, item["item_id"]) for place, item in sorted(pins, key=lambda pin: pin[0]) if take(item)]
    main, places, given = stream(ranking), [], [0] * len(promotions)
    streams = [stream([item for item in ranking if holds(condition, item)]) for condition, _ in promotions]

    def promoted():
        owed = [
            Fraction(str(share)) * (len(places) + 1) - given[n] for n, (_, share) in enumerate(promotions)
        ]
        for number in sorted(range(len(owed)), key=lambda number: -owed[number]):
            if owed[number] >= 0.5 and (found := next(streams[number], None)):
                given[number] += 1
                return found[0], "promote"
        return None

    while True:
        is_pinned = pins and pins[0][0] <= len(places) + 1
        if not is_pinned and (place := promoted() or next(main, None)):
            places.append(place)
        elif pins:
            places.append((pins.pop(0)[1], "pin"))
        else:
            return places
