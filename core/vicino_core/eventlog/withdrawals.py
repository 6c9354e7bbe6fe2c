"""The rows of imports that a later import of their source has withdrawn, and reading files without them.

A withdrawal names a row by its import and its arrival, and is part of the later import. So it takes effect
and is undone with that, and no file is rewritten until a tidy.
"""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.eventlog.parquet import read_batches, read_file
from vicino_core.eventlog.spares import files_in
from vicino_core.events.columns import coded_as
from vicino_core.home.listing import names_in

IMPORTS_FOLDER, WITHDRAWALS_FILE = "imports", "withdrawals.parquet"

# The arrivals of withdrawn rows, by the id of their import.
Withdrawn = dict[str, pa.Array]


def read_withdrawals(paths: list[Path]) -> Withdrawn:
    if not paths:
        return {}
    rows = pa.concat_tables(read_file(path, "withdrawals") for path in paths)
    by_import = rows.group_by("import_id").aggregate([("arrival", "list")])
    arrivals = (listed.values for listed in by_import["arrival_list"])
    return dict(zip(by_import["import_id"].to_pylist(), arrivals, strict=True))


def withdrawn_in(imports_folder: Path) -> Withdrawn:
    """All that is withdrawn now. The caller holds the log for reading."""
    return _withdrawn_by(imports_folder, tuple(names_in(imports_folder)))


@lru_cache(maxsize=2)
def _withdrawn_by(imports_folder: Path, _import_ids: tuple[str, ...]) -> Withdrawn:
    return read_withdrawals(files_in(imports_folder, "[!.]*/withdrawals"))


def is_withdrawn(rows: pa.Table, arrivals: pa.Array) -> np.ndarray:
    return np.asarray(pc.is_in(rows["arrival"], arrivals), bool)


def standing_rows(path: Path) -> pa.Table:
    """A file of events, without its withdrawn rows."""
    return _without(read_file(path, "events"), _withdrawn_from(path))


def standing_batches(
    path: Path, rows: int = 2**18, row_groups: list[int] | None = None, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """The same in parts, as `read_batches` gives them."""
    arrivals = _withdrawn_from(path)
    if columns and arrivals is not None and "arrival" not in columns:
        columns = [*columns, "arrival"]
    return filter(len, (_without(batch, arrivals) for batch in read_batches(path, rows, row_groups, columns)))


def _withdrawn_from(path: Path) -> pa.Array | None:
    folder = path.parent.parent
    return withdrawn_in(folder).get(path.parent.name) if folder.name == IMPORTS_FOLDER else None


def _without(rows: pa.Table, arrivals: pa.Array | None) -> pa.Table:
    if arrivals is None or not (gone := is_withdrawn(rows, arrivals)).any():
        return rows
    batches = [
        pa.record_batch(
            [_compact(c) if pa.types.is_dictionary(c.type) else c for c in batch.columns], rows.schema
        )
        for batch in rows.filter(~gone).to_batches()
    ]
    return pa.Table.from_batches(batches, rows.schema)


def _compact(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    if np.bincount(chunk.indices.drop_null().to_numpy(), minlength=len(chunk.dictionary)).all():
        return chunk
    return coded_as(chunk.indices, chunk.dictionary)
