"""The features."""

TABLE_NAMES = ("walk", "ridge", "next")
# Sources of evidence. The linked ones lead from a profile's item to others, and so also find the shortlist.
LINKED_SOURCES = (*TABLE_NAMES, "fresh", "terms")
SOURCES = (*LINKED_SOURCES, "title", "tags", "taste")
# Each source is summed over these weightings of the profile.
VIEWS = ("last", "sitting", "lately", "liked")
# The first few are also compared with those of the profile's newest items.
TRAITS = ("popularity", "quality", "stage", "era", "age", "repeats", "unmet")
COMPARED_TRAITS = 5
TRENDING_SCALES = (40, 300, 1_500, 4_000)  # in events
CONTEXT = ("length", "empty", "absence", "sitting", "basket", "pace")
FEATURES = (
    *(f"{source}.{view}" for source in SOURCES for view in VIEWS),
    *(f"trending.{scale}" for scale in (*TRENDING_SCALES, "idle")),
    *(f"item.{trait}" for trait in TRAITS),
    *(f"fit.{trait}" for trait in TRAITS[:COMPARED_TRAITS]),
    *(f"again.{name}" for name in ("strength", "place", "time")),
    *(f"profile.{name}" for name in (*TRAITS[:COMPARED_TRAITS], *CONTEXT, "bias")),
)
FEATURE_COUNT, VIEW_COUNT, LINKED_COUNT = len(FEATURES), len(VIEWS), len(LINKED_SOURCES)
EVIDENCE_COUNT, TRAITS_AT, FIT_AT, AGAIN_AT, PROFILE_AT = map(
    FEATURES.index,
    ("trending.40", "item.popularity", "fit.popularity", "again.strength", "profile.popularity"),
)
