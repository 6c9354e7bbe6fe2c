"""Which reader takes a source. The content decides, since standard input has no name."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from vicino_batch.importing.layouts import line_sheet
from vicino_batch.importing.options import ImportOptions
from vicino_batch.importing.sheets import Sheet
from vicino_batch.importing.sources import File, first_bytes
from vicino_batch.importing.text import Text, is_filled
from vicino_batch.importing.typed_sources import json_sheet, parquet_sheet, workbook_sheets
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Not `[user],[item]` or `{3F2504E0-...},7`, which are CSV.
_JSON_START = re.compile(r"""\s*(\{\s*["'}]|\[\s*[\[\]{])""")
_JSON_NAME = re.compile(r"\.(nd)?jsonl?(\.gz)?$")


def open_sheets(
    source: File | Sheet, kind: Kind, options: ImportOptions, scratch: Callable[[], Path]
) -> list[Sheet]:
    """A source's sheets: one for most files, several for a workbook, and none if it is empty."""
    if isinstance(source, Sheet):
        return [source]
    start = first_bytes(source.path)
    if start.startswith(_PARQUET):
        return [parquet_sheet(source)]
    if start.startswith(_WORKBOOKS):
        return workbook_sheets(source, kind, options)

    text = Text.of(source, options.encoding, scratch)
    head = text.head()
    if not any(map(is_filled, head)):
        return []
    if _JSON_START.match("".join(head)) or _JSON_NAME.search(source.name):
        return [json_sheet(text, head)]
    if sheet := line_sheet(text, head, kind, options):
        return [sheet]
    # Imported late: the dialect sniffer is slow to load, and only CSV needs it.
    from vicino_batch.importing.delimited import delimited_sheet

    return [delimited_sheet(text, head, kind, options, scratch)]


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """Turn what the readers raise into a message that names the source."""
    try:
        yield
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 10]
        raise VicinoError(
            f"{name} is not {error.encoding} text near {near!r}. Name its encoding with --encoding."
        ) from None
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise VicinoError(f"{name} cannot be read: {error!s:.300}") from None
