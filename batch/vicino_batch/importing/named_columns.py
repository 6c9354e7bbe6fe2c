"""Named columns of any readable file, for inputs that are neither events nor items."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from vicino_batch.importing.cells import Faults, IdColumn, mask, read_numbers
from vicino_batch.importing.column_names import USUAL_NAMES, count_known, plain_name, positions_named
from vicino_batch.importing.formats import naming_faults, open_sheets
from vicino_batch.importing.rejects import Rejects
from vicino_batch.importing.sheets import Sheet
from vicino_batch.importing.sources import File, Sources
from vicino_batch.user_files.scratch import temporary_folder
from vicino_core.errors import VicinoError
from vicino_core.settings.import_options import ImportOptions

_TABLE = ImportOptions(layout="table")
# No text holds the unit separator, so each line is one cell.
_ONE_PER_LINE = ImportOptions(layout="table", delimiter="\x1f")


def read_columns(path: Path | str, columns: dict[str, pa.DataType]) -> pa.Table:
    """These columns of a file.

    Strings are read as ids, and the rest as finite numbers. One alone needs no header.
    """
    schema, rejects = pa.schema(columns), Rejects(skip_bad_rows=False, advice="")
    with temporary_folder() as folder:
        sources = Sources(lambda: folder, _TABLE)
        sources.add(str(path), "events")
        batches: list[pa.RecordBatch] = []
        for file in sources.events:
            with naming_faults(file.name):
                for sheet in _sheets(file, schema, sources.scratch):
                    batches += _read(sheet, schema, rejects)
    rejects.stop_if_any()
    return pa.Table.from_batches(batches, schema)


def _sheets(file: File, schema: pa.Schema, scratch: Callable[[], Path]) -> Iterator[Sheet]:
    for sheet in open_sheets(file, "events", _TABLE, scratch):
        one_cell = len(sheet.names) == 1 or "spaces" in sheet.form
        if (
            len(schema) == 1
            and one_cell
            and sheet.unit == "line"
            and not sheet.exact
            and count_known(sheet.names, "events", _TABLE) < 2
        ):
            [sheet] = open_sheets(file, "events", _ONE_PER_LINE, scratch)
            if not _positions(sheet, schema.names[0]) and not count_known(sheet.names, "events", _TABLE):
                [sheet] = open_sheets(
                    file, "events", _ONE_PER_LINE.model_copy(update={"no_header": True}), scratch
                )
                sheet.names = schema.names
        yield sheet


def _positions(sheet: Sheet, name: str) -> list[int]:
    usual = USUAL_NAMES["events"].get(name.removesuffix("_id") + "_column", ())
    patterns = (re.escape(plain_name(name)), *usual, *["id"] * (len(sheet.names) == 1))
    return next(filter(None, (positions_named(sheet.names, pattern) for pattern in patterns)), [])


def _read(sheet: Sheet, schema: pa.Schema, rejects: Rejects) -> Iterator[pa.RecordBatch]:
    positions = {}
    for name in schema.names:
        if len(found := _positions(sheet, name)) != 1:
            has = f"it has {', '.join(sheet.names[:30])}" if sheet.has_header else "it has no header"
            raise VicinoError(f"{sheet.name} needs exactly one column named {name}, and {has}.")
        positions[name] = found[0]
    ids = {f.name: IdColumn(sheet, positions[f.name], False) for f in schema if f.type == pa.string()}

    for chunk in sheet.chunks():
        faults, arrays = Faults(chunk, sheet), []
        for name, position in positions.items():
            if name in ids:
                coded, causes = ids[name].read(chunk)
                faults.skip_fillers(coded, position)
                for rows, cause in [*causes, (mask(coded.is_null()), "is no id")]:
                    faults.add(rows, position, cause)
                arrays.append(coded.dictionary_decode())
            else:
                numbers, _ = read_numbers(chunk.array(position), {})
                faults.add(~np.isfinite(numbers), position, "is not a finite number")
                arrays.append(pa.array(numbers))
        rejects.add(faults)
        yield pa.record_batch(arrays, names=schema.names).filter(faults.good).cast(schema)
