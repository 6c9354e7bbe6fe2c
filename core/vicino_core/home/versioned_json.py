"""JSON files that carry their format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vicino_core.errors import VicinoError
from vicino_core.home.atomic import staged


def check_format(found: object, supported: int, what: object) -> None:
    """Refuse `what` unless its version is the supported one."""
    if found != supported:
        is_newer = isinstance(found, int) and found > supported
        raise VicinoError(
            f"{what} has format {found}, but this release of Vicino reads format {supported}."
            + " A newer release wrote it, so upgrade Vicino." * is_newer
        )


def write_json(path: Path, content: Mapping[str, Any], format_version: int) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps({"format": format_version, **content}, indent=2) + "\n")


def read_json(path: Path, format_version: int) -> dict[str, Any]:
    """A file's content without its `format`, which must be `format_version`."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise VicinoError(f"{path} is damaged: {error}") from None
    check_format(content.pop("format", None), format_version, path)
    return content
