"""Which reader takes a source. The content decides, since standard input has no name."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from vicino_batch.importing.delimited import delimited_sheet
from vicino_batch.importing.layouts import line_sheet
from vicino_batch.importing.queries import query_sheet
from vicino_batch.importing.sheets import Sheet
from vicino_batch.importing.sources import File, Query, first_bytes
from vicino_batch.importing.text import Text, is_filled
from vicino_batch.importing.typed_sources import json_sheet, parquet_sheet, workbook_sheets
from vicino_batch.importing.xml_feeds import xml_sheet
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind
from vicino_core.settings.import_options import ImportOptions

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Not `[user],[item]` or `{3F2504E0-...},7`, which are CSV.
_JSON_START = re.compile(r"""\s*(\{\s*["'}]|\[\s*[\[\]{])""")
# Not `<user>,<item>`.
_XML_START = re.compile(r"\s*<(\?xml|!|[\w:.-]+(\s[^<>]*)?>\s*<)")
_JSON_NAME = re.compile(r"\.(nd)?jsonl?(\.gz)?$")


def open_sheets(
    source: File | Query | Sheet, kind: Kind, options: ImportOptions, scratch: Callable[[], Path]
) -> list[Sheet]:
    """A source's sheets: one for most files, several for a workbook, and none if it is empty."""
    if isinstance(source, Sheet):
        return [source]
    if isinstance(source, Query):
        return [query_sheet(source, kind, options, scratch)]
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
    if _XML_START.match("".join(head)):
        return [xml_sheet(source)]
    if sheet := line_sheet(text, head, kind, options):
        return [sheet]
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
