"""What `vicino build` says of the settings, and of the user's own table."""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet as pq

from vicino.cli.flags import flag_name
from vicino_core.home import Home
from vicino_core.models.model import Manifest
from vicino_core.settings.kept import NEIGHBORS
from vicino_core.settings.recipe import NEIGHBORS_FILE, kept_values


def describe_changes(home: Home, before: Manifest | None, after: Manifest) -> Iterator[str]:
    """What changed with the model `after`, which was built while `before` was live."""
    method, table = after.recipe["method"], after.notes.get("given_table")
    if before and before.recipe["method"] != method:
        yield f"Lists are now ranked by {method}, and no longer by {before.recipe['method']}."
    if table:
        pairs = pq.read_metadata(home.path / NEIGHBORS_FILE).num_rows
        uses = "Similar items and lists come" if method == "item_knn" else "Similar items come"
        unused = f" Lists are ranked by {method}; `--method item_knn` ranks them by the table."
        yield f"{uses} from the {pairs:,} pairs of {table}.{unused * (method != 'item_knn')}"
        yield "Every build keeps that table, until `vicino build --no-neighbors`."
    elif before and (dropped := before.notes.get("given_table")):
        yield f"The table of {dropped} is dropped, and similar items come from the events again."
    if flags := kept_flags(home):
        yield f"The home keeps {flags}. The value `default` drops a setting."


def kept_flags(home: Home) -> str:
    """The kept settings, as the flags that would give them."""
    flags: dict[str, list[str]] = {}
    for key, value in sorted(kept_values(home).items()):
        if key.startswith("weights."):
            flags.setdefault("--weights", []).append(f"{key.removeprefix('weights.')}={value:g}")
        elif isinstance(value, bool):
            flags[flag_name(key if value else f"no_{key}")] = []
        elif key != NEIGHBORS:
            flags[flag_name(key)] = [*map(_text, value if isinstance(value, list) else [value])]
    return " ".join(f"{flag} {','.join(values)}".rstrip() for flag, values in flags.items())


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
