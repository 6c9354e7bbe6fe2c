"""Ratings in the shape of a matrix: a wide table, a SciPy matrix, or a pivot table that was stacked again."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.cells import mask, read_numbers, without
from vicino_batch.importing.column_names import USUAL_NAMES, ColumnRoles, count_known, positions_named
from vicino_batch.importing.samples import Samples
from vicino_batch.importing.sheets import BadRow, Chunk, Sheet, column_sheet
from vicino_batch.importing.tally import Distinct, hash_ids
from vicino_core.errors import VicinoError
from vicino_core.settings.import_options import ImportOptions

WIDEST_TABLE = 5  # more columns of numbers, without usual names, are items
_HIGHEST_RATING = 100
_TOTAL = "(grand ?)?total|all|sum|mean|average"  # the margins of a pivot table
_USERS, _ITEMS = ("|".join(USUAL_NAMES["events"][role]) for role in ("user_column", "item_column"))


def names_no_role(names: list[str], options: ImportOptions) -> bool:
    """Whether these could be the items of a matrix. Among many titles, a few are words like `Time`."""
    is_named = options.user_column or options.item_column or options.layout != "auto"
    return not is_named and count_known(names, "events", options) <= len(names) // 10


def as_matrix(sheet: Sheet, options: ImportOptions) -> Sheet:
    """A row per filled cell, if the sheet has a row per user and a column per item, or the reverse."""
    samples, names = Samples(sheet), sheet.names
    [side] = ([] if sheet.is_matrix else positions_named(names, _USERS))[:1] or [0]
    totals = positions_named(names, _TOTAL)
    cells = [p for p in range(len(names)) if p != side and (p < len(names) - 1 or p not in totals)]
    if (
        options.layout != "matrix"
        and not sheet.is_matrix
        and not (
            sheet.has_header
            and len(cells) > 1
            and positions_named([names[side]], f"{_USERS}|{_ITEMS}|unnamed0|id|name|")
            and names_no_role([names[p] for p in cells], options)
            and len(set(samples.filled(side))) == len(samples.filled(side))
            and all(samples.numbers(p) or not samples.filled(p) for p in cells[:100])
            and (len(cells) > WIDEST_TABLE or not all(all(samples.cells(p)) for p in cells))
        )
    ):
        return sheet
    is_own = ~_is_total(samples.chunk, side) if samples.chunk else None
    first = [_numbers(samples.chunk, p)[0][is_own] for p in cells] if samples.chunk else []
    values = np.unique(np.concatenate([np.zeros(0), *map(np.unique, first)]))
    # A matrix without gaps marks them with 0, unless 0 is in the middle of its scale.
    has_gaps = np.isnan(values).any() or (values < 0).any() or options.unrated is not None
    value_name = _name_of(values[~np.isnan(values)], options)
    unrated = options.unrated if has_gaps and value_name else 0
    if not cells:
        raise VicinoError(f"{sheet.name} has one column, so it is no matrix.")
    across = pa.array(names, pa.string())

    def chunks() -> Iterator[Chunk]:
        for chunk in sheet.chunks():
            rows, filled, bad = [], [], list(chunk.malformed)
            is_total = _is_total(chunk, side)
            for position in cells:
                numbers, unreadable = _numbers(chunk, position)
                rows.append(np.flatnonzero(~np.isnan(numbers) & (numbers != unrated) & ~is_total))
                filled.append(numbers[rows[-1]])
                for row in np.flatnonzero(unreadable).tolist():
                    cause = f"{names[position]}: the cell is not a number"
                    bad.append(BadRow(int(chunk.lines[row]), cause, ",".join(chunk.cells(row))))
            order = np.argsort(at := np.concatenate(rows), kind="stable")
            columns = [
                chunk.array(side).take(at[order]),
                across.take(np.repeat(cells, [*map(len, rows)])[order]),
                pa.array(np.concatenate(filled)[order]),
            ]
            yield Chunk(columns, chunk.lines[at[order]], chunk.done, sorted(bad))

    by_item = positions_named([names[side]], _ITEMS)
    sides = ["item_id", "user_id"] if by_item else ["user_id", "item_id"]
    form = f"a matrix with a row per {'item' if by_item else 'user'}{', 0 for no event' * (unrated == 0)}"
    return Sheet(
        sheet.name, [*sides, *value_name], chunks, f"{form}, {sheet.form}", sheet.unit, exact=sheet.exact
    )


def _is_total(chunk: Chunk, side: int) -> np.ndarray:
    return mask(pc.match_substring_regex(chunk.array(side).cast(pa.string()), f"(?i)^({_TOTAL}):?$"))


def _numbers(chunk: Chunk, position: int) -> tuple[np.ndarray, np.ndarray]:
    cells = chunk.array(position)
    return read_numbers(cells.cast(pa.int8()) if cells.type == pa.bool_() else cells, {})


def sparse_sheet(matrix: Any, name: str, options: ImportOptions) -> Sheet:
    """A SciPy matrix of users × items, whose ids are the positions. Repeated entries add up, as in SciPy."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise VicinoError(f"{name} must be a matrix of users × items that holds real numbers.")
    cells = matrix.tocoo(copy=True)
    # Small integers would overflow as they add up.
    cells.data = cells.data if cells.dtype.kind in "bf" else cells.data.astype(np.float64)
    cells = cells.tocsr().tocoo()
    value_name = _name_of(np.unique(cells.data), options)
    kept = ~np.isnan(cells.data) if value_name else cells.data != 0
    columns = [pa.array(column[kept]) for column in (cells.row, cells.col, cells.data)]
    return column_sheet(name, ["user_id", "item_id", *value_name], columns)


def _name_of(values: np.ndarray, options: ImportOptions) -> list[str]:
    """The name of the column that a matrix's values make. Ones and zeros make none."""
    if given := options.rating_column or options.count_column or options.strength_column:
        return [given] * (given != "none")
    return [] if np.isin(values, [0, 1]).all() else ["plays" if values.max() > _HIGHEST_RATING else "rating"]


def is_stacked_matrix(samples: Samples, mapping: ColumnRoles) -> bool:
    """Whether the rows pair every user with every item, so that one without a rating is no event."""
    if (
        mapping.keys() - {"title_column"} != {"user_column", "item_column", "rating_column"}
        or not samples.chunk
    ):
        return False
    chunk = samples.chunk
    if not np.isnan(read_numbers(chunk.array(mapping["rating_column"]), {})[0]).any():
        return False
    rows, users, items = 0, Distinct(), Distinct()
    for chunk in samples.sheet.chunks():
        rows += without(chunk.array(mapping["item_column"]).cast(pa.string()), [""]).is_valid().true_count
        for distinct, role in (users, "user_column"), (items, "item_column"):
            distinct.add(
                hash_ids(without(pc.unique(chunk.array(mapping[role])).cast(pa.string()), [""]).drop_null())
            )
    return min(users.count(), items.count()) > 1 and rows == users.count() * items.count()
