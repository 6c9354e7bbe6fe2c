"""Which column plays which role. A guess that is in doubt is refused, with the flag that settles it."""

import re
from collections.abc import Callable, Collection

from vicino_batch.importing.column_names import (
    USUAL_NAMES,
    ColumnRoles,
    are_order_lines,
    count_known,
    plain_name,
    positions_named,
)
from vicino_batch.importing.samples import Samples
from vicino_batch.importing.sheets import Sheet
from vicino_batch.importing.unnamed_columns import UnnamedColumns, in_doubt
from vicino_batch.importing.words import EVENT_TYPES, plain_word
from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import Kind
from vicino_core.settings import Settings
from vicino_core.settings.import_options import ImportOptions, flag

_REVIEW_TEXT = "(review)?(text|body)|review|comment"
_UNIX_TIME = re.compile(r"\d{8,}(\.\d+)?")
_TWO_NUMBERS = re.compile(r"\d\.?[,;|\s]\s*[-+]?\.?\d")
_ASIN, _AMAZON_USER = re.compile(r"B[0-9A-Z]{9}|\d{9}[\dX]"), re.compile(r"A[0-9A-Z]{7,}")


def map_events(samples: Samples, options: ImportOptions, settings: Settings) -> ColumnRoles:
    """Which column of events plays each role: by flags, then by names and values, or by position."""
    sheet = samples.sheet
    mapping, open_roles = _given(sheet, "events", options)
    if sheet.has_header:
        _by_name(samples, "events", mapping, open_roles)
        _drop_other_titles(sheet, mapping, open_roles)
        is_loan = mapping.get("cancelled_column") in positions_named(sheet.names, ".*returned.*")
        if is_loan and "cancelled_column" in open_roles and not are_order_lines(sheet.names, mapping):
            del mapping["cancelled_column"]
        if "item_column" in mapping:
            UnnamedColumns(samples, mapping, options).find_owners()
    else:
        _by_position(samples, mapping, open_roles, settings.labels)

    if "user_column" not in mapping and "session_column" not in mapping:
        raise _not_found(sheet, "user ids", "user_column")
    if "item_column" not in mapping:
        raise _not_found(sheet, "item ids", "item_column")
    if sheet.has_header:
        UnnamedColumns(samples, mapping, options).judge(settings.event_types)
    if mapping.keys() >= {"strength_column", "count_column"}:
        names = " and ".join(repr(sheet.names[mapping[role]]) for role in ("strength_column", "count_column"))
        raise VicinoError(
            f"{sheet.name}: both {names} would set the strength. "
            "Give --strength-column none or --count-column none."
        )
    return mapping


def map_items(samples: Samples, options: ImportOptions, matches: Callable[[int], int]) -> ColumnRoles:
    """Which column of a catalogue plays each role. `matches` counts the events' items that a column holds."""
    sheet = samples.sheet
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
            _choose_item_ids(samples, mapping, matches)
        _by_name(samples, "items", mapping, open_roles)
        _drop_other_vectors(samples, mapping, open_roles)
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


def _by_name(samples: Samples, kind: Kind, mapping: ColumnRoles, open_roles: list[str]) -> None:
    sheet = samples.sheet
    for role in open_roles:
        known = [[sheet.roles[role]]] if role in sheet.roles else []
        named = (positions_named(sheet.names, pattern) for pattern in USUAL_NAMES[kind][role])
        ranks = [[p for p in found if p not in mapping.values()] for found in (*known, *named)]
        if len({p for found in ranks for p in found}) > 1:
            # An empty column never beats another. It is looked at only if its turn comes.
            filled = ([p for p in found if not samples.is_empty(p)] for found in ranks)
            ranks = [next(filter(None, filled), next(filter(None, ranks))[:1])]
        if found := next(filter(None, ranks), None):
            # Any of two titles or descriptions will do.
            if len(found) > 1 and "title" not in role and "description" not in role:
                raise in_doubt(samples, found, role)
            mapping[role] = found[0]


def _drop_other_titles(sheet: Sheet, mapping: ColumnRoles, open_roles: list[str]) -> None:
    """Drop a title that is no product's: a review's `title`, or a `description` outside order lines."""
    if "title_column" in open_roles and "title_column" in mapping:
        name = plain_name(sheet.names[mapping["title_column"]])
        is_order = mapping.keys() & {"quantity_column", "session_column"}
        if (name == "title" and positions_named(sheet.names, _REVIEW_TEXT)) or (
            name == "description" and not is_order
        ):
            del mapping["title_column"]


