"""What an import found, for people and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from vicino_batch.importing.tally import Tally
from vicino_core.errors import some_of
from vicino_core.eventlog.log import Import
from vicino_core.eventlog.schemas import Kind
from vicino_core.events.event import MICROSECONDS

_NAMES_SHOWN = 3


@dataclass
class Reading:
    """How sources with the same columns were read. The import's manifest keeps it."""

    kind: Kind
    form: str
    header: list[str]
    columns: dict[str, str]  # the column's name, by the option of its role
    flags: dict[str, Any]
    sources: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    bad_rows: int = 0

    def mapping(self) -> dict[str, str]:
        """The column's name for each role, in the order of the file."""
        return {
            role.removeprefix("items_").removesuffix("_column"): name
            for role, name in sorted(self.columns.items(), key=lambda pair: self.header.index(pair[1]))
        }

    def unused(self) -> list[str]:
        return [name for name in self.header if name and name not in self.columns.values()]


def readings_of(manifest: Import) -> list[Reading]:
    return [Reading(**reading) for reading in manifest.details.get("readings", [])]


@dataclass
class ImportSummary:
    """What an import read, counted, skipped and stored."""

    stored: bool = False
    dry_run: bool = False
    import_id: str | None = None
    readings: list[Reading] = field(default_factory=list)
    already_imported: dict[str, str] = field(default_factory=dict)  # the import's id, by source

    source: str | None = None
    changes: dict[str, int] = field(default_factory=dict)  # against the source's earlier imports

    events: int = 0
    users: int = 0
    items: int = 0
    duplicates: int = 0  # events whose user, item and type another has too
    estimated: list[str] = field(default_factory=list)  # the counts that come from a sample
    anonymous_events: int = 0
    types: dict[str, int] = field(default_factory=dict)
    sample_users: list[str] = field(default_factory=list)
    sample_items: list[str] = field(default_factory=list)
    scale: tuple[float, float] | None = None
    zero_share: float = 0.0
    dates: tuple[str, str] | None = None
    undated: int = 0

    catalogue_rows: int = 0
    sample_titles: list[str] = field(default_factory=list)
    coverage: float | None = None  # the share of the events' items that the catalogue has

    skipped: dict[str, int] = field(default_factory=dict)
    bad_rows: int = 0
    bad_row_examples: list[str] = field(default_factory=list)
    rejects_file: str | None = None
    notes: list[str] = field(default_factory=list)

    def count(self, tally: Tally) -> None:
        """Take the figures of a finished tally."""
        self.events, self.anonymous_events, self.undated = tally.events, tally.anonymous, tally.undated
        self.users, self.items, self.duplicates = (
            tally.users.count(),
            tally.items.count(),
            tally.keys.repeats(),
        )
        counters = {"users": tally.users, "items": tally.items, "duplicates": tally.keys}
        self.estimated = [name for name, counter in counters.items() if not counter.exact]
        self.types = dict(tally.types.most_common())
        self.sample_users, self.sample_items = tally.samples["user_id"], tally.samples["item_id"]
        self.scale, self.zero_share = tally.scale, tally.zeros / max(tally.ratings, 1)
        self.dates = (_iso(tally.period[0]), _iso(tally.period[1])) if tally.period else None

    def as_json(self) -> dict[str, Any]:
        readings = [
            {
                "kind": r.kind,
                "sources": r.sources,
                "format": r.form,
                "mapping": r.mapping(),
                "other": r.unused(),
            }
            for r in self.readings
        ]
        return asdict(self) | {"readings": readings}

    def lines(self) -> list[str]:
        """The summary for people."""
        facts = [f"{label:<11}{text}" for label, text in self._facts()]
        known = [f"{some_of(list(self.already_imported))}: already imported."] * bool(self.already_imported)
        if self.stored:
            outcome = (
                f"Stored as import {self.import_id}. `vicino import --undo {self.import_id}` takes it back."
            )
        else:
            outcome = "Dry run: nothing was stored." if self.dry_run else "Nothing new was stored."
        return [*facts, *known, *self.notes, outcome]

    def described_changes(self) -> str:
        said = (
            f"{count:,} {name.replace('s_', 's ' if count > 1 else ' ', 1).replace('_', ' ')}"
            for name, count in self.changes.items()
            if count
        )
        return ", ".join(said) or "none"

    def _facts(self) -> Iterator[tuple[str, str]]:
        for reading in self.readings:
            yield "Read", f"{some_of(reading.sources)} ({reading.form})"
            pairs = (
                f"{role} = {'column ' * name.isdigit()}{name}" for role, name in reading.mapping().items()
            )
            yield "  Columns", ", ".join(pairs)
            if others := reading.unused():
                as_fields = reading.kind == "items" and not others[0].isdigit()
                yield "  Fields" if as_fields else "  Not used", some_of(others, 12)
        if self.events:
            yield from self._event_facts()
        if self.catalogue_rows:
            yield (
                "Catalogue",
                f"{self.catalogue_rows:,} item{'s' * (self.catalogue_rows > 1)}"
                + _such_as(self.sample_titles),
            )
        if self.coverage is not None:
            # Rounded down, so that 100% means all.
            yield (
                "Coverage",
                f"{int(self.coverage * 1_000) / 10:g}% of the items with events are in the catalogue",
            )
        for reason, count in self.skipped.items():
            yield "Skipped", f"{count:,} row{'s' * (count > 1)}: {reason}"
        if self.changes:
            yield "Changes", self.described_changes()
        if self.bad_rows:
            yield (
                "Bad rows",
                f"{self.bad_rows:,} skipped"
                + (f", and written to {self.rejects_file}" if self.rejects_file else ""),
            )
            for example in self.bad_row_examples[:_NAMES_SHOWN]:
                yield "", example

    def _event_facts(self) -> Iterator[tuple[str, str]]:
        def figure(name: str) -> str:
            return f"{'about ' * (name in self.estimated)}{getattr(self, name):,}"

        yield (
            "Events",
            f"{self.events:,} ({', '.join(f'{name} {count:,}' for name, count in self.types.items())})",
        )
        yield "Users", figure("users") + _such_as(self.sample_users)
        if self.anonymous_events:
            yield "", f"{self.anonymous_events:,} events have no user, and count as anonymous baskets"
        yield "Items", figure("items") + _such_as(self.sample_items)
        if self.scale:
            zeros = f"; {self.zero_share:.1%} are 0" * (self.zero_share >= 0.0005)
            zeros += " (if 0 means unrated, give --unrated 0)" * (self.zero_share >= 0.05)
            yield "Scale", f"{self.scale[0]:g} to {self.scale[1]:g}{zeros}"
        period = self.dates and f"{self.dates[0][:10]} to {self.dates[1][:10]}"
        yield "Dates", f"{period}{f'; {self.undated:,} undated' * (self.undated > 0)}" if period else "none"
        yield (
            "Duplicates",
            figure("duplicates") + " repeat a user, item and type; the latest counts" * (self.duplicates > 0),
        )


def _iso(microseconds: int) -> str:
    return f"{datetime.fromtimestamp(microseconds // MICROSECONDS, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _such_as(samples: list[str]) -> str:
    return f", such as {', '.join(repr(sample[:60]) for sample in samples)}" if samples else ""
