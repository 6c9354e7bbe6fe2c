"""Limits on what a request or a file may hold. docs/limits.md explains them."""

ID_LENGTH = 512
TITLE_LENGTH = 2_000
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
LIST_LENGTH = 1_000
LIST_OFFSET = 10_000

# Older items of a profile count as seen, but add nothing to the scores.
SCORED_PROFILE_LENGTH = 300
# Redis may drop a profile's events past the newest this many. The log keeps them, and builds use them.
PROFILE_LENGTH = 50_000
RECENT_EVENTS = 16_384
