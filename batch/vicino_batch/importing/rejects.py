"""Bad rows: they stop the import, or with `skip_bad_rows` go to a file."""

from collections import Counter
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from vicino_batch.importing.cells import Faults
from vicino_batch.user_files.writing import csv_batch
from vicino_core.errors import VicinoError

REJECTS_FILE = "rejects.csv"
_SCHEMA = pa.schema({"file": pa.string(), "line": pa.int64(), "cause": pa.string(), "row": pa.string()})
_EXAMPLES = 10


class Rejects:
    """Counts the bad rows of an import, and keeps the first few for its message."""

    def __init__(
        self, skip_bad_rows: bool, advice: str = "Mend them, or keep the rest with --skip-bad-rows."
    ) -> None:
        self.skip_bad_rows, self.advice = skip_bad_rows, advice
        self.path: Path | None = None  # of the file for bad rows
        self.count = 0
        self.examples: list[str] = []
        self.skipped: Counter[str] = Counter()

    def add(self, faults: Faults) -> None:
        self.skipped.update(faults.skipped)
        if not faults.bad_count():
            return
        sheet, first = faults.sheet, not self.count
        self.count += faults.bad_count()
        for row in islice(faults.bad_rows(), _EXAMPLES - len(self.examples)):
            self.examples.append(f"{sheet.name}, {sheet.unit} {row.line}: {row.cause}")
        if self.count > _EXAMPLES:
            self.stop_if_any(more_may_follow=faults.chunk.done < 1)
        if self.skip_bad_rows and self.path:
            rows = [dict(zip(_SCHEMA.names, (sheet.name, *row), strict=True)) for row in faults.bad_rows()]
            with self.path.open("ab") as file:
                batch = csv_batch(pa.RecordBatch.from_pylist(rows, _SCHEMA))
                pa.csv.write_csv(batch, file, pa.csv.WriteOptions(include_header=first))

    def stop_if_any(self, more_may_follow: bool = False) -> None:
        """Refuse the import if it has bad rows, unless they are to be skipped."""
        if self.count and not self.skip_bad_rows:
            raise self.refusal(
                f"{'At least ' * more_may_follow}{self.count:,} bad row{'s' * (self.count > 1)}",
                self.advice,
            )

    def refusal(self, headline: str, advice: str = "") -> VicinoError:
        more = [f"and {self.count - len(self.examples):,} more"] * (self.count > len(self.examples))
        listed = "".join(f"\n  {line}" for line in self.examples + more)
        return VicinoError(f"{headline}, so nothing was stored.{listed}\n{advice}".rstrip())
