"""What `vicino models` says of the default ranker."""

from typing import Any

from vicino.terminal import print_table

_SIGNALS = {
    "walk": "items that the same people have",
    "ridge": "the same, without what other items explain",
    "next": "what comes next, or in the same session",
    "fresh": "what others chose next, since the build too",
    "terms": "rare words and tags of the newest items",
    "title": "words of the title",
    "tags": "tags",
    "taste": "broad taste",
    "trending": "trending, at four scales",
    "item": "popularity, quality and age",
    "fit": "as popular, good and old as the newest items",
    "again": "the user's own past with the item",
}


def print_learned(version: str, notes: dict[str, Any]) -> None:
    if "ndcg" not in notes:
        print(f"\nModel {version} ranks with fixed weights: there were too few events to learn from.")
        return
    held_back = "the newest" if notes["split"] == "time" else "randomly chosen"
    print(f"\nModel {version} was validated on {notes['questions']:,} liked events, {held_back} ones:")
    print_table(["method", "NDCG@10"], ([name, f"{score:.4f}"] for name, score in notes["ndcg"].items()))
    if not notes["learned"]:
        print("It ranks with the fixed weights, since learning did not beat them.")
        return
    print(f"\nWhat moves its scores, as learned from {notes['examples']:,} liked events:")
    shares = notes["signals"].items()
    print_table(
        ["signal", "share", "meaning"], ([name, f"{share:.0%}", _SIGNALS.get(name)] for name, share in shares)
    )
