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
