"""Names of imports, log files and model versions, which sort by the time at which they were made."""

import calendar
import time
import uuid


def sortable_name() -> str:
    """A unique name that sorts by the time at which it was made."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
    return f"{moment}-{nanoseconds // 1_000:06d}{uuid.uuid4().hex[:2]}"


def time_of(name: str) -> float:
    """When a `sortable_name` was made, in Unix seconds."""
    moment, _, rest = name.partition("-")
    return calendar.timegm(time.strptime(moment, "%Y%m%dT%H%M%S")) + int(rest[:6]) / 1e6
