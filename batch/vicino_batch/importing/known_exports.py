"""The exports of well-known shops, as data, and the one way in which their rows are made whole."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.cells import mask, without
from vicino_batch.importing.column_names import positions_named
from vicino_batch.importing.sheets import BadRow, Chunk, Sheet
from vicino_core.eventlog.schemas import Kind


class Export(NamedTuple):
    """One program's export. Columns are given as patterns of their plain names."""

    name: str
    kind: Kind
    known_by: tuple[str, ...]  # it has all these columns
    roles: Mapping[str, str]
    group: str = "$^"  # adjacent rows that agree here are one order or one product
    shared: str = "$^"  # what only the first row of a group states
    own: str = ".*"  # a row with none of these only adds a picture
    head: str = "$^"  # a shared column that every group has
    spare_id: tuple[str, ...] = ()  # what names a row that has no id, as in `Scarf - Red / M`
    stock: str = "$^"  # a count that means nothing where any of `unlimited` has that value
    unlimited: Mapping[str, str] = {}


EXPORTS = (
    Export(
        "Shopify orders",
        "events",
        known_by=("name", "lineitemname"),
        roles={"user_column": "email", "session_column": "name", "item_column": "lineitemsku"},
        group="name",
        shared="email|createdat|financialstatus|cancelledat",
        spare_id=("lineitemname",),
    ),
    Export(
        "Shopify products",
        "items",
        known_by=("(url)?handle", "title", "variantsku|option1value"),
        roles={"items_id_column": "(variant)?sku"},
        group="(url)?handle",
        shared="title|bodyhtml|description|vendor|type|productcategory|tags|published(ononlinestore)?|status"
        "|imagesrc|productimageurl",
        own="title|(variant)?(sku|price)|option1value",
        head="title",
        spare_id=("title", r"option\dvalue"),
        stock="variantinventoryqty|inventoryquantity",
        unlimited={
            "(variant)?inventorytracker": "",
            "variantinventorypolicy|continuesellingwhenoutofstock": "continue",
        },
    ),
    Export(
        "WooCommerce products",
        "items",
        known_by=("id", "type", "sku", "name", "published"),
        roles={"items_id_column": "sku"},
        spare_id=("id",),
    ),
    Export(
        "WooCommerce orders",
        "events",
        known_by=("ordernumber", "itemname", "emailbilling"),
        roles={
            "user_column": "emailbilling",
            "session_column": "ordernumber",
            "item_column": "sku",
            "quantity_column": "quantity(refund)?",
        },
        spare_id=("itemname",),
    ),
    Export(
        "Amazon Personalize items",
        "items",
        known_by=("itemid", "creationtimestamp"),
        roles={"items_published_column": "creationtimestamp"},
    ),
)
_NO_VARIANT = "Default Title"


def as_known_export(sheet: Sheet, kind: Kind) -> Sheet:
    """The sheet with whole rows and the roles of its columns, if it is a known export."""
    for export in EXPORTS:
        if export.kind == kind and all(positions_named(sheet.names, name) for name in export.known_by):
            roles = {
                role: p for role, name in export.roles.items() for p in positions_named(sheet.names, name)
            }
            form = f"{export.name}, {sheet.form}"
            return replace(sheet, form=form, roles=roles, chunks=partial(_whole, sheet, export, roles))
    return sheet


def _whole(sheet: Sheet, export: Export, roles: dict[str, int]) -> Iterator[Chunk]:
    def named(*patterns: str) -> list[int]:
        return [p for pattern in patterns for p in positions_named(sheet.names, pattern) if sheet.names[p]]

    above: dict[int, pa.Array] = {}  # the first row of the group that the last chunk ended in
    for chunk in sheet.chunks():
        whole = replace(chunk, columns=(columns := list(chunk.columns)))
        if len(chunk) and (group := named(export.group)[:1]):
            if export.own != ".*":
                is_own = np.any([mask(_text(chunk, p).is_valid()) for p in named(export.own)], axis=0)
                whole.passed_over = {"only a picture": ~is_own & mask(_text(chunk, *group).is_valid())}
            cells = {
                p: pa.concat_arrays([above.get(p, pa.nulls(1, pa.string())), _text(chunk, p)])
                for p in (*group, *named(export.shared))
            }
            keys = pc.fill_null_forward(pc.utf8_lower(cells[group[0]]))
            is_filled = np.append(True, mask(cells[group[0]][1:].is_valid()))  # an empty row stays so
            goes_on = np.append(False, mask(pc.equal(keys[1:], keys[:-1])))
            firsts = np.maximum.accumulate(np.where(goes_on, 0, np.arange(len(keys))))
            for position, column in cells.items():
                columns[position] = pc.coalesce(column, column.take(pa.array(firsts, mask=~is_filled)))[1:]
                above[position] = column.take(firsts[-1:])
            for position in named(export.head):
                is_astray = is_filled[1:] & ~mask(_text(whole, position).is_valid())
                cause = (
                    f"has no {sheet.names[position]}, and the row above has another {sheet.names[group[0]]}"
                )
                astray = (
                    BadRow(int(chunk.lines[r]), cause, ",".join(chunk.cells(r)))
                    for r in np.flatnonzero(is_astray).tolist()
                )
                whole.malformed = sorted([*chunk.malformed, *astray])
                whole.passed_over = whole.passed_over | {"apart from its group": is_astray}
        ids = roles.get("item_column", roles.get("items_id_column"))
        if ids is not None and (parts := [_text(whole, p) for p in named(*export.spare_id)]):
            columns[ids] = pc.coalesce(_text(chunk, ids), _spare_ids(*parts))
        for stock in named(export.stock):
            for pattern, value in export.unlimited.items():
                for position in named(pattern):
                    is_unlimited = pc.equal(pc.utf8_lower(_text(chunk, position)).fill_null(""), value)
                    columns[stock] = pc.if_else(is_unlimited, None, _text(whole, stock))
        yield whole


def _text(chunk: Chunk, position: int) -> pa.Array:
    return without(pc.utf8_trim_whitespace(chunk.array(position).cast(pa.string())), [""])


def _spare_ids(names: pa.Array, *options: pa.Array) -> pa.Array:
    for number, option in enumerate(options):
        longer = pc.binary_join_element_wise(
            names, without(option, [_NO_VARIANT]), " / " if number else " - "
        )
        names = pc.coalesce(longer, names)
    return names
