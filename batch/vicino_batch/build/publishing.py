"""The last step of a build: it becomes a stored version, or is rejected."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from vicino_batch.build.census import CENSUS_FILE, Census, store_census
from vicino_batch.build.folder import BUILD_FORMAT, GIVEN_TABLE, discard, read_plan
from vicino_batch.build.gate import Verdict
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.versioned_json import read_json
from vicino_core.models.loading import read_manifest, write_manifest
from vicino_core.models.model import Manifest
from vicino_core.models.versions import Versions, live_manifest
from vicino_core.settings.kept import NEIGHBORS, KeptSettings
from vicino_core.settings.recipe import keep


@dataclass(frozen=True)
class BuildOutcome:
    """What became of a build."""

    version: str
    verdict: Verdict
    live: bool


def has_passed(home: Home, version: str) -> bool:
    """Whether the build waits to be published."""
    with suppress(FileNotFoundError):
        return bool(read_json(home.builds / version / "verdict.json", BUILD_FORMAT)["passed"])
    return False


def reject(home: Home, version: str, verdict: Verdict) -> None:
    Versions(home).reject(version, verdict.reason)
    discard(home, version)


def publish(home: Home, version: str) -> BuildOutcome:
    """Store a version that passed, make it live unless a newer or held one is, and drop the build."""
    folder, versions = home.builds / version, Versions(home)
    if not folder.exists() and versions.folder(version).exists():
        verdict = Verdict(**read_manifest(versions.folder(version)).notes["gate"])
        return BuildOutcome(version, verdict, versions.live().version == version)

    plan = read_plan(home, version)
    verdict = Verdict(**read_json(folder / "verdict.json", BUILD_FORMAT))
    if not verdict.passed:
        reject(home, version, verdict)
        return BuildOutcome(version, verdict, False)
    if (folder / "model").exists():
        manifest = read_manifest(folder / "model")
        if _is_overtaken(home, manifest, plan):
            discard(home, version)
            return BuildOutcome(
                version, Verdict(True, "The home's settings changed while it was built."), False
            )
        manifest.notes["gate"] = asdict(verdict)
        write_manifest(manifest, folder / "model")
    # The settings go first. After a kill, the next build then makes the model that they ask for.
    stated, is_newest = plan.get("stated", {}), version >= max(versions.all(), default="")
    table = folder / GIVEN_TABLE if stated.get(NEIGHBORS) else None
    keep(home, stated, table, None if is_newest else plan.get("revision"))
    live = versions.publish(version, folder / "model")
    if census := Census.load(folder / CENSUS_FILE):
        store_census(home, census)
    versions.remove(versions.all()[: -plan["settings"]["keep_models"]])
    discard(home, version)
    return BuildOutcome(version, verdict, live)


def _is_overtaken(home: Home, built: Manifest, plan: dict[str, Any]) -> bool:
    """Whether a build that only followed the home's recipe would take back a change made while it ran."""
    kept = KeptSettings.read(home.path)
    if plan.get("stated") or kept is None or kept.revision == plan.get("revision"):
        return False
    live = live_manifest(Versions(home))
    return live is not None and (live.recipe, live.given_table) != (built.recipe, built.given_table)


def publish_each(home: Home, versions: Iterable[str]) -> list[BuildOutcome]:
    """Publish the versions, oldest first. One that fails is dropped, and is reported after the others."""
    outcomes, faults = [], []
    for version in sorted(set(versions)):
        try:
            outcomes.append(publish(home, version))
        except (VicinoError, OSError) as error:
            faults.append(f"{version} was not published: {error}")
            discard(home, version)
    if faults:
        raise VicinoError(" ".join(faults))
    return outcomes
