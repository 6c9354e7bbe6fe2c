"""What `vicino models` says of the default ranker."""

from typing import Any

from vicino.terminal import print_table
from vicino_engine.methods.learned.feature_registry import MEANINGS


def print_learned(version: str, notes: dict[str, Any]) -> None:
    """Print a model's validation scores, and each signal's share."""
    if "ndcg" not in notes:
        print(f"\nModel {version} ranks with fixed weights: there were too few events to learn from.")
        return
    held_back = "the newest" if notes["split"] == "time" else "randomly chosen"
    print(f"\nModel {version} was validated on {notes['questions']:,} liked events, {held_back} ones:")
    print_table(["method", "NDCG@10"], ([name, f"{score:.4f}"] for name, score in notes["ndcg"].items()))
    if again := notes.get("ndcg_with_seen"):
        print(
            f"With seen items it scores {again['auto']:.4f}, and fixed weights {again['fixed weights']:.4f}."
        )
    if not notes["learned"]:
        print("It ranks with the fixed weights, since learning did not beat them.")
        return
    print(f"\nWhat moves its scores, as learned from {notes['examples']:,} liked events:")
    shares = notes["signals"].items()
    print_table(
        ["signal", "share", "meaning"], ([name, f"{share:.0%}", MEANINGS.get(name)] for name, share in shares)
    )