def _drop_other_vectors(samples: Samples, mapping: ColumnRoles, open_roles: list[str]) -> None:
    """Drop a column that is only called `vector`, such as one that says whether a picture is drawn so."""
    if "items_vector_column" in open_roles and "items_vector_column" in mapping:
        cells = samples.filled(mapping["items_vector_column"])
        if cells and not any(_TWO_NUMBERS.search(cell) for cell in cells):
            del mapping["items_vector_column"]


def _by_position(
    samples: Samples, mapping: ColumnRoles, open_roles: list[str], labels: Collection[str]
) -> None:
    """Map a sheet without a header: the user, the item, and then any of a rating, a type and a time."""
    sheet = samples.sheet
    free = [p for p in range(len(sheet.names)) if samples.filled(p) and p not in mapping.values()]
    guessing = "user_column" in open_roles or "item_column" in open_roles
    if (
        len(free) > 1
        and all(map(_ASIN.fullmatch, samples.filled(free[0])))
        and all(map(_AMAZON_USER.fullmatch, samples.filled(free[1])))
    ):
        free[:2] = free[1], free[0]
    for role in ("user_column", "item_column"):
        if role in open_roles and free and not (role == "user_column" and "session_column" in mapping):
            mapping[role] = free.pop(0)
    if guessing and any(
        samples.has_dates(mapping[r]) for r in ("user_column", "item_column") if r in mapping
    ):
        raise _no_header(sheet)

    times = [p for p in free if samples.has_dates(p) or samples.share(p, _UNIX_TIME.fullmatch) > 0.5]
    types = [p for p in free if samples.share(p, lambda cell: plain_word(cell) in EVENT_TYPES) > 0.5]
    types *= "type_column" in open_roles and not labels
    others = [position for position in free if position not in times + types]
    for role, found in (("timestamp_column", times), ("type_column", types), ("rating_column", others)):
        if role not in open_roles:
            continue
        if len(found) > 1:
            raise _no_header(sheet)
        if found:
            mapping[role] = found[0]


def _choose_item_ids(samples: Samples, mapping: ColumnRoles, matches: Callable[[int], int]) -> None:
    names, known = samples.sheet.names, samples.sheet.roles.get("items_id_column")
    found = positions_named(names, USUAL_NAMES["items"]["items_id_column"][0])
    if known is not None:
        found = sorted({known, *found, *positions_named(names, "(url)?handle")})
    found = [position for position in found if position not in mapping.values()]
    if len(found) > 1:
        counts = {p: matches(p) for p in found if not samples.is_empty(p)} or {found[0]: 0}
        found = [position for position, count in counts.items() if count == max(counts.values())]
        own = [position for position in found if names[position] == "item_id" or position == known]
        if not own and any(samples.filled(position) != samples.filled(found[0]) for position in found):
            raise in_doubt(samples, found, "items_id_column")
        found = own or found
    if found:
        mapping["items_id_column"] = found[0]


def _listed(names: list[str]) -> str:
    return ", ".join(f"{name:.40}" for name in names[:30])


def _columns(sheet: Sheet) -> str:
    if not sheet.has_header:
        return f"It has no header, and its columns are numbered 1 to {len(sheet.names)}."
    return f"Its columns are: {_listed(sheet.names)}."


def _not_found(sheet: Sheet, what: str, role: str) -> VicinoError:
    switch = flag("items_no_header" if role.startswith("items_") else "no_header")
    advice = f" If that row is data, give {switch}." if sheet.has_header and not sheet.exact else ""
    if (
        role == "item_column"
        and len(sheet.names) > 2
        and count_known(sheet.names, "events", ImportOptions()) < 2
    ):
        advice += " If each column is an item, give --layout matrix."
    return VicinoError(
        f"{sheet.name}: found no column of {what}. Name it with {flag(role)}. {_columns(sheet)}{advice}"
    )


def _no_header(sheet: Sheet) -> VicinoError:
    return VicinoError(
        f"{sheet.name} has no header, and its {len(sheet.names)} columns are not plainly user, item, "
        "rating and time. Give each a number, or `none`: --user-column, --item-column, --rating-column "
        "and --timestamp-column."
    )
