"""A catalogue's other columns, as each item's `fields`."""

import re
from contextlib import suppress
from typing import Any

import orjson

from vicino_batch.importing.cells import DECIMAL_COMMA, MISSING_WORDS, cell_word
from vicino_batch.importing.column_names import plain_name
from vicino_batch.importing.sheets import Chunk, Sheet, is_missing, json_of

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d\d?)?")
_CODE_FIELD = r".*(id|isbn\d*|code|sku|ean|upc|gtin|mpn|zip)"
_PRICE_FIELD = r".*(price|cost|msrp|rrp|preis|prix|precio|prezzo|prijs|preço)"
_CURRENCY = r"[A-Z]{3}|[A-Z]{0,2}\$|[€£¥₹₩₽₺]|kr\.?|zł"
# Not 1.299, which is a thousand in one country and one in another.
_PRICE = re.compile(
    rf"(?P<before>{_CURRENCY})?\s*(?!\d{{1,3}}\.\d{{3}}(?![\d,.]))"
    r"(?:(?P<point>(?:\d{1,3}(?:[,'\s]\d{3})+|\d{1,12})(?:\.\d+)?)|(?P<comma>(?:\d{1,3}(?:[.\s]\d{3})+|\d{1,12}),\d\d?))"
    rf"\s*(?P<after>{_CURRENCY})?"
)


def read_fields(sheet: Sheet, chunk: Chunk, positions: list[int]) -> list[str | None]:
    """Each row's cells in these columns, as a JSON object."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(chunk))]
    for position in positions:
        name = re.sub(r":(token|float)(_seq)?$", "", sheet.names[position])
        values = chunk.values(position)
        if not sheet.exact:
            values = _typed(values, keep_text=bool(re.fullmatch(_CODE_FIELD, plain_name(name))))
        if re.fullmatch(_PRICE_FIELD, plain_name(name)):
            values = _prices(values, rows)
        for row, value in zip(rows, values, strict=True):
            if name == "fields" and isinstance(nested := parsed_json(value), dict):
                row.update(nested)
            elif not is_missing(value):
                row[name] = value
    return [json_of(row) if row else None for row in rows]


def parsed_json(value: Any) -> Any:
    """The list or object that a cell's text stands for, or else the cell."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _typed(values: list[Any], keep_text: bool) -> list[Any]:
    """Cells as JSON values: numbers or truth values if the whole column plainly is, and otherwise text."""
    if {list, dict} & {*map(type, values)}:
        return values
    words = [cell_word(value) for value in values]
    distinct = set(words) - {None, *MISSING_WORDS}
    if keep_text or not distinct:
        return words
    typed: dict[Any, Any] = {}
    for word in filter(None, distinct):
        if word.lower() in ("true", "false"):
            typed[word] = word.lower() == "true"
        elif _PLAIN_NUMBER.fullmatch(word) or DECIMAL_COMMA.fullmatch(word):
            typed[word] = int(word) if word.lstrip("-").isdigit() else float(word.replace(",", "."))
        else:
            return words
    return [typed.get(word) for word in words]


def _prices(values: list[Any], rows: list[dict[str, Any]]) -> list[Any]:
    """Prices such as `20.00 EUR` and `$1,299` as numbers. The currency goes into `rows`."""
    prices: dict[str, tuple[float, str | None]] = {}
    for text in {value for value in values if isinstance(value, str)}:
        if found := _PRICE.fullmatch(text.strip()):
            digits = found["point"] or found["comma"].replace(".", "").replace(",", ".")
            prices[text] = float(re.sub(r"[^\d.]", "", digits)), found["before"] or found["after"]
    numbers = list(values)
    for at, value in enumerate(values if prices else ()):
        if isinstance(value, str) and value in prices:
            numbers[at], currency = prices[value]
            if currency:
                rows[at].setdefault("currency", currency)
    return numbers
