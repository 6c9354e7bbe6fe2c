"""The usual names of columns, and the row that holds them."""

import re
from collections.abc import Sequence
from itertools import chain

from vicino_core.eventlog.schemas import Kind
from vicino_core.settings.import_options import ImportOptions

# Each role's position, by the name of its option.
ColumnRoles = dict[str, int]

_USER = "user|customer|cust|client|reviewer|visitor|member|account|buyer|shopper|reader|listener|viewer|rater"
_OTHER_USER = "household|hh|subscriber|player|student|learner|patron|contact|profile|loyalty|customerunique"
_ITEM = (
    "item|product|movie|film|book|article|track|song|artist|game|anime|video|business|recipe|course|content"
)
_ID = "(id|ids|no|nr|num|number|code|key|idx|uuid)"
_TITLE = f"({_ITEM})(title|name)"
_SHARE, _CONSUMED = "(share|fraction|percent|percentage|pct)", "(watched|played|read|listened|completed)"
ORDER = f"(order|invoice|basket|transaction|receipt|bill){_ID}?"

# For each option, patterns from the surest down. The first that fits decides, and if it fits two
# columns, the choice is the user's.
USUAL_NAMES: dict[Kind, dict[str, tuple[str, ...]]] = {
    "events": {
        "user_column": (
            f"({_USER}){_ID}|uid",
            _USER,
            f"({_USER})(name|email)|email|person{_ID}?|userpseudoid",
            f"({_OTHER_USER}){_ID}?|billingemail|emailaddress",
        ),
        "item_column": (
            "parentasin",
            f"({_ITEM}){_ID}|stockcode|(product|variant|lineitem)?sku|asin|isbn(1[03])?|iid",
            _ITEM,
            f"{_TITLE}|title",
            f"(app|listing|post|episode|podcast|show){_ID}|(item|product)description",
        ),
        "rating_column": (
            f"({_USER}|{_ITEM}|star|review|my|overall)?ratings?|overall|stars",
            "(review|user|my)?score|vote|grade|ratingvalue",
        ),
        "timestamp_column": (
            "timestamp|unixreviewtime",
            "eventtimestamp",
            "(event|rating|review|order|invoice|purchase|transaction|unix)(date|time|datetime|timestamp|ts)"
            "|datetime|ts|epoch|timestamp(ms|us|utc)|(rated|occurred|viewed|ordered|purchased)(at|on)",
            "date|created(at|on)?",
            "time|day|when|updatedat|.+timestamp|date(rated|read|watched)|(watch|watched|view|sale|visit)date",
        ),
        "type_column": (
            "(event|interaction|action|activity|feedback|behaviou?r)(type|name)",
            "type",
            "event|action|behaviou?r",
        ),
        "session_column": (f"(user)?session{_ID}?", ORDER),
        "quantity_column": ("(order|item|lineitem)?(quantity|qty)(ordered)?|units",),
        "strength_column": (f"(event)?strength|{_SHARE}{_CONSUMED}|{_CONSUMED}{_SHARE}",),
        "count_column": ("plays|listens|(play|listen)counts?|timesplayed",),
        "label_column": (),
        "status_column": ("orderstat(us|e)", "financialstatus", "status", "paymentstatus"),
        "cancelled_column": (
            "(is)?cancell?ed(at|on)?|cancel(l?ation)?date",
            "(is)?(refunded|returned)(at|on)?",
        ),
        "title_column": (f"{_TITLE}|lineitemname", "title", "(item|product)?description"),
    },
    "items": {
        "items_id_column": (f"({_ITEM}){_ID}?|id|stockcode|sku|(parent)?asin|isbn(1[03])?|code|iid",),
        "items_title_column": (
            "title",
            f"({_ITEM})title",
            f"({_ITEM})name",
            "name",
            "(original|primary)title",
            "description",
        ),
        "items_tags_column": (
            "tags?",
            "genres?",
            "categories",
            f"({_ITEM})?category",
            "producttype",
            "googleproductcategory",
            "class",
            "keywords",
        ),
        "items_available_column": ("(is)?available", "instock", "availability", "stockstatus"),
        "items_published_column": ("published(at|on)",),
        "items_description_column": (
            f"({_ITEM})?description",
            "overview|synopsis|plot|summary|abstract|bodyhtml",
        ),
        "items_vector_column": (f"({_ITEM}|text|image)?(vector|embedding)s?",),
    },
}
_ANY_NAME = {
    kind: re.compile("|".join(pattern for patterns in roles.values() for pattern in patterns))
    for kind, roles in USUAL_NAMES.items()
}
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_ROWS_ABOVE_HEADER = 50


