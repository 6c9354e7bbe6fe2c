"""A page: several titled lists for one visitor, with no item twice."""

from typing import Annotated, Any, ClassVar, NamedTuple, NotRequired

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from vicino_core import limits
from vicino_core.errors import FieldError
from vicino_engine.home_rows import home_rows
from vicino_engine.placements import add_defaults, completed
from vicino_engine.requests import AnyList, ListFields, ListName, ListRequest, PickedTag, Seeds, WithHistory
from vicino_engine.results import Entry
from vicino_engine.rules.fields import Objects
from vicino_engine.scorer import Scorer

_TITLES: dict[ListName, str] = {
    "recommendations": "For you",
    "trending": "Trending now",
    "popular": "Popular",
    "new-items": "New",
}
_SHORTEST_COMPOSED = 3


class RowRequest(AnyList):
    """One row: the kind of list, and any of its fields."""

    title: str | None = Field(
        default=None, max_length=limits.TITLE_LENGTH, description="By default, Vicino's."
    )
    item_id: Seeds | None = Field(default=None, description="For similar items.")


class PageRequest(WithHistory, ListFields):
    """A page. Its list fields are defaults for its rows, and its `where` and `exclude` hold for all."""

    has_seeds: ClassVar[bool] = False

    rows: Annotated[list[RowRequest], Field(min_length=1, max_length=limits.PAGE_ROWS), Objects] | None = (
        Field(default=None, description="By default, Vicino composes a home page.")
    )


class Row(TypedDict):
    """One row of a page. `item_id` and `tag` say what it is about, for a site that words its own titles."""

    title: str
    list: ListName
    item_id: NotRequired[list[str]]
    tag: NotRequired[list[str]]
    items: list[Entry]


class PlannedRow(NamedTuple):
    number: int
    row: Row  # as yet without items
    request: ListRequest


class PagePlan:
    """A page in the making. For each of `planned`, rank what `narrowed` gives, and `add` the entries."""

    def __init__(self, scorer: Scorer, records: np.ndarray, page: PageRequest) -> None:
        """`page` is completed."""
        self.records, self.rows = scorer.with_history(records, page), list[Row]()
        self._scorer, self._page, self._shown = scorer, page, [*page.exclude]
        self._defaults = {
            name: value for name, value in page.given().items() if name not in ("history", "exclude")
        }
        self._places = 0
        if page.rows is None:
            rows = home_rows(scorer, self.records, page.picked_tags, self._defaults)
        else:
            rows = [row.given() for row in page.rows]
        self.planned = [self._plan(number, row) for number, row in enumerate(rows)]

    def _plan(self, number: int, given: dict[str, Any]) -> PlannedRow:
        name, title = given.pop("list", "recommendations"), given.pop("title", None)
        if name == "recommendations" and self._page.picked_tags and not given.get("tag"):
            given["history"] = [PickedTag(tag=tag) for tag in self._page.picked_tags]
        try:
            request: Any = AnyList.request_of(name, given)
        except FieldError as error:
            raise in_row(number, error) from None
        row = Row(title=title or self._title_of(name, request), list=name, items=[])
        if request.has_seeds:
            row["item_id"] = request.item_id
        if request.tag:
            row["tag"] = request.tag
        return PlannedRow(number, row, request)

    def _title_of(self, name: ListName, request: Any) -> str:
        if name == "similar-items":
            first, *others = request.item_id
            named = self._scorer.item_index.catalogue.get(first).title or first
            named += " and more" * bool(others)
            return f"Often bought with {named}" if request.by == "basket" else f"More like {named}"
        if name == "recommendations" and request.only_seen:
            return "Yours again"
        return f"{_TITLES[name]} in {', '.join(request.tag)}" if request.tag else _TITLES[name]

    def narrowed(self, request: ListRequest) -> ListRequest:
        """A row's completed request, with the page's defaults and without the items of the rows above."""
        request = add_defaults(request, self._defaults)
        self._places += request.length
        if self._places > limits.PAGE_PLACES:
            raise FieldError(
                "n", f"a page may have at most {limits.PAGE_PLACES:,} places, with those skipped"
            )
        vars(request)["exclude"] = request.exclude + self._shown
        request.__pydantic_fields_set__.add("exclude")
        return request

    def add(self, planned: PlannedRow, request: ListRequest, entries: list[Entry]) -> bool:
        """Whether the row is on the page. One that Vicino composed needs a few items."""
        if self._page.rows is None and len(entries) < min(_SHORTEST_COMPOSED, request.n if self.rows else 1):
            return False
        planned.row["items"] = entries
        self.rows.append(planned.row)
        self._shown += [entry["item_id"] for entry in entries]
        return True


def in_row(number: int, error: FieldError) -> FieldError:
    return FieldError(f"rows[{number}].{error.field}".rstrip("."), error.cause)


def page_for(scorer: Scorer, records: np.ndarray, page: PageRequest) -> list[Row]:
    plan = PagePlan(scorer, records, completed(page, scorer))
    for planned in plan.planned:
        try:
            request = plan.narrowed(completed(planned.request, scorer))
            plan.add(planned, request, scorer.list_for(*scorer.resolve(plan.records, request)))
        except FieldError as error:
            raise in_row(planned.number, error) from None
    return plan.rows
