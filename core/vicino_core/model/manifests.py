"""The manifests of a home's live and newest versions."""

from contextlib import suppress

from vicino_core.model.files import read_manifest
from vicino_core.model.model import Manifest
from vicino_core.model.versions import Versions


def live_manifest(versions: Versions) -> Manifest | None:
    """None if there is no live version, or its manifest cannot be read."""
    with suppress(ValueError, OSError):
        return read_manifest(versions.folder(versions.live().version))
    return None


def newest_manifest(versions: Versions) -> Manifest:
    """A rollback may keep this version from going live. Raises IndexError if there is none."""
    return read_manifest(versions.folder(versions.all()[-1]))
