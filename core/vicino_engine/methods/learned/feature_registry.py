"""The ranker's features by name, and the signals that they come from.

A model's manifest stores the names that its network was trained on, so a feature may be added anywhere: an
older network gives it no weight. A name keeps its meaning for good, and to drop one takes a migration.
Nothing here loads Numba.
"""

from typing import NamedTuple

from vicino_core.numeric.arrays import SIMD_WIDTH


class Source(NamedTuple):
    """A signal that says how closely an item goes with the profile's items. It has a feature per view."""

    name: str
    meaning: str  # as `vicino models` says it
    fixed_weight: float = 0.0  # before any training, and where there is too little to learn from
    pull: float = 0.0  # how much its links count in candidate generation


# The item-to-item tables. A new one is a line here, and the file vicino_batch/tables/<name>.py.
TABLE_SOURCES = (
    Source("walk", "items that the same people have", fixed_weight=1.0, pull=1.0),
    Source("ridge", "the same, without what other items explain", fixed_weight=1.0, pull=1.0),
    Source("next", "what comes next, or in the same session", fixed_weight=0.7, pull=1.5),
)
# These lead from a profile's item to others, and so also find the candidates.
LINKED_SOURCES = (
    *TABLE_SOURCES,
    Source("fresh", "what others chose next, since the build too", fixed_weight=0.2, pull=1.0),
    Source("terms", "rare words and tags of the newest items", pull=1.5),
)
SOURCES = (
    *LINKED_SOURCES,
    Source("title", "words of the title", fixed_weight=0.3),
    Source("tags", "tags", fixed_weight=0.5),
    Source("vector", "the catalogue's vectors", fixed_weight=0.7),
    Source("description", "words of the description", fixed_weight=0.5),
    Source("taste", "broad taste"),
    Source("context", "the taste that people had just before they chose it"),
    Source("crowd", "the same, of those who chose it lately"),
)
# Each source is summed over these weightings of the profile.
VIEWS = ("last", "sitting", "lately", "liked")

TRENDING_SCALES = (40, 300, 1_500, 4_000)  # in events
# What a build knows of each item. These are also compared with those of the profile's newest items.
COMPARED_TRAITS = ("popularity", "quality", "stage", "era", "age")
# A new one is a name here, and its values in vicino_batch/training/ranker/item_arrays.py.
TRAITS = (*COMPARED_TRAITS, "repeats", "unmet", "context")


class Group(NamedTuple):
    """A signal with features of its own. A new one is named here, and worked out in item_features.py."""

    name: str
    meaning: str
    features: tuple[object, ...]


GROUPS = (
    Group("trending", "trending, at four scales", (*TRENDING_SCALES, "idle", "disliked", "crowd")),
    Group("item", "popularity, quality and age", TRAITS),
    Group("fit", "as popular, good and old as the newest items", COMPARED_TRAITS),
    Group(
        "again",
        "the user's own past with the item",
        (
            "strength",
            "place",
            "time",
            "count",
            "lately",
            "always",
            "baskets",
            "span",
            "gap",
            "usual_gap",
            "season",
        ),
    ),
    # Last: these are the same for all of a profile's candidates, so the network adds them up only once.
    Group(
        "profile",
        "",
        (*COMPARED_TRAITS, "length", "empty", "absence", "sitting", "basket", "pace", "baskets", "repeats"),
    ),
)
FIXED_WEIGHTS = {
    **{f"{source.name}.{view}": source.fixed_weight for source in SOURCES for view in VIEWS},
    "item.popularity": 0.05,
    "item.quality": 0.5,
    "trending.1500": 0.05,
    "again.strength": 1.0,
    "again.count": 1.0,
}

PADDING, BIAS = "padding", "profile.bias"


def padded(names: list[str]) -> tuple[str, ...]:
    """With a last feature that is always 1, and before it as many zeros as fill whole SIMD vectors."""
    return (*names, *[PADDING] * (-(len(names) + 1) % SIMD_WIDTH), BIAS)


_EVIDENCE = [f"{source.name}.{view}" for source in SOURCES for view in VIEWS]
FEATURES = padded([*_EVIDENCE, *(f"{group.name}.{name}" for group in GROUPS for name in group.features)])
MEANINGS = {signal.name: signal.meaning for signal in SOURCES} | {
    group.name: group.meaning for group in GROUPS
}
TABLE_NAMES = tuple(source.name for source in TABLE_SOURCES)

# What compiled code reads as constants. The first `EVIDENCE_COUNT` features are those of the sources.
FEATURE_COUNT, EVIDENCE_COUNT = len(FEATURES), len(_EVIDENCE)
VIEW_COUNT, LINKED_COUNT = len(VIEWS), len(LINKED_SOURCES)
FACTORS_AT, PROFILE_AT = FEATURES.index("taste.last"), FEATURES.index("profile.popularity")
NEXT_AT = FEATURES.index("next.last")  # the sources before it rest on a shared audience
