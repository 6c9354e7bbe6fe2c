"""CSV and its kin. CleverCSV finds the dialect, and Arrow reads the rows.

DuckDB's sniffer picks the wrong delimiter below a title, among tags and beside escaped quotes.
"""

import csv
import re
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from vicino_batch.importing.baskets import basket_sheet, look_like_baskets
from vicino_batch.importing.column_names import find_header
from vicino_batch.importing.matrices import names_no_role
from vicino_batch.importing.sheets import BadRow, Chunk, Sheet, numbered
from vicino_batch.importing.text import Text, is_filled
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.settings.import_options import ImportOptions

BLOCK_BYTES = 2**23
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SNIFFED_LINES = 60


def delimited_sheet(
    text: Text, head: list[str], kind: Kind, options: ImportOptions, scratch: Callable[[], Path]
) -> Sheet:
    """A CSV file as a sheet, with its dialect and its header found from its first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    own = _is_own_header(head[0].rstrip("\r\n").split(","), '"')
    dialect = _dialect(
        [*filter(is_filled, head)][:_SNIFFED_LINES],
        "," if own else options.delimiter if kind == "events" else None,
    )

    if kind == "events" and options.layout == "baskets":
        is_spaced = all(re.fullmatch(r"[\d \r\n]*", line) for line in head)
        return basket_sheet(text, head, dialect | {"delimiter": " "} if is_spaced else dialect)
    reader = csv.reader(head, skipinitialspace=True, **dialect)
    rows, last_lines = zip(*((row, reader.line_num) for row in reader), strict=True)
    header = find_header(rows, kind, options)
    names = [] if header is None else [name.strip() for name in rows[header]]
    preamble = len(list(takewhile(re.compile(r"sep=.\s*$|# ").match, head)))
    skipped = preamble if header is None else last_lines[header]
    data = [row for row, line in zip(rows, last_lines, strict=True) if line > skipped and any(row)]
    width = _width(names, data)
    if (
        kind == "events"
        and names_no_role(names, options)
        and look_like_baskets([names, *data] if names else data)
    ):
        raise VicinoError(
            f"{text.name}: its lines look like baskets of items, with no user. If so, give --layout baskets. "
            "If each starts with a user, give --layout lists, and for one event per line --layout table."
        )

    unpadded = csv.reader(head, **dialect)
    if any([*map(str.strip, a)] != [*map(str.strip, b)] for a, b in zip(rows, unpadded, strict=False)):
        _Rows(text, dialect | {"skipinitialspace": True}, skipped, width).find_spans()
        text = _without_padding(text, dialect, scratch() / uuid.uuid4().hex)
    return Sheet(
        text.name,
        numbered(width) if header is None else (names + [""] * width)[:width],
        _Rows(text, dialect, skipped, width).chunks,
        text.form(f"separated by {_DELIMITERS.get(dialect['delimiter'], repr(dialect['delimiter']))}"),
        has_header=header is not None,
        exact=own,
        guarded=_is_own_header(names, ""),
    )


def _is_own_header(cells: list[str], quote: str) -> bool:
    """Whether these are the columns of an export, or of bulk recommendations."""
    export = [quote + name + quote for name in EVENT_SCHEMA.names if name != "arrival"]
    # An earlier release's export lacks the newest columns.
    is_export = quote + "timestamp" + quote in cells and cells == export[: len(cells)]
    return is_export or {quote + name + quote for name in ("item_id", "score", "source")} <= set(cells)


def _dialect(head: list[str], delimiter: str | None) -> dict[str, Any]:
    sample = "".join(line for line in head if len(line) < 2**13) or head[0][: 2**13]
    sample = sample.replace("\0", "")
    # A bar that comes after another delimiter separates tags, however many there are.
    candidates = ",;\t|" if re.search(r"^[^,;\t\r\n]*\|", "".join(head), re.M) else ",;\t"
    present = [one for one in delimiter or candidates if one in sample]
    if len(present) == 1 and "\\" not in sample and not re.search(r"(^|[,;\t|] *)'", sample, re.M):
        return {"delimiter": present[0], "quotechar": '"', "escapechar": None}
    import clevercsv  # slow to load

    found = clevercsv.Detector().detect(sample, delimiters=list(delimiter or candidates))
    delimiter = delimiter or (found and found.delimiter) or ","
    # A sample may hold no quotes, or just the apostrophes of a title.
    single = (
        found and found.quotechar == "'" and all(line.count("'") > 1 for line in head[1:] if line.strip())
    )
    # A backslash escapes only where quotes are not doubled for that; elsewhere it is text.
    escaped = found and found.escapechar == "\\" and re.search(rf'\\"[^"\r\n{re.escape(delimiter)}]', sample)
    return {
        "delimiter": delimiter,
        "quotechar": "'" if single else '"',
        "escapechar": "\\" if escaped else None,
    }


def _width(names: list[str], data: list[list[str]]) -> int:
    """The header's width, give or take the empty cells that a delimiter at the end of lines makes."""
    usual = Counter(map(len, data)).most_common(1)[0][0] if data else len(names)
    extra = names[usual:] + [cell for row in data if len(row) == usual for cell in row[len(names) :]]
    return len(names) if names and any(cell.strip() for cell in extra) else max(usual, 1)


