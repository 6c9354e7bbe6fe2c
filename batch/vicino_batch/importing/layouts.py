"""Text that is not CSV: `::` and spaces between cells, the Netflix Prize's files, and lists of items."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.column_names import count_known, find_header
from vicino_batch.importing.sheets import BadRow, Chunk, Sheet, numbered
from vicino_batch.importing.text import Text, is_filled
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind
from vicino_core.settings.import_options import ImportOptions

_BLOCK_CHARACTERS = 2**22
_SPACES = " "
_WIDEST_TABLE = 4


def line_sheet(text: Text, head: list[str], kind: Kind, options: ImportOptions) -> Sheet | None:
    """The file as a sheet, if it has one of these layouts."""
    lines = [line.strip() for line in head if is_filled(line)]
    if kind == "items":
        if all(re.match(r"\d+,(\d{4}|NULL),", line) for line in lines):
            chunks = partial(_netflix_titles, text)
            return Sheet(text.name, ["item_id", "year", "title"], chunks, text.form("Netflix Prize titles"))
        return _split_sheet(text, head, "::", kind, options) if _mostly(lines, "::") else None

    if options.layout == "baskets":
        return None
    if options.layout == "lists":
        return _lists_sheet(text, options.delimiter or next((d for d in ",;" if _mostly(lines, d)), _SPACES))
    if re.fullmatch(r"\d+:", lines[0]):
        names = ["item_id", "user_id", "rating", "date"]
        return Sheet(text.name, names, partial(_netflix_ratings, text), text.form("Netflix Prize ratings"))
    if options.delimiter and (len(options.delimiter) > 1 or not options.delimiter.isascii()):
        return _split_sheet(text, head, options.delimiter, kind, options)
    if not options.delimiter and _mostly(lines, "^[^,;\t]*::"):
        return _split_sheet(text, head, "::", kind, options)
    if options.delimiter == _SPACES or (not options.delimiter and _mostly(lines, "^[^,;\t|]+ [^,;\t|]+$")):
        if options.layout == "auto" and _are_lists(text, [line.split() for line in lines], options):
            return _lists_sheet(text, _SPACES)
        return _split_sheet(text, head, _SPACES, kind, options)
    return None


def _mostly(lines: list[str], pattern: str) -> bool:
    return 2 * sum(bool(re.search(pattern, line)) for line in lines) > len(lines)


def _are_lists(text: Text, rows: list[list[str]], options: ImportOptions) -> bool:
    """Whether each line is a user and all its items: no user repeats, and the lines are long or uneven."""
    users, widths = [row[0] for row in rows], {len(row) for row in rows}
    if count_known(rows[0], "events", options) or len(set(users)) < len(users) or widths == {2}:
        return False
    numeric = all(cell.isdigit() for row in rows for cell in row)
    if numeric and len(widths) > 1 and max(widths) > _WIDEST_TABLE + 1:
        return True
    if len(widths) > 1 or (numeric and users == [str(user) for user in range(len(rows))]):
        raise VicinoError(
            f"{text.name}: a line could be one event, or a user and all its items. "
            "Say which with --layout table or --layout lists."
        )
    return False


def _blocks(text: Text, skipped: int = 0) -> Iterator[tuple[pa.Array, np.ndarray, float]]:
    """The lines that hold something, with their numbers."""
    for block, first, done in text.blocks(_BLOCK_CHARACTERS):
        lines = pc.utf8_trim(pa.array(block, pa.string()), " \r\n\x1a")
        numbers = np.arange(first, first + len(block))
        kept = (pc.binary_length(lines).to_numpy() > 0) & (numbers > skipped)
        yield lines.filter(kept), numbers[kept], done


def _split(lines: pa.Array, separator: str, most: int | None = None) -> pa.Array:
    if separator == _SPACES:
        return pc.ascii_split_whitespace(lines, max_splits=most)
    return pc.split_pattern(lines, separator, max_splits=most)


def _even_rows(
    lines: pa.Array, numbers: np.ndarray, done: float, cells: pa.Array, width: int
) -> tuple[Chunk, np.ndarray]:
    """A chunk of the lines that have `width` cells, and which those are."""
    widths = pc.list_value_length(cells).to_numpy()
    even = widths == width
    malformed = [
        BadRow(
            int(numbers[row]),
            f"has {widths[row]} cells where the other rows have {width}",
            lines[row].as_py(),
        )
        for row in np.flatnonzero(~even)
    ]
    cells = cells.filter(even)
    columns = [pc.list_element(cells, position) for position in range(width)]
    return Chunk(columns, numbers[even], done, malformed), even


def _split_sheet(text: Text, head: list[str], separator: str, kind: Kind, options: ImportOptions) -> Sheet:
    rows = _split(pa.array([line.strip(" \r\n") for line in head]), separator).to_pylist()
    header = find_header(rows, kind, options)
    widths = [len(row) for row in rows if any(row)]
    names = numbered(max(widths, key=widths.count)) if header is None else rows[header]

    def chunks() -> Iterator[Chunk]:
        for lines, numbers, done in _blocks(text, 0 if header is None else header + 1):
            yield _even_rows(lines, numbers, done, _split(lines, separator), len(names))[0]

    form = text.form(f"separated by {'spaces' if separator == _SPACES else separator}")
    return Sheet(text.name, names, chunks, form, has_header=header is not None)


def _lists_sheet(text: Text, separator: str) -> Sheet:
    def chunks() -> Iterator[Chunk]:
        for lines, numbers, done in _blocks(text):
            cells = _split(lines, separator)
            items = pc.list_slice(cells, 1)
            rows = pc.list_parent_indices(items).to_numpy()
            yield Chunk([pc.list_element(cells, 0).take(rows), items.flatten()], numbers[rows], done)

    return Sheet(text.name, ["user_id", "item_id"], chunks, text.form("a user and its items on each line"))


def _netflix_ratings(text: Text) -> Iterator[Chunk]:
    """The chunks of a Netflix Prize ratings file, where a line `7:` names the item of the lines below it."""
    item = pa.array([""])
    for lines, numbers, done in _blocks(text):
        heading = pc.ends_with(lines, ":").to_numpy(zero_copy_only=False)
        items = pa.concat_arrays([item, pc.utf8_rtrim(lines.filter(heading), ":")])
        item, ratings = items[-1:], lines.filter(~heading)
        chunk, even = _even_rows(ratings, numbers[~heading], done, _split(ratings, ","), 3)
        chunk.columns = [items.take(np.cumsum(heading)[~heading][even]), *chunk.columns]
        yield chunk


def _netflix_titles(text: Text) -> Iterator[Chunk]:
    """The chunks of the Netflix Prize titles, where the title comes last and its commas are not quoted."""
    for lines, numbers, done in _blocks(text):
        chunk, _ = _even_rows(lines, numbers, done, _split(lines, ",", 2), 3)
        *others, titles = chunk.columns
        chunk.columns = [*others, pc.replace_substring_regex(titles, '^"([^"]*)"$', r"\1")]
        yield chunk
