"""What a user can say about how files are read."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from vicino_core.inputs import id_text

# A name, a position from 1, or `none` to leave the role empty.
Column = Annotated[str | None, BeforeValidator(id_text)]
Layout = Literal["auto", "table", "lists", "baskets", "matrix"]
DATE_FORMATS = ("day-first", "month-first", "unix", "excel")


class ImportOptions(BaseModel):
    """How files are read. Each field is a flag of `vicino import`, and an option of `Recommender.fit`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    user_column: Column = Field(
        default=None,
        description="The column of user ids. Every column flag takes a name, a number or `none`.",
    )
    item_column: Column = Field(default=None, description="The column of item ids.")
    rating_column: Column = Field(default=None, description="The column of ratings.")
    timestamp_column: Column = Field(default=None, description="The column of dates or Unix times.")
    type_column: Column = Field(default=None, description="The column of event types.")
    session_column: Column = Field(default=None, description="The column of session ids or order numbers.")
    quantity_column: Column = Field(
        default=None,
        description="The column of quantities. A line with 0 or less is a return, and is skipped.",
    )
    strength_column: Column = Field(
        default=None,
        description="The column that says how fully each event happened: from 0 to 1, or in percent.",
    )
    count_column: Column = Field(
        default=None, description="The column of counts, such as plays. A greater one is a stronger event."
    )
    label_column: Column = Field(
        default=None, description="The column that says by 1 or 0 whether the event happened, or was liked."
    )
    status_column: Column = Field(
        default=None, description="The column of order states. A cancelled or refunded line is skipped."
    )
    cancelled_column: Column = Field(
        default=None, description="The column that is true, or has a date, where an order was cancelled."
    )
    title_column: Column = Field(default=None, description="The column of product names among the events.")
    event_type: str | None = Field(
        default=None,
        description="The type of rows that have neither a type nor a rating. By default `purchase` for "
        "order lines, and `view` otherwise.",
    )
    unrated: float | None = Field(default=None, description="The rating that means no rating, such as 0.")
    date_format: str | None = Field(
        default=None,
        description="How dates are written: `day-first`, `month-first`, `unix`, `excel`, "
        "or like `%d/%m/%Y %H:%M`.",
    )

    items_id_column: Column = Field(default=None, description="The column of ids in the items file.")
    items_title_column: Column = Field(default=None, description="The column of titles in the items file.")
    items_tags_column: Column = Field(default=None, description="The column of tags in the items file.")
    items_description_column: Column = Field(
        default=None, description="The column of descriptions in the items file."
    )
    items_vector_column: Column = Field(
        default=None, description="The column in the items file whose cells are lists of numbers."
    )
    items_published_column: Column = Field(
        default=None, description="The column of publication times in the items file."
    )
    items_available_column: Column = Field(
        default=None, description="The column in the items file that says whether an item may be shown."
    )

    layout: Layout = Field(
        default="auto",
        description="A `table` has an event per row. In `lists` a line is a user and its items, and in "
        "`baskets` just items. A `matrix` has a row per user and a column per item.",
    )
    no_header: bool = Field(default=False, description="The first row of the events is data, not names.")
    items_no_header: bool = Field(default=False, description="The first row of the items file is data.")
    delimiter: str | None = Field(
        default=None,
        min_length=1,
        description="What separates the cells of the events. By default, detected.",
    )
    encoding: str | None = Field(
        default=None, description="The encoding of text files. By default, detected."
    )
    sheet: str | None = Field(default=None, description="The sheet of a workbook that holds the events.")
    items_sheet: str | None = Field(default=None, description="The sheet of a workbook that holds the items.")
    query: str | None = Field(default=None, description="The SQL that gives the events, from a database.")
    items_query: str | None = Field(default=None, description="The SQL that gives the catalogue.")
    exact_ids: bool = Field(
        default=False, description="Take ids as they are written, even ` a`, `501.0`, `NULL` and `1.2E+12`."
    )
    skip_bad_rows: bool = Field(
        default=False,
        description="Keep the good rows, and write the bad ones to a file, instead of stopping.",
    )

    def without_queries(self) -> Self:
        """The options for further sources, which the first one's queries are not meant for."""
        return self.model_copy(update={"query": None, "items_query": None})

    @field_validator("date_format")
    @classmethod
    def _check_date_format(cls, form: str | None) -> str | None:
        if form is not None and form not in DATE_FORMATS and "%y" not in form.lower():
            raise ValueError(f"give {', '.join(DATE_FORMATS)}, or a pattern with a year, like %d/%m/%Y %H:%M")
        return form

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding, such as utf-8, cp1251 or shift_jis") from None
        return codecs.lookup(encoding).name

    @field_validator("delimiter")
    @classmethod
    def _name_delimiter(cls, delimiter: str | None) -> str | None:
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter or "", delimiter)


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
