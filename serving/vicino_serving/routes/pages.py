"""Pages of several lists."""

from dataclasses import replace
from typing import Any, NotRequired

from vicino_core.errors import FieldError
from vicino_core.events.records import view_records
from vicino_engine.page import PagePlan, PageRequest, Row, in_row
from vicino_serving.http.endpoints import ForReaders, Granted, new_router
from vicino_serving.routes.lists import InExperiment, Tracked, check_neighbours
from vicino_serving.routes.replies import answer

router = new_router("Lists")


class PageBody(Tracked, PageRequest):
    """A page. Its list fields are defaults for its rows, and its `where` and `exclude` hold for all."""


class PageRow(Row, InExperiment):
    """One row of a page."""


class Page(InExperiment):
    """Rows, top first, with no item twice."""

    rows: list[PageRow]
    model: str
    degraded: NotRequired[str]


@router.post("/v1/pages", response_model=Page)
async def compose_page(server: ForReaders, body: PageBody, granted: Granted) -> Any:
    """Several lists for one visitor, from one read of their profile. Without `rows`, a home page."""
    await server.trending.settle()
    listing, visit = server.listing, await server.visit(body)
    loaded, (page, page_arm) = visit.loaded, await listing.place(visit, body)
    await loaded.index_columns(["tags"] if page.rows is None else [])
    plan = PagePlan(loaded.scorer, view_records(visit.packed or ()), page)
    with_history = replace(visit, packed=[plan.records.tobytes()])
    for planned in plan.planned:
        try:
            request, arm = await listing.place(visit, planned.request)
            request = plan.narrowed(request)
            check_neighbours(loaded.scorer, request, granted)
            arm = arm or (None if page_arm else listing.enrol(visit, request))
            entries = await listing.rank(with_history, request, arm)
        except FieldError as error:
            raise in_row(planned.number, error) from None
        if plan.add(planned, request, entries) and arm:
            listing.label(planned.row, entries, visit, arm, request.placement, body.track)
    reply = answer("rows", plan.rows, loaded, visit.packed)
    if page_arm:
        shown = [entry for row in plan.rows for entry in row["items"]]
        listing.label(reply, shown, visit, page_arm, page.placement, body.track)
    return reply
