"""Which parts of the log Redis has."""

from dataclasses import dataclass
from typing import Any, Self

from vicino_core.eventlog.log import Import, Log

LIVE = "live"  # stands for all that came through the streams


def mark(epoch: str, manifest: Import) -> str:
    return f"{epoch} {manifest.first_arrival} {manifest.last_arrival}"


@dataclass(frozen=True)
class MergedImports:
    """The imports that Redis has marked as merged.

    A mark counts only in the epoch in which its merge began, so a wipe during a merge voids it.
    """

    epoch: str
    epochs: dict[str, str]
    arrivals: dict[str, tuple[int, int]]

    @classmethod
    def of(cls, epoch: Any, marks: Any) -> Self:
        parts = {name.decode(): value.decode().split(" ") for name, value in marks.items()}
        arrivals = {name: (int(first), int(last)) for name, (_, first, last) in parts.items()}
        return cls((epoch or b"").decode(), {name: part[0] for name, part in parts.items()}, arrivals)

    def has(self, import_id: str) -> bool:
        return bool(self.epoch) and self.epochs.get(import_id) == self.epoch

    def is_level_with(self, log: Log) -> bool:
        """Whether Redis has every import, and none that was undone."""
        return all(map(self.has, [LIVE, *log.import_ids()])) and self.epochs.keys().isdisjoint(
            log.undone_ids()
        )