def plain_name(name: str) -> str:
    """A column's name without case or punctuation: `User-ID` and RecBole's `user_id:token` give `userid`."""
    return re.sub(r"[\W_]", "", re.sub(r"^g:|:(token|float)(_seq)?$", "", name.strip())).casefold()


def positions_named(names: Sequence[str], pattern: str) -> list[int]:
    return [position for position, name in enumerate(names) if re.fullmatch(pattern, plain_name(name))]


def count_known(cells: Sequence[str], kind: Kind, options: ImportOptions) -> int:
    """How many of these cells are usual column names, or names that a flag gives."""
    given = {plain_name(getattr(options, role) or "") for role in USUAL_NAMES[kind]} - {"none"}
    names = [name for name in map(plain_name, cells) if name and not name.isdigit()]
    return sum(name in given or bool(_ANY_NAME[kind].fullmatch(name)) for name in names)


def holds(names: Sequence[str], kind: Kind, options: ImportOptions) -> bool:
    """Whether these are the columns of events, or of a catalogue: it chooses among sheets and tables."""

    def has(*roles: str) -> bool:
        given = [re.escape(plain_name(name)) for role in roles if (name := getattr(options, role))]
        return bool(
            positions_named(names, "|".join(chain(given, *map(USUAL_NAMES["events"].__getitem__, roles))))
        )

    owners = has("user_column", "session_column")
    return (
        owners and has("item_column")
        if kind == "events"
        else not owners and count_known(names, kind, options) > 1
    )


def find_header(rows: Sequence[Sequence[str]], kind: Kind, options: ImportOptions) -> int | None:
    """Which of the first rows names the columns, below any title. None if the rows are all data."""
    if options.items_no_header if kind == "items" else options.no_header:
        return None
    filled = {
        index: cells
        for index, row in enumerate(rows)
        if (cells := [cell.strip() for cell in row if cell.strip()])
    }
    wide = [index for index, cells in filled.items() if len(cells) > 1] or list(filled)
    if not wide:
        return None

    def has_number(index: int) -> bool:
        return any(NUMBER.fullmatch(cell) for cell in filled[index])

    for index in wide[:_ROWS_ABOVE_HEADER]:
        if count_known(filled[index], kind, options) > 1 and (index == wide[0] or not has_number(index)):
            return index
    first = wide[0]
    corner = rows[first][0].strip()
    # A matrix names its columns by their items, whose ids may be numbers.
    if kind == "events" and (
        options.layout == "matrix"
        or (len(rows[first]) > 3 and (not corner or count_known([corner], kind, options)))
    ):
        return first
    if has_number(first):
        return None
    looks_like_ids = any(character.isdigit() for cell in filled[first] for character in cell)
    numbers_follow = len(wide) > 1 and has_number(wide[1])
    return (
        first if count_known(filled[first], kind, options) or numbers_follow or not looks_like_ids else None
    )


def are_order_lines(names: Sequence[str], mapping: ColumnRoles) -> bool:
    """Whether rows have a quantity or an order number."""
    return "quantity_column" in mapping or mapping.get("session_column") in positions_named(names, ORDER)
