"""Which column plays which role. A guess that is in doubt is refused, with the flag that settles it."""

import re
from collections.abc import Callable
from itertools import islice

from vicino_batch.importing.column_names import NUMBER, USUAL_NAMES, count_known, plain_name, positions_named
from vicino_batch.importing.options import ImportOptions, flag
from vicino_batch.importing.sheets import Sheet
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind

# Each role's position, by the name of its option.
ColumnRoles = dict[str, int]

_SAMPLE_ROWS = 200
_REVIEW_TEXT = "(review)?(text|body)|review|comment"
_NEVER_RATINGS = (
    r".*(id|count|price|amount|total|index|rank|position|plays|clicks|views|order|year|version)"
    r"|(unnamed|indexlevel)\d*|"
)
_TWO_NUMBERS = re.compile(r"\d\.?[,;|\s]\s*[-+]?\.?\d")
_ASIN, _AMAZON_USER = re.compile(r"B[0-9A-Z]{9}|\d{9}[\dX]"), re.compile(r"A[0-9A-Z]{7,}")


def map_events(sheet: Sheet, options: ImportOptions) -> ColumnRoles:
    """Which column of a sheet of events plays each role: by flags, then by names or by position."""
    mapping, open_roles = _given(sheet, "events", options)
    if sheet.has_header:
        _by_name(sheet, "events", mapping, open_roles)
        _drop_other_titles(sheet, mapping, open_roles)
    else:
        _by_position(sheet, mapping, open_roles)

    if "user_column" not in mapping and "session_column" not in mapping:
        raise _not_found(sheet, "user ids", "user_column")
    if "item_column" not in mapping:
        raise _not_found(sheet, "item ids", "item_column")
    if mapping.keys() >= {"strength_column", "count_column"}:
        names = " and ".join(repr(sheet.names[mapping[role]]) for role in ("strength_column", "count_column"))
        raise VicinoError(
            f"{sheet.name}: both {names} would set the strength. "
            "Give --strength-column none or --count-column none."
        )
    says_more = mapping.keys() & {"rating_column", "type_column", "quantity_column"} or options.event_type
    if sheet.has_header and "rating_column" in open_roles and not says_more:
        _refuse_unnamed_ratings(sheet, mapping)
    return mapping


def map_items(sheet: Sheet, options: ImportOptions, matches: Callable[[int], int]) -> ColumnRoles:
    """Which column of a catalogue plays each role. `matches` counts the events' items that a column holds."""
    mapping, open_roles = _given(sheet, "items", options)
    if not sheet.has_header:
        usual = ["items_id_column", "items_title_column", "items_tags_column"][
            : 3 if len(sheet.names) == 3 else 2
        ]
        for position, role in enumerate(usual[: len(sheet.names)]):
            if role in open_roles and position not in mapping.values():
                mapping[role] = position
    else:
        if "items_id_column" in open_roles:
            open_roles.remove("items_id_column")
            _choose_item_ids(sheet, mapping, matches)
        _by_name(sheet, "items", mapping, open_roles)
        _drop_other_vectors(sheet, mapping, open_roles)
    if "items_id_column" not in mapping:
        raise _not_found(sheet, "item ids", "items_id_column")
    return mapping


def _given(sheet: Sheet, kind: Kind, options: ImportOptions) -> tuple[ColumnRoles, list[str]]:
    """The roles that flags fill, and those that they say nothing of."""
    mapping: ColumnRoles = {}
    for role in USUAL_NAMES[kind]:
        wanted = getattr(options, role)
        if wanted is None or (wanted.lower() == "none" and wanted not in sheet.names):
            continue
        found = [position for position, name in enumerate(sheet.names) if name == wanted]
        found = found or positions_named(sheet.names, re.escape(plain_name(wanted)))
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(sheet.names):
            if sheet.unit == "line" and not count_known(sheet.names, kind, options):
                raise VicinoError(
                    f"{sheet.name}: its first row ({_listed(sheet.names)}) could be names or data. Give the "
                    f"columns by name, or add {flag('items_no_header' if kind == 'items' else 'no_header')}."
                )
            found = [int(wanted) - 1]
        if len(found) != 1:
            amount = "more than one column" if found else "no column"
            raise VicinoError(f"{sheet.name} has {amount} {wanted!r} for {flag(role)}. {_columns(sheet)}")
        if found[0] in mapping.values() and "title" not in role:
            raise VicinoError(f"{flag(role)} names the column {wanted!r}, which has another role.")
        mapping[role] = found[0]
    return mapping, [role for role in USUAL_NAMES[kind] if getattr(options, role) is None]


def _by_name(sheet: Sheet, kind: Kind, mapping: ColumnRoles, open_roles: list[str]) -> None:
    for role in open_roles:
        for pattern in USUAL_NAMES[kind][role]:
            found = [p for p in positions_named(sheet.names, pattern) if p not in mapping.values()]
            # Any of two titles or descriptions will do.
            if len(found) > 1 and "title" not in role and "description" not in role:
                raise _in_doubt(sheet, found, role)
            if found:
                mapping[role] = found[0]
                break


def _drop_other_titles(sheet: Sheet, mapping: ColumnRoles, open_roles: list[str]) -> None:
    """Drop a title that is no product's: a review's `title`, or a `description` outside order lines."""
    if "title_column" in open_roles and "title_column" in mapping:
        name = plain_name(sheet.names[mapping["title_column"]])
        is_order = mapping.keys() & {"quantity_column", "session_column"}
        if (name == "title" and positions_named(sheet.names, _REVIEW_TEXT)) or (
            name == "description" and not is_order
        ):
            del mapping["title_column"]