def _without_padding(text: Text, dialect: dict[str, Any], path: Path) -> Text:
    """A copy of the file without the spaces after its delimiters. Arrow takes a quote after `, ` for text."""
    with text.open() as source, path.open("w", encoding="utf-8", newline="") as copy:
        csv.writer(copy, **dialect).writerows(csv.reader(source, skipinitialspace=True, **dialect))
    return replace(text, path=path)


@dataclass
class _Rows:
    text: Text
    dialect: dict[str, Any]
    skipped: int  # lines down to the header
    width: int
    spans: tuple[np.ndarray, np.ndarray] | None = None  # found when the first cell with a line break shows

    def chunks(self) -> Iterator[Chunk]:
        uneven: deque[Any] = deque()
        size, next_record = self.text.path.stat().st_size, self.skipped + 1
        for count, batch in enumerate(self._batches(uneven), start=1):
            # Arrow numbers only the rows that it leaves out; the others fill the gaps between them.
            left_out, end = [], next_record + len(batch)
            while uneven and uneven[0].number <= end:
                left_out.append(uneven.popleft())
                end += 1
            records = np.arange(next_record, end)
            if any(map(_has_line_break, batch.columns)) or any(re.search("[\r\n]", r.text) for r in left_out):
                self.spans = self.spans or self.find_spans()
            lines = self._lines(records)
            malformed = [
                BadRow(int(lines[row.number - next_record]), self._cause(row.actual_columns), row.text)
                for row in left_out
                if row.text.strip(f' \t"\x1a{self.dialect["delimiter"]}')
            ]
            if left_out:
                lines = np.delete(lines, [row.number - next_record for row in left_out])
            next_record = end
            yield Chunk(batch.columns, lines, min(count * BLOCK_BYTES / size, 1), malformed)

    def _batches(self, uneven: deque[Any]) -> Iterator[pa.RecordBatch]:
        def leave_out(row: Any) -> str:
            uneven.append(row)
            return "skip"

        schema = pa.schema(dict.fromkeys(numbered(self.width), pa.string()))
        with self.text.open() as file:
            if not all(file.readline() for _ in range(self.skipped + 1)):
                return
        read = pa.csv.ReadOptions(
            column_names=schema.names, skip_rows=self.skipped, block_size=BLOCK_BYTES, use_threads=False
        )
        quoted = self.text.holds(self.dialect["quotechar"])  # a file without quotes splits much faster
        parse = pa.csv.ParseOptions(
            delimiter=self.dialect["delimiter"],
            quote_char=quoted and self.dialect["quotechar"],
            escape_char=self.dialect["escapechar"] or False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=leave_out,
        )
        convert = pa.csv.ConvertOptions(column_types=schema)
        try:
            with (
                pa.OSFile(str(self.text.path)) as file,
                pa.csv.open_csv(file, read, parse, convert) as reader,
            ):
                yield from reader
        except pa.ArrowInvalid:
            # The slower reader names the line of an open quote, and tells a wrong encoding.
            self.find_spans()
            raise
        if uneven:
            yield pa.RecordBatch.from_pylist([], schema)

    def _cause(self, cells: int) -> str:
        return f"has {cells} cell{'s' * (cells != 1)} where the other rows have {self.width}"

    def _lines(self, records: np.ndarray) -> np.ndarray:
        if self.spans is None:
            return records
        long_records, lines_ahead = self.spans
        return records + lines_ahead[np.searchsorted(long_records, records)]

    def find_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """The records that span lines, and by how much lines are ahead of records after each.

        Arrow lets a quote that is never closed swallow the rows below it, so that is refused here.
        """
        long_records: list[int] = []
        lines_ahead = [0]
        with self.text.open() as file:
            for _ in range(self.skipped):
                file.readline()
            reader = csv.reader(file, strict=True, **self.dialect)
            record = self.skipped
            while True:
                record, before = record + 1, reader.line_num
                try:
                    if next(reader, None) is None:
                        return np.array(long_records), np.array(lines_ahead)
                except csv.Error:
                    if reader.line_num > before + 1:
                        line = self.skipped + before + 1
                        raise VicinoError(
                            f"{self.text.name}, line {line}: a quote is never closed."
                        ) from None
                if reader.line_num > before + 1:
                    long_records.append(record)
                    lines_ahead.append(self.skipped + reader.line_num - record)


def _has_line_break(column: pa.Array) -> bool:
    data = column.buffers()[2]
    if data is None or not data.size:
        return False
    codes = np.frombuffer(data, np.uint8)
    return bool(codes.min() <= ord("\r") and ((codes == ord("\n")) | (codes == ord("\r"))).any())
