"""Limits on what a request or a file may hold. docs/limits.md explains them."""

ID_LENGTH = 512
TITLE_LENGTH = 2_000
DESCRIPTION_LENGTH = 100_000
VECTOR_LENGTH = 8_192
TAGS_PER_ITEM = 200
FIELDS_BYTES = 64 * 2**10
FIELDS_NESTING = 16
RATING_MAGNITUDE = 1e9
CLOCK_LEAD_SECONDS = 300

BODY_BYTES = 8 * 2**20
BODY_CONTAINERS = 500_000
BODY_PAUSE_SECONDS = 10
BODY_BYTES_PER_SECOND = 1_000
UPLOADS_BYTES = 256 * 2**20
# Longer than the 60 s of most load balancers, which would otherwise send requests into a closing connection.
IDLE_SECONDS = 75
WRITES_PER_REQUEST = 10_000
IDS_PER_REQUEST = 10_000
SIMILAR_TO_ITEMS = 100
PICKED_TAGS = 100
LIST_LENGTH = 1_000
LIST_OFFSET = 10_000
WHERE_LENGTH = 20_000
WHERE_COMPARISONS = 100
WHERE_NESTING = 20
RULES_OF_A_KIND = 20  # conditions, boosts, promotions or caps in one request
PINS = 1_000
PAGE_ROWS = 30
PAGE_PLACES = 12_000  # `offset + n`, summed over a page's rows
PLACEMENTS = 1_000
PLACEMENT_BYTES = 64 * 2**10
AUDIENCE_LENGTH = 1_000_000

# Older items of a profile count as seen, but add nothing to the scores.
SCORED_PROFILE_LENGTH = 300
# Redis may drop a profile's events past the newest this many. The log keeps them, and builds use them.
PROFILE_LENGTH = 50_000
# A profile keeps the events of this many distinct times per item and type, which tell how often and how
# regularly the owner comes back to it.
REPEATS_KEPT = 8
# An owner's impressions count for this long, and only the newest this many of them.
IMPRESSION_DAYS = 7
IMPRESSIONS_KEPT = 512
RECENT_EVENTS = 16_384
# One owner's most events among the recent ones, so that a crawler pushes out nobody else's.
RECENT_EVENTS_PER_OWNER = 512
