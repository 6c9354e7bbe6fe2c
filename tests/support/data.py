"""Small data sets with answers planted in them."""

import csv

import numpy as np

from vicino_core.events.event import Event, stamp_arrivals

GENRES = ("horror", "comedy", "western", "cartoon")
FILMS_PER_GENRE = 25
START = 1_600_000_000


def films():
    return [
        {"item_id": f"{genre}-{number}", "title": f"{genre.title()} {number}", "tags": genre}
        for genre in GENRES
        for number in range(FILMS_PER_GENRE)
    ]


def ratings(users=120, seed=0):
    """User `u<n>` likes ten films of genre n % 4, low numbers most often, and dislikes two others."""
    random = np.random.default_rng(seed)
    appeal = 1 / np.arange(2, FILMS_PER_GENRE + 2)
    rows = []
    for user in range(users):
        liked = random.choice(FILMS_PER_GENRE, 10, replace=False, p=appeal / appeal.sum())
        rated = [(GENRES[user % 4], number, random.integers(4, 6)) for number in liked]
        rated += [(GENRES[(user + k) % 4], random.integers(FILMS_PER_GENRE), k) for k in (1, 2)]
        rows += [
            {
                "user_id": f"u{user}",
                "item_id": f"{genre}-{number}",
                "rating": int(rating),
                "timestamp": START + int(random.integers(10**6)),
            }
            for genre, number, rating in rated
        ]
    return rows


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def event(user_id, item_id, rating=None, timestamp=1, kind=None, session_id=None):
    kind = kind or ("view" if rating is None else "rating")
    return Event(user_id, session_id, item_id, kind, rating, timestamp, stamp_arrivals(1))


def genres_of(item_ids):
    return {item_id.split("-")[0] for item_id in item_ids}


def purchases(users=150, weeks=20, seed=0):
    """A weekly basket of customer `c<n>`: mostly two staples, and three other products of aisle n % 4.

    The staples are `<aisle>-<n % 5>` and `<aisle>-<5 + n % 7>`. Product 20 brings `extra-<aisle>`.
    """
    random, rows = np.random.default_rng(seed), []
    for week in range(weeks):
        for user in range(users):
            staples = [number for number in (user % 5, 5 + user % 7) if random.random() < 0.8]
            numbers = [*staples, *(12 + random.choice(60, 3, replace=False))]
            names = [f"{GENRES[user % 4]}-{number}" for number in numbers]
            names += [f"extra-{GENRES[user % 4]}"] * (20 in numbers)
            order = {"user_id": f"c{user}", "session_id": f"{user}-{week}", "type": "purchase"}
            rows += [
                order | {"item_id": name, "timestamp": START + 604_800 * week + 600 * user} for name in names
            ]
    return rows


def clustered_vectors(clusters=20, size=30, length=48, seed=0):
    """Items `<cluster>-<n>`, each near its cluster's centre. All lean one way, as real ones do."""
    random = np.random.default_rng(seed)
    centres = random.standard_normal((clusters, length)) + 2
    return {
        f"{cluster}-{number}": (centre + 0.4 * random.standard_normal(length)).tolist()
        for cluster, centre in enumerate(centres)
        for number in range(size)
    }


def ids(listed):
    return [item.item_id for item in listed]


def rated(item_ids, rating=5):
    return [{"item_id": item_id, "rating": rating} for item_id in item_ids]