def _drop_other_vectors(sheet: Sheet, mapping: ColumnRoles, open_roles: list[str]) -> None:
    """Drop a column that is only called `vector`, such as one that says whether a picture is drawn so."""
    if "items_vector_column" in open_roles and "items_vector_column" in mapping:
        cells = _samples(sheet)[mapping["items_vector_column"]]
        if cells and not any(_TWO_NUMBERS.search(cell) for cell in cells):
            del mapping["items_vector_column"]


def _by_position(sheet: Sheet, mapping: ColumnRoles, open_roles: list[str]) -> None:
    """Map a sheet without a header: the user, the item, and then a rating, a time, or both."""
    samples = _samples(sheet)
    free = [p for p, cells in enumerate(samples) if cells and p not in mapping.values()]
    guessing = "user_column" in open_roles or "item_column" in open_roles
    if (
        len(free) > 1
        and all(map(_ASIN.fullmatch, samples[free[0]]))
        and all(map(_AMAZON_USER.fullmatch, samples[free[1]]))
    ):
        free[:2] = free[1], free[0]
    for role in ("user_column", "item_column"):
        if role in open_roles and free and not (role == "user_column" and "session_column" in mapping):
            mapping[role] = free.pop(0)
    if guessing and any(
        _look_like_dates(samples[mapping[r]]) for r in ("user_column", "item_column") if r in mapping
    ):
        raise _no_header(sheet)

    times = [position for position in free if _look_like_times(samples[position])]
    others = [position for position in free if position not in times]
    for role, found in (("timestamp_column", times), ("rating_column", others)):
        if role not in open_roles:
            continue
        if len(found) > 1:
            raise _no_header(sheet)
        if found:
            mapping[role] = found[0]


def _choose_item_ids(sheet: Sheet, mapping: ColumnRoles, matches: Callable[[int], int]) -> None:
    def free(pattern: str) -> list[int]:
        return [p for p in positions_named(sheet.names, pattern) if p not in mapping.values()]

    found = free(USUAL_NAMES["items"]["items_id_column"][0])
    if len(found) > 1:
        counts = {position: matches(position) for position in found}
        found = [position for position in found if counts[position] == max(counts.values())]
        samples = _samples(sheet)
        own = [position for position in found if sheet.names[position] == "item_id"]
        if not own and any(samples[position] != samples[found[0]] for position in found):
            raise _in_doubt(sheet, found, "items_id_column")
        found = own or found
    if found:
        mapping["items_id_column"] = found[0]


def _refuse_unnamed_ratings(sheet: Sheet, mapping: ColumnRoles) -> None:
    """Refuse a lone unused column that looks like ratings. They would turn into views without a word."""
    unused = (
        set(range(len(sheet.names)))
        - set(mapping.values())
        - set(positions_named(sheet.names, _NEVER_RATINGS))
    )
    if len(unused) == 1:
        position = unused.pop()
        cells = _samples(sheet)[position]
        if set(cells) - {"1", "1.0"} and all(
            NUMBER.fullmatch(c) and abs(float(c.replace(",", "."))) <= 10 for c in cells
        ):
            name = sheet.names[position]
            raise VicinoError(
                f"{sheet.name}: the column {name!r} may hold ratings. "
                f"Say so with --rating-column {name!r}, or give --rating-column none."
            )


def _samples(sheet: Sheet) -> list[list[str]]:
    """The cells that are filled in the first rows, by column."""
    chunk = next((chunk for chunk in islice(sheet.chunks(), 3) if len(chunk)), None)
    rows = [chunk.cells(row) for row in range(min(len(chunk), _SAMPLE_ROWS))] if chunk else []
    return [[row[p].strip() for row in rows if row[p].strip()] for p in range(len(sheet.names))]


def _share(cells: list[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(cell)) for cell in cells) / max(len(cells), 1)


def _look_like_dates(cells: list[str]) -> bool:
    return (
        _share(
            cells, re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?").fullmatch
        )
        > 0.5
    )


def _look_like_times(cells: list[str]) -> bool:
    return _look_like_dates(cells) or _share(cells, re.compile(r"\d{8,}(\.\d+)?").fullmatch) > 0.5


def _listed(names: list[str]) -> str:
    return ", ".join(f"{name:.40}" for name in names[:30])


def _columns(sheet: Sheet) -> str:
    if not sheet.has_header:
        return f"It has no header, and its columns are numbered 1 to {len(sheet.names)}."
    return f"Its columns are: {_listed(sheet.names)}."


def _not_found(sheet: Sheet, what: str, role: str) -> VicinoError:
    switch = flag("items_no_header" if role.startswith("items_") else "no_header")
    advice = f" If that row is data, give {switch}." if sheet.has_header and not sheet.exact else ""
    return VicinoError(
        f"{sheet.name}: found no column of {what}. Name it with {flag(role)}. {_columns(sheet)}{advice}"
    )


def _in_doubt(sheet: Sheet, positions: list[int], role: str) -> VicinoError:
    names = " and ".join(repr(sheet.names[position]) for position in positions)
    return VicinoError(f"{sheet.name}: the columns {names} fit equally. Choose one with {flag(role)}.")


def _no_header(sheet: Sheet) -> VicinoError:
    return VicinoError(
        f"{sheet.name} has no header, and its {len(sheet.names)} columns are not plainly user, item, "
        "rating and time. Give each a number, or `none`: --user-column, --item-column, --rating-column "
        "and --timestamp-column."
    )
